//! The table that a command reads, and the flags for reading it.

use std::path::PathBuf;

use spinfit::files::{ReadOptions, Table, read_table};

use crate::console::Console;

#[derive(clap::Args)]
#[command(next_help_heading = "Reading the data")]
pub struct Source {
    /// The table (text, .xlsx, .npy, .npz, .mtx or .basket, gzipped or not), or - for standard
    /// input
    #[arg(help_heading = None::<&str>)]
    data: PathBuf,
    /// Numbers of at least X are +1, and the rest -1
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// The values that are +1, separated by commas
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    one: Vec<String>,
    /// The values that are -1
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    zero: Vec<String>,
    /// The values that mark a missing cell, besides an empty one, NA, NaN and ?
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Vec<String>,
    /// Columns to leave out, by name or by number from 1
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    drop: Vec<String>,
    /// The variables are in rows
    #[arg(long)]
    transpose: bool,
    /// The table starts with names [default: judged by its cells]
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The table starts with data
    #[arg(long)]
    no_header: bool,
    /// Each line lists the items of one basket
    #[arg(long)]
    baskets: bool,
    /// The sheet of a workbook [default: the first]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The array of an .npz file [default: its only two-dimensional one]
    #[arg(long, value_name = "NAME")]
    array: Option<String>,
    /// A file that names the variables, one on each line
    #[arg(long, value_name = "FILE")]
    names: Option<PathBuf>,
    /// The most memory that the packed table may take [default: what is free]
    #[arg(long, value_name = "BYTES")]
    memory_limit: Option<u64>,
}

impl Source {
    /// The files that will be read.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.data].into_iter().chain(&self.names)
    }

    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            threshold: self.threshold,
            one: self.one.clone(),
            zero: self.zero.clone(),
            missing: self.missing.clone(),
            drop: self.drop.clone(),
            transpose: self.transpose,
            header: (self.header || self.no_header).then_some(self.header),
            baskets: self.baskets,
            sheet: self.sheet.clone(),
            array: self.array.clone(),
            names: self.names.clone(),
            memory_limit: self.memory_limit,
        }
    }

    /// Reads the table under a spinner.
    pub fn read(&self, options: &ReadOptions, console: &Console) -> spinfit::Result<Table> {
        let _reading = console.activity("reading");
        read_table(&self.data, options)
    }
}
