//! `spinfit export`

use std::path::PathBuf;

use spinfit::files::{Coding, ExportOptions, Listing, export, read_model};

use crate::exit::Exit;
use crate::output::{Output, optional_output};

#[derive(clap::Args)]
#[command(mut_arg("output", |output| optional_output("-")(output).help(
    "The .csv, .npz or .graphml file to write, or - for CSV on standard output"
)))]
pub struct Arguments {
    /// A model file. It needs only `fields` and `edges`
    model: PathBuf,
    #[command(flatten)]
    output: Output,
    /// The values that the variables take
    #[arg(long, value_enum, default_value_t = CodingName::Spin)]
    coding: CodingName,
    /// Write the matrix of couplings, instead of a list of edges
    #[arg(long)]
    matrix: bool,
    /// Write each variable's field, instead of a list of edges. Formats other than CSV hold both
    #[arg(long, conflicts_with = "matrix")]
    fields: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CodingName {
    /// -1 and +1, with fields h and couplings J
    Spin,
    /// 0 and 1, with thresholds tau and weights W, as IsingFit reports them
    #[value(name = "01")]
    ZeroOne,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<Exit> {
    let coding = match arguments.coding {
        CodingName::Spin => Coding::Spin,
        CodingName::ZeroOne => Coding::ZeroOne,
    };
    let listing = match arguments {
        Arguments { matrix: true, .. } => Listing::Matrix,
        Arguments { fields: true, .. } => Listing::Fields,
        _ => Listing::Edges,
    };
    arguments.output.check([&arguments.model])?;
    let model = read_model(&arguments.model)?;
    arguments.output.write(|path| export(path, &model, ExportOptions { coding, listing }))?;
    Ok(Exit::Success)
}
