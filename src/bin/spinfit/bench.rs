//! `spinfit bench`

use anyhow::ensure;
use spinfit::bench::{self, Report, Settings};

use crate::console::Console;
use crate::exit::Exit;
use crate::running::Running;

#[derive(clap::Args)]
#[command(mut_arg("backend", |backend| backend.help(
    "The CPU is always measured. auto adds the first adapter if there is one, and gpu insists on one"
)))]
pub struct Arguments {
    /// Small problems and short timings, which suit a software adapter
    #[arg(long)]
    quick: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    running: Running,
}

pub fn run(arguments: &Arguments, console: &Console) -> anyhow::Result<Exit> {
    let Arguments { quick, json, ref running } = *arguments;
    let settings = Settings {
        quick,
        backend: running.backend()?,
        threads: running.threads,
        seed: running.seed,
    };
    if cfg!(debug_assertions) {
        console.warn("this is a debug build; build with --release for true speeds");
    }
    let activity = console.activity("starting");
    let report = bench::run(&settings, |task, processor| {
        activity.relabel(format!("{}: {task}", processor.label));
    })?;
    drop(activity);

    console.result(if json { serde_json::to_string_pretty(&report)? } else { text(&report) })?;
    ensure!(report.has_parity(), "the parity check failed, so nothing was timed");
    if report.fits.iter().all(|fit| fit.converged) {
        return Ok(Exit::Success);
    }
    console.warn("a fit did not converge, so its time is not that of a certified fit");
    Ok(Exit::FellShort)
}

fn text(report: &Report) -> String {
    let processors = report.processors.iter().map(|processor| {
        let is_timed = report.rates.iter().any(|rate| rate.processor == processor.label);
        let caveat = match (processor.software, is_timed) {
            (false, _) => "",
            (true, true) => "\n          emulated on the CPU: its speed says nothing of a GPU's",
            (true, false) => "\n          emulated on the CPU, and not timed: --quick times it",
        };
        format!("{:9} {}{caveat}\n", processor.label, processor.name)
    });
    let parity = report.parity.iter().map(|check| {
        let failure = format!("FAILED {:.1e}", check.difference);
        (check.name.into(), &check.processor, if check.passed { "ok".into() } else { failure })
    });
    let rates = report.rates.iter().map(|rate| {
        (format!("{} ({})", rate.name, rate.unit), &rate.processor, billions(rate.per_second))
    });
    let fits = report.fits.iter().map(|fit| {
        let mark = if fit.converged { "" } else { "failed at " };
        (fit.name.clone(), &fit.processor, format!("{mark}{:.2}", fit.seconds))
    });
    let sections = [
        processors.collect(),
        table(report, "Parity", parity.collect()),
        table(report, "Billions a second", rates.collect()),
        table(report, "Seconds to a certified fit", fits.collect()),
    ];
    sections.concat().trim_end().into()
}

/// Cells of `(row, processor, text)`, with a column for each processor. A row's cells are adjacent.
fn table(report: &Report, title: &str, cells: Vec<(String, &String, String)>) -> String {
    if cells.is_empty() {
        return String::new();
    }
    let labels = || report.processors.iter().map(|processor| &processor.label);
    let line = |head: &str, texts: Vec<&str>| {
        let columns: String = texts.iter().map(|text| format!(" {text:>11}")).collect();
        format!("{head:43}{columns}\n")
    };
    let rows = cells.chunk_by(|left, right| left.0 == right.0).map(|row| {
        let cell = |label| row.iter().find(|cell| cell.1 == label).map_or("-", |cell| &cell.2);
        line(&format!("  {}", row[0].0), labels().map(cell).collect())
    });
    format!("\n{}{}", line(title, labels().map(String::as_str).collect()), String::from_iter(rows))
}

/// To at least three significant digits.
fn billions(count: f64) -> String {
    let billions = count / 1e9;
    format!("{billions:.*}", (2.0 - billions.log10().floor()).clamp(0.0, 6.0) as usize)
}
