//! `spinfit bootstrap`

use spinfit::counted;
use spinfit::files::write_stability;
use spinfit::ising::{Bootstrap, BootstrapSettings, Stability};

use crate::console::Console;
use crate::exit::Exit;
use crate::fitting::{fit_in_view, summary, verdict};
use crate::interrupt::Interrupt;
use crate::output::Output;
use crate::problem::Problem;
use crate::running::Running;
use crate::source::Source;

/// The summary counts the edges that at least this share of the resamples have.
const STABLE: f64 = 0.9;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    #[command(flatten)]
    output: Output,
    /// The number of resamples
    #[arg(short = 'n', long, value_name = "B", default_value_t = BootstrapSettings::default().resamples)]
    resamples: usize,
    /// Draw rows in runs of this many, which for a time series should outlast its memory
    #[arg(long, value_name = "ROWS", default_value_t = BootstrapSettings::default().block_rows)]
    block_rows: usize,
    /// The share of the resamples that each interval holds
    #[arg(long, value_name = "P", default_value_t = BootstrapSettings::default().level)]
    level: f64,
    #[command(flatten)]
    problem: Problem,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    running: Running,
}

pub fn run(arguments: &Arguments, console: &Console) -> anyhow::Result<Exit> {
    let Arguments { output, problem, source, running, .. } = arguments;
    let Arguments { resamples, block_rows, level, .. } = *arguments;
    let problem = problem.settings(running)?;
    let (seed, backend, threads) = (problem.seed, problem.backend, problem.threads);
    let settings = BootstrapSettings { resamples, block_rows, level, seed, backend, threads };
    output.check(source.paths())?;
    output.check_csv()?;

    let table = source.read(&source.options(), console)?;
    settings.check(&table.data)?;
    let interrupt = Interrupt::catch()?;
    console.note(&table.summary);

    let fit = fit_in_view(&table.data, &problem, |_| {}, &interrupt, console)?;
    console.note(summary(&fit, console.elapsed()));
    let exit = verdict(&fit, console);
    let mut activity = console.activity("resampling");
    let stability = Bootstrap::new(&table.data, &fit, &settings)?.run_all(|progress| {
        activity.show(progress);
        interrupt.flow()
    })?;
    drop(activity);
    output.write(|path| write_stability(path, &stability))?;

    let Stability { resamples: done, failures, edges, .. } = &stability;
    let stable = edges.iter().filter(|(.., edge)| edge.estimate != 0.0 && edge.frequency >= STABLE);
    let summary = format!(
        "{} after {:.2} s\n  {} of the fit's {} are in at least {}% of them",
        counted(*done, "resample"),
        console.elapsed().as_secs_f64(),
        stable.count(),
        counted(fit.model.edges().len(), "edge"),
        100.0 * STABLE,
    );
    console.summarise(summary, output)?;
    if *done == resamples {
        return Ok(exit);
    }
    console.warn(format_args!(
        "the figures are from {done} of {resamples} resamples: {failures} could not be fitted, and {} were interrupted",
        resamples - done - failures
    ));
    Ok(Exit::FellShort)
}
