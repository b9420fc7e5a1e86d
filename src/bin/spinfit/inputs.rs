//! The arguments of `score`, `predict` and `report`: a model, a table and an output.

use std::path::PathBuf;

use spinfit::ising::{Data, Model, SampleSettings};

use crate::console::Console;
use crate::exit::Exit;
use crate::output::Output;
use crate::running::Running;
use crate::source::Source;

#[derive(clap::Args)]
pub struct Inputs {
    /// A model file. It needs only `fields` and `edges`
    pub model: PathBuf,
    #[command(flatten)]
    pub output: Output,
    /// The table's +1 means what the fit's did, although it is spelled differently
    #[arg(long)]
    recoded: bool,
    /// Independent chains, rounded up to a multiple of 512. Four times as many halve the errors
    /// [default: 2048 or more]
    #[arg(long, value_name = "C")]
    chains: Option<usize>,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    running: Running,
}

impl Inputs {
    /// Checks the flags and the output, before anything is read.
    pub fn checked_settings(&self) -> spinfit::Result<SampleSettings> {
        self.output.check(self.source.paths().chain([&self.model]))?;
        Ok(SampleSettings { chains: self.chains, ..self.running.sample_settings()? })
    }

    /// Reads the table in the coding of the fit, unless flags give another.
    pub fn read_data(&self, model: &Model, console: &Console) -> spinfit::Result<Data> {
        let stated = self.source.options();
        let options = if self.recoded { stated.clone() } else { stated.clone().coded_as(model) };
        let table = self.source.read(&options, console).inspect_err(|_| {
            if options != stated {
                console.note(
                    "reading in the coding of the fit; pass --recoded if the table has another",
                );
            }
        })?;
        console.note(&table.summary);

        let data = table.data;
        Ok(match model.plus_one() {
            Some(fitted) if self.recoded => data.with_plus_one(fitted.into()),
            _ => data,
        })
    }
}

/// Warns of chains that did not mix, and gives the exit status.
pub fn verdict(mixed: bool, results: &str, console: &Console) -> Exit {
    if mixed {
        return Exit::Success;
    }
    console.warn(format_args!(
        "the chains did not mix, so {results} may be wrong by more than the stated errors"
    ));
    Exit::FellShort
}
