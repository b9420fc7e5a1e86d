//! The `spinfit` command: arguments, progress and signals around the library.

mod arguments;
mod bench;
mod bootstrap;
mod checkpoint;
mod console;
mod demo;
mod devices;
mod exit;
mod fit;
mod interrupt;
mod problem;
mod sample;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use console::Console;
use exit::Exit;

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
    /// Draw data from a known model of 1,000 spins, and fit it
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
        Command::Fit(arguments) => fit::run(*arguments, &console),
        Command::Bootstrap(arguments) => bootstrap::run(*arguments, &console),
        Command::Sample(arguments) => sample::run(&arguments, &console),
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
