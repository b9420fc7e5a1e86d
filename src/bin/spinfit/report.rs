//! `spinfit report`

use spinfit::files::read_fit;
use spinfit::ising::{Data, Fit, Mixing, SampleSettings};

use crate::console::Console;
use crate::exit::Exit;
use crate::inputs::{Inputs, verdict};
use crate::output::Output;

pub fn run(inputs: &Inputs, console: &Console) -> anyhow::Result<Exit> {
    let (settings, fit) = (inputs.checked_settings()?, read_fit(&inputs.model)?);
    let data = inputs.read_data(&fit.model, console)?;
    write(&inputs.output, &fit, &data, &settings, console)
}

/// Checks the fit's model against `data`, and writes the page.
pub fn write(
    output: &Output,
    fit: &Fit,
    data: &Data,
    settings: &SampleSettings,
    console: &Console,
) -> anyhow::Result<Exit> {
    let checks = fit.model.check_with(data, settings, console.follow("checking"))?;
    output.write(|path| spinfit::report::write(path, fit, Some(&checks)))?;
    if !output.is_standard_output() {
        console.note(format_args!("wrote {}", output.path().display()));
    }
    Ok(verdict(checks.mixing != Mixing::Unmixed, "the comparisons with the data", console))
}
