//! `spinfit report`

use spinfit::files::read_fit;
use spinfit::ising::{Data, Fit, Mixing, SampleSettings};

use crate::arguments::Output;
use crate::console::Console;
use crate::exit::Exit;
use crate::inputs::{Inputs, verdict};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    inputs: Inputs,
}

pub fn run(Arguments { output, inputs }: Arguments, console: &Console) -> anyhow::Result<Exit> {
    let (settings, fit) = (inputs.settings()?, read_fit(inputs.model_path(&output)?)?);
    let data = inputs.read_data(&fit.model, console)?;
    write(&output, &fit, &data, &settings, console)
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
    console.note(format_args!("wrote {}", output.path().display()));
    Ok(verdict(checks.mixing != Mixing::Unmixed, "the comparisons with the data", console))
}
