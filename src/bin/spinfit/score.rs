//! `spinfit score`

use spinfit::files::{read_model, write_scores};

use crate::console::Console;
use crate::exit::Exit;
use crate::inputs::{Inputs, verdict};

pub fn run(inputs: &Inputs, console: &Console) -> anyhow::Result<Exit> {
    let (settings, output) = (inputs.checked_settings()?, &inputs.output);
    output.check_csv()?;
    let model = read_model(&inputs.model)?;
    let data = inputs.read_data(&model, console)?;
    let scores = model.score_with(&data, &settings, console.follow("scoring"))?;
    output.write(|path| write_scores(path, &scores))?;

    let summary = format!(
        "log Z {}\nentropy in nats {}\nmean log probability {}",
        scores.log_z,
        scores.entropy,
        scores.mean_log_probability()
    );
    if output.is_standard_output() {
        console.note(summary);
    } else {
        console.result(summary)?;
    }
    Ok(verdict(scores.mixed, "the probabilities", console))
}
