//! `spinfit demo`

use spinfit::counted;
use spinfit::ising::{FitSettings, Model};

use crate::console::Console;
use crate::exit::Exit;
use crate::fitting::{fit_in_view, summary, verdict};
use crate::interrupt::Interrupt;
use crate::output::{Output, optional_output};
use crate::report;
use crate::running::Running;

const SPINS: usize = 1000;
const ROWS: usize = 10_000;
/// Five standard errors of a covariance, which chance seldom gives any of half a million pairs.
const LAMBDA: f64 = 0.05;

#[derive(clap::Args)]
#[command(mut_arg("output", optional_output("spinfit-demo.html")))]
pub struct Arguments {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    running: Running,
}

pub fn run(Arguments { output, running }: &Arguments, console: &Console) -> anyhow::Result<Exit> {
    let (backend, threads, seed) = (running.backend()?, running.threads, running.seed);
    output.check([])?;
    let truth = Model::planted(SPINS, seed)?;
    let drawing = console.activity("drawing the data");
    let sampling = running.sample_settings()?;
    let data = truth.sample(ROWS, &sampling)?.data;
    drop(drawing);
    console.result(format_args!(
        "drew {} from a planted model with {} and {}",
        counted(ROWS, "row"),
        counted(SPINS, "spin"),
        counted(truth.edges().len(), "edge"),
    ))?;

    // The fit shares no random numbers with its data.
    let settings = FitSettings { backend, threads, seed: !seed, ..FitSettings::new(LAMBDA) };
    let started = console.elapsed();
    let fit = fit_in_view(&data, &settings, |_| {}, &Interrupt::catch()?, console)?;
    console.result(summary(&fit, console.elapsed() - started))?;
    let recovery = fit.model.recovery_of(&truth);
    console.result(format_args!(
        "found {:.1}% of the true edges, and {:.1}% of the edges found are true",
        100.0 * recovery.recall,
        100.0 * recovery.precision,
    ))?;
    let checked = report::write(output, &fit, &data, &sampling, console)?;
    Ok(if fit.converged() { checked } else { verdict(&fit, console) })
}
