//! The `spinfit` command: arguments, progress and signals around the library.

mod bench;
mod bootstrap;
mod checkpoint;
mod console;
mod demo;
mod devices;
mod exit;
mod export;
mod fit;
mod fitting;
mod inputs;
mod interrupt;
mod output;
mod predict;
mod problem;
mod report;
mod running;
mod sample;
mod score;
mod source;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use console::Console;
use exit::Exit;
use inputs::Inputs;
use output::optional_output;

/// Sparse Ising models by L1-penalised maximum likelihood, with a certificate of accuracy.
#[derive(Parser)]
#[command(version, after_help = exit::HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print no progress and no summaries. Warnings and errors still show
    #[arg(short, long, global = true, display_order = 100)]
    quiet: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Fit a model to a table of binary data
    Fit(Box<fit::Arguments>),
    /// Fit resamples of a table, to see how far each edge can be trusted
    Bootstrap(Box<bootstrap::Arguments>),
    /// Draw rows from a model
    Sample(sample::Arguments),
    /// Give each row of a table its energy and log probability, with log Z and the entropy
    #[command(mut_arg("output", optional_output("-")))]
    Score(Box<Inputs>),
    /// Give each missing cell of a table its probability of being +1
    #[command(mut_arg("output", optional_output("-")))]
    Predict(Box<Inputs>),
    /// Write one HTML page that shows a model, and checks it against a table
    Report(Box<Inputs>),
    /// Write a model as CSV, .npz or GraphML
    Export(export::Arguments),
    /// Draw data from a known model of 1,000 spins, fit it, and write a report
    Demo(demo::Arguments),
    /// List the processors that work can run on
    Devices,
    /// Check that the CPU and the GPU agree, then time both
    Bench(bench::Arguments),
}

fn main() -> ExitCode {
    let Arguments { command, quiet } = Arguments::parse();
    let console = Console::start(quiet);
    let outcome = match command {
        Command::Fit(arguments) => fit::run(&arguments, &console),
        Command::Bootstrap(arguments) => bootstrap::run(&arguments, &console),
        Command::Sample(arguments) => sample::run(&arguments, &console),
        Command::Score(arguments) => score::run(&arguments, &console),
        Command::Predict(arguments) => predict::run(&arguments, &console),
        Command::Report(arguments) => report::run(&arguments, &console),
        Command::Export(arguments) => export::run(&arguments),
        Command::Demo(arguments) => demo::run(&arguments, &console),
        Command::Devices => devices::run(&console),
        Command::Bench(arguments) => bench::run(&arguments, &console),
    };
    let exit = outcome.unwrap_or_else(|error| {
        console.error(&error);
        Exit::of(&error)
    });
    ExitCode::from(exit as u8)
}
