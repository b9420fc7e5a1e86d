//! A model and a table, for the commands that take both.

use std::path::PathBuf;

use spinfit::files::{ReadOptions, read_table};
use spinfit::ising::{Data, Model, SampleSettings};

use crate::arguments::{Output, Reading, Running};
use crate::console::Console;
use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Inputs {
    /// A model file. It needs only `fields` and `edges`
    model: PathBuf,
    /// A table with the model's variables, or - for standard input
    data: PathBuf,
    /// The table's +1 means what the fit's did, although it is spelled differently
    #[arg(long)]
    recoded: bool,
    /// Independent chains, rounded up to a multiple of 512. Four times as many halve the errors [default: 2048 or more]
    #[arg(long, value_name = "C")]
    chains: Option<usize>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    running: Running,
}

impl Inputs {
    pub fn settings(&self) -> spinfit::Result<SampleSettings> {
        Ok(SampleSettings { chains: self.chains, ..self.running.sample_settings()? })
    }

    /// Checks `output` against the files that will be read, and gives the model's.
    pub fn model_path(&self, output: &Output) -> spinfit::Result<&PathBuf> {
        output.check(&Vec::from_iter(
            [&self.model, &self.data].into_iter().chain(&self.reading.names),
        ))?;
        Ok(&self.model)
    }

    /// Reads the table in the coding of the fit, unless flags give another.
    pub fn read_data(self, model: &Model, console: &Console) -> spinfit::Result<Data> {
        let stated = ReadOptions::from(self.reading);
        let options = if self.recoded { stated.clone() } else { stated.clone().coded_as(model) };
        let reading = console.activity("reading");
        let table = read_table(self.data, &options).inspect_err(|_| {
            if options != stated {
                console.note(
                    "reading in the coding of the fit; pass --recoded if the table has another",
                );
            }
        })?;
        drop(reading);
        console.note(&table.summary);

        let data = table.data;
        let has_plus = |variable| (0..data.rows()).any(|row| data.get(row, variable) == Some(true));
        if options != stated && !(0..data.variables()).any(has_plus) {
            console.warn(
                "no cell is +1 in the coding of the fit; pass --recoded if the table has another",
            );
        }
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
