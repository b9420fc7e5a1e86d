//! `spinfit fit`

use std::path::PathBuf;
use std::time::Duration;

use spinfit::files::{read_fit, write_fit};
use spinfit::ising::Fit;

use crate::checkpoint::Checkpoint;
use crate::console::Console;
use crate::exit::Exit;
use crate::fitting::{fit_in_view, summary, verdict};
use crate::interrupt::Interrupt;
use crate::output::Output;
use crate::problem::Problem;
use crate::running::Running;
use crate::source::Source;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    #[command(flatten)]
    output: Output,
    /// Write the best model so far once the command has run this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    max_time: Option<Duration>,
    /// Carry on from this model file, which must be a fit of the same data
    #[arg(long, value_name = "MODEL")]
    resume: Option<PathBuf>,
    #[command(flatten)]
    problem: Problem,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    running: Running,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above 0")
}

pub fn run(arguments: &Arguments, console: &Console) -> anyhow::Result<Exit> {
    let Arguments { output, max_time, resume, problem, source, running } = arguments;
    let mut settings = problem.settings(running)?;
    let saved = resume.as_ref().map(read_fit).transpose()?;
    output.check(source.paths())?;

    let table = source.read(&source.options(), console)?;
    // Until now there was nothing to save, so a signal has simply ended the process.
    let interrupt = Interrupt::catch()?;
    console.note(&table.summary);

    if let Some(saved) = &saved {
        settings = problem.resumed(settings, saved, &table.data)?;
    }
    settings.max_time = max_time.map(|limit| limit.saturating_sub(console.elapsed()));
    // A fit that goes on at the lambda that was chosen keeps the record of that choice.
    let path = saved.and_then(|saved| saved.path);
    let label = |mut fit: Fit| {
        fit.path = fit.path.or_else(|| path.clone());
        fit
    };

    let mut checkpoint = Checkpoint::new(output.path(), resume.as_deref());
    let save = |fit: &Fit| checkpoint.save(&label(fit.clone()), console);
    let fit = label(fit_in_view(&table.data, &settings, save, &interrupt, console)?);
    output.write(|path| write_fit(path, &fit))?;
    checkpoint.discard();

    console.summarise(summary(&fit, console.elapsed()), output)?;
    Ok(verdict(&fit, console))
}
