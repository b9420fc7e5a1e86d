//! `spinfit score`

use spinfit::counted;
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

    let mean = scores.mean_log_probability().map(|mean| format!("\nmean log probability {mean}"));
    let summary = format!(
        "log Z {}\nentropy in nats {}{}",
        scores.log_z,
        scores.entropy,
        mean.unwrap_or_default()
    );
    if output.is_standard_output() {
        console.note(summary);
    } else {
        console.result(summary)?;
    }
    let unscored = scores.rows.iter().filter(|row| row.log_probability.is_none()).count();
    if unscored > 0 {
        let rows = counted(unscored, "row");
        console.warn(format_args!(
            "{rows} left without a probability: too many linked cells are missing"
        ));
    }
    Ok(verdict(scores.mixed, "the probabilities", console))
}
