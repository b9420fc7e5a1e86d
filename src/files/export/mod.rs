//! A model, its scores and its predictions, in formats that other tools read.

mod graphml;
mod npz;
mod sheets;

use std::path::Path;

pub(super) use sheets::write_sheet;
pub use sheets::{write_predictions, write_scores};

use super::write_atomically;
use crate::error::{Error, Result, require};
use crate::ising::{Edge, Model};

/// A matrix of this many variables takes 3.2 GB once it is loaded.
const LARGEST_MATRIX: usize = 20_000;

/// The values that a model's variables take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Coding {
    /// -1 and +1, with fields `h` and couplings `J`.
    #[default]
    Spin,
    /// 0 and 1, with thresholds `tau` and weights `W`, as IsingFit reports them.
    ZeroOne,
}

/// What an export lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Listing {
    /// The edges, with their couplings.
    #[default]
    Edges,
    /// The symmetric matrix of couplings, with zeros on its diagonal.
    Matrix,
    /// The variables, with their fields. Only CSV needs this, since the other formats always hold
    /// them.
    Fields,
}

/// How to [`export`] a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExportOptions {
    /// The coding of the numbers, which the file states.
    pub coding: Coding,
    /// What to list.
    pub listing: Listing,
}

/// Writes a model as CSV, `.npz` or GraphML, by the extension of `path`. With none, it is CSV.
///
/// The file is replaced whole or not at all.
///
/// ```
/// use spinfit::files::{Coding, ExportOptions, export};
///
/// let model = spinfit::ising::Model::new(vec![0.1, -0.2], [(0, 1, 0.25)])?;
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("edges.csv");
/// export(&path, &model, ExportOptions { coding: Coding::ZeroOne, ..ExportOptions::default() })?;
/// assert!(std::fs::read_to_string(path)?.ends_with("\"x0\",\"x1\",1.0\n"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn export(path: impl AsRef<Path>, model: &Model, options: ExportOptions) -> Result<()> {
    let (path, ExportOptions { coding, listing }) = (path.as_ref(), options);
    require!(
        listing != Listing::Matrix || model.variables() <= LARGEST_MATRIX,
        "a matrix is written for at most {LARGEST_MATRIX} variables, not {}; export the edges",
        model.variables()
    );
    let coded = Coded::new(model, coding);
    let extension = path.extension().map(|found| found.to_string_lossy().to_lowercase());
    match extension.as_deref() {
        None | Some("csv") => {
            write_atomically(path, |out| sheets::write_model(out, &coded, listing))
        }
        Some("npz") => write_atomically(path, |out| npz::write(out, &coded, listing)),
        Some("graphml") => {
            require!(
                listing != Listing::Matrix,
                "a matrix is written as .csv or .npz, not GraphML"
            );
            write_atomically(path, |out| graphml::write(out, &coded))
        }
        Some(_) => {
            Err(Error::Input(format!("{} must end in .csv, .npz or .graphml", path.display())))
        }
    }
}

/// A model's numbers in one coding, and what they are called in it.
struct Coded<'a> {
    model: &'a Model,
    fields: Vec<f64>,
    coupling: fn(&Edge) -> f64,
    label: &'static str,
    /// Of a field, and of a coupling.
    symbols: [&'static str; 2],
}

impl<'a> Coded<'a> {
    fn new(model: &'a Model, coding: Coding) -> Self {
        match coding {
            Coding::Spin => Self {
                model,
                fields: model.fields().to_vec(),
                coupling: |edge| edge.coupling,
                label: "-1/+1",
                symbols: ["h", "J"],
            },
            Coding::ZeroOne => Self {
                model,
                fields: model.thresholds(),
                coupling: Edge::weight,
                label: "0/1",
                symbols: ["tau", "W"],
            },
        }
    }

    fn edges(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.model.edges().iter().map(|edge| (edge.i, edge.j, (self.coupling)(edge)))
    }

    fn matrix_row(&self, i: usize) -> impl Iterator<Item = f64> {
        let cell = move |j| (self.coupling)(&Edge { i, j, coupling: self.model.coupling(i, j) });
        (0..self.model.variables()).map(cell)
    }
}
