//! `spinfit demo`

use spinfit::ising::{FitSettings, Model, SampleSettings};

use crate::arguments::Running;
use crate::console::{Console, counted};
use crate::exit::Exit;
use crate::fit::{fit_in_view, summary, verdict};
use crate::interrupt::Interrupt;

const SPINS: usize = 1000;
const ROWS: usize = 10_000;
/// Five standard errors of a covariance, which chance seldom gives any of half a million pairs.
const LAMBDA: f64 = 0.05;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    running: Running,
}

pub fn run(Arguments { running }: &Arguments, console: &Console) -> anyhow::Result<Exit> {
    let (backend, threads, seed) = (running.backend()?, running.threads, running.seed);
    let truth = Model::planted(SPINS, seed)?;
    let drawing = console.activity("drawing the data");
    let settings = SampleSettings { backend, threads, seed, ..SampleSettings::default() };
    let data = truth.sample(ROWS, &settings)?.data;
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
    let fit = fit_in_view(&data, &settings, &Interrupt::catch()?, console)?;
    console.result(summary(&fit, console.elapsed() - started))?;
    let recovery = fit.model.recovery_of(&truth);
    console.result(format_args!(
        "found {:.1}% of the true edges, and {:.1}% of the edges found are true",
        100.0 * recovery.recall,
        100.0 * recovery.precision,
    ))?;
    Ok(verdict(&fit, console))
}
