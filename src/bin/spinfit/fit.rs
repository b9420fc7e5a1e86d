//! `spinfit fit`

use std::path::PathBuf;
use std::time::Duration;

use spinfit::files::{ReadOptions, read_fit, read_table, write_fit};
use spinfit::ising::{self, Criterion, Data, Fit, FitSettings, Method};
use spinfit::optim::Progress;

use crate::arguments::{Output, Reading, Running};
use crate::checkpoint::Checkpoint;
use crate::console::{Console, counted};
use crate::exit::Exit;
use crate::interrupt::Interrupt;
use crate::problem::Problem;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// The table (text, .xlsx, .npy, .npz, .mtx or .basket, gzipped or not), or - for standard input
    data: PathBuf,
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
    reading: Reading,
    #[command(flatten)]
    running: Running,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above 0")
}

pub fn run(arguments: Arguments, console: &Console) -> anyhow::Result<Exit> {
    let Arguments { data, output, max_time, resume, problem, reading, running } = arguments;
    let mut settings = problem.settings(&running)?;
    let saved = resume.as_ref().map(read_fit).transpose()?;
    let options = ReadOptions::from(reading);
    output.check(&Vec::from_iter([&data].into_iter().chain(&options.names)))?;

    let reading = console.activity("reading");
    let table = read_table(data, &options)?;
    drop(reading);
    // Until now there was nothing to save, so a signal has simply ended the process.
    let interrupt = Interrupt::catch()?;
    console.note(&table.summary);

    if let Some(saved) = &saved {
        settings = problem.resumed(settings, saved.resume(&table.data)?)?;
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
    let fit = label(fit_saving_in_view(&table.data, &settings, save, &interrupt, console)?);
    output.write(|path| write_fit(path, &fit))?;
    checkpoint.discard();

    console.summarise(summary(&fit, console.elapsed()), &output)?;
    Ok(verdict(&fit, console))
}

/// Fits under a progress bar, until done or interrupted.
pub fn fit_in_view(
    data: &Data,
    settings: &FitSettings,
    interrupt: &Interrupt,
    console: &Console,
) -> spinfit::Result<Fit> {
    fit_saving_in_view(data, settings, |_| {}, interrupt, console)
}

fn fit_saving_in_view(
    data: &Data,
    settings: &FitSettings,
    mut save: impl FnMut(&Fit) + Send,
    interrupt: &Interrupt,
    console: &Console,
) -> spinfit::Result<Fit> {
    let mut activity = console.activity("fitting");
    let show = |progress: &Progress| {
        activity.show(progress);
        interrupt.flow()
    };
    ising::fit_saving(data, settings, show, |fit| {
        save(fit);
        Ok(())
    })
}

pub fn summary(fit: &Fit, time: Duration) -> String {
    let certificate = match fit.certificate {
        None => "no certificate".into(),
        Some(found) if fit.settings.method == Method::Pseudolikelihood => format!(
            "largest residual {:.1e} of the pseudolikelihood, which only approximates the likelihood",
            found.residual
        ),
        Some(found) if found.samples == 0 => format!("largest residual {:.1e}", found.residual),
        Some(found) => format!(
            "largest residual {:.2}, and under {:.2} with 99% confidence (tolerance {})",
            found.residual, found.upper_bound, fit.settings.tolerance
        ),
    };
    let lambda = match &fit.path {
        None => fit.settings.lambda.to_string(),
        Some(path) => format!(
            "{:.4}, the best of {} by {}",
            fit.settings.lambda,
            path.points.len(),
            if path.criterion == Criterion::Ebic { "extended BIC" } else { "cross-validation" }
        ),
    };
    format!(
        "{} after {:.2} s by {}\n  {} among {}{} at lambda {lambda}\n  {certificate}",
        if fit.converged() { "converged" } else { "NOT converged" },
        time.as_secs_f64(),
        fit.engine,
        counted(fit.model.edges().len(), "edge"),
        counted(fit.model.variables(), "variable"),
        if fit.settings.refit { ", pruned and refitted from those" } else { "" },
    )
}

/// Warns of a fit that fell short, and gives the exit status.
pub fn verdict(fit: &Fit, console: &Console) -> Exit {
    let Some(advice) = fit.advice() else { return Exit::Success };
    console.warn(format_args!("not converged: {advice}"));
    Exit::FellShort
}
