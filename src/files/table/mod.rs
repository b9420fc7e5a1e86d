//! Binary tables in the formats that people have them in.
//!
//! Every reader streams cells through one [`coding::Coder`] into bits, and names its variables
//! through one [`naming::Naming`].

mod baskets;
mod coding;
mod delimited;
mod dense;
mod format;
mod layout;
mod limits;
mod lines;
mod market;
mod naming;
mod npy;
mod npz;
mod numbers;
mod options;
mod pack;
mod plain;
mod rows;
mod sparse;
mod summary;
mod workbook;
mod write;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use dense::{DenseReader, Order};
pub use numbers::Number;
pub use options::ReadOptions;
pub use sparse::SparseReader;
pub use summary::TableSummary;
pub use write::{check_rows_extension, unpack_rows, write_rows};
pub(super) use write::{guard, write_npy_header};

use crate::error::{Error, Result};
use crate::ising::Data;

/// Binary data, and an account of how it was read.
#[derive(Clone, Debug)]
pub struct Table {
    /// The observations.
    pub data: Data,
    /// What was read and what was set aside. Show it to whoever owns the data.
    pub summary: TableSummary,
}

impl Table {
    fn new(
        planes: pack::Planes,
        coder: &coding::Coder,
        naming: naming::Naming,
        mut notes: Vec<String>,
    ) -> Result<Self> {
        let pack::Planes { mut ones, missing } = planes;
        if coder.one_is_low() {
            ones.invert_except(missing.as_ref());
        }
        let (low, high) = coder.values();
        let names = naming.finish(&mut notes)?;
        let data = Data::from_bits(ones)?
            .with_missing(missing)?
            .with_names(names)?
            .with_plus_one(high.clone())
            .with_legend(coder.legend());
        Ok(Self { summary: TableSummary::new(&data, &low, &high, notes), data })
    }
}

/// Reads a table from a file, or from standard input if the path is `-`.
///
/// The contents decide the format: delimited text, `.xlsx`, `.npy`, `.npz` (dense or SciPy sparse)
/// or Matrix Market, each gzipped or not. Baskets are known by the extension `.basket` or by
/// [`ReadOptions::baskets`].
///
/// ```no_run
/// use spinfit::files::{ReadOptions, read_table};
///
/// let options = ReadOptions { threshold: Some(3.0), ..ReadOptions::default() };
/// let table = read_table("symptoms.csv", &options)?;
/// eprintln!("{}", table.summary);
/// # Ok::<(), spinfit::Error>(())
/// ```
pub fn read_table(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Table> {
    let path = path.as_ref();
    if path == "-" {
        return read_table_from(io::stdin().lock(), "standard input", options);
    }
    let file = File::open(path).map_err(|cause| Error::Read { path: path.into(), cause })?;
    format::read(Box::new(&file), path.is_file().then_some(&file), path, options)
        .map_err(|error| in_file(error, path))
}

/// Reads a table from a stream, as [`read_table`] reads a file called `name`.
///
/// ```
/// use spinfit::files::{ReadOptions, read_table_from};
///
/// let text = "id;smokes;runs\nann;yes;no\nbob;no;NA\n";
/// let table = read_table_from(text.as_bytes(), "survey.csv", &ReadOptions::default())?;
/// assert_eq!(table.data.names(), ["smokes", "runs"]);
/// assert_eq!(table.data.get(0, 0), Some(true));
/// assert_eq!(table.data.get(1, 1), None);
/// # Ok::<(), spinfit::Error>(())
/// ```
pub fn read_table_from(
    source: impl Read,
    name: impl AsRef<Path>,
    options: &ReadOptions,
) -> Result<Table> {
    let name = name.as_ref();
    format::read(Box::new(source), None, name, options).map_err(|error| in_file(error, name))
}

/// A failed read, whose path [`in_file`] fills in.
fn unreadable(cause: impl Into<io::Error>) -> Error {
    Error::Read { path: PathBuf::new(), cause: cause.into() }
}

fn in_file(error: Error, file: &Path) -> Error {
    match error {
        Error::Input(message) => Error::Input(format!("{}: {message}", file.display())),
        Error::Read { path, cause } if path.as_os_str().is_empty() => {
            Error::Read { path: file.into(), cause }
        }
        other => other,
    }
}
