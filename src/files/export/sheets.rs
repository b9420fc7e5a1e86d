//! CSV that is safe to open in a spreadsheet.

use std::io::{self, Write};
use std::path::Path;

use csv::{QuoteStyle, WriterBuilder};

use super::{Coded, Listing};
use crate::Result;
use crate::files::table::guard;
use crate::files::write_atomically;
use crate::ising::{Model, Prediction, Scores};

pub fn write_model(out: &mut dyn Write, coded: &Coded, listing: Listing) -> io::Result<()> {
    let names = guarded_names(coded.model);
    let [field, coupling] =
        coded.symbols.map(|symbol| format!("{symbol} (coding {})", coded.label));
    match listing {
        Listing::Edges => {
            let edges = coded.edges().map(|(i, j, coupling)| (&names[i], &names[j], coupling));
            write_sheet(out, &["source", "target", &coupling], edges)
        }
        Listing::Matrix => {
            let header: Vec<_> =
                [&coupling].into_iter().chain(&names).map(String::as_str).collect();
            let row = |(i, name)| (name, Vec::from_iter(coded.matrix_row(i)));
            write_sheet(out, &header, names.iter().enumerate().map(row))
        }
        Listing::Fields => write_sheet(out, &["variable", &field], names.iter().zip(&coded.fields)),
    }
}

/// Writes CSV with the columns `row`, `energy`, `log_probability` and `error`, which includes that
/// of `log Z`. Rows count from 1, and a row with missing cells has no energy.
pub fn write_scores(path: impl AsRef<Path>, scores: &Scores) -> Result<()> {
    let rows = (1_usize..).zip(&scores.rows);
    let records = rows.map(|(row, score)| {
        (row, score.energy, score.log_probability, score.error.hypot(scores.log_z.error))
    });
    write_atomically(path.as_ref(), |out| {
        write_sheet(out, &["row", "energy", "log_probability", "error"], records)
    })
}

/// Writes the predictions of `model` as CSV, with the columns `row`, `variable`, `probability` and
/// `error`. Rows count from 1.
pub fn write_predictions(
    path: impl AsRef<Path>,
    model: &Model,
    predictions: &[Prediction],
) -> Result<()> {
    let names = guarded_names(model);
    let records = predictions.iter().map(|Prediction { row, variable, probability, .. }| {
        (row + 1, names.get(*variable), probability.value, probability.error)
    });
    write_atomically(path.as_ref(), |out| {
        write_sheet(out, &["row", "variable", "probability", "error"], records)
    })
}

fn guarded_names(model: &Model) -> Vec<String> {
    model.names().iter().map(|name| guard(name)).collect()
}

pub fn write_sheet(
    out: &mut dyn Write,
    header: &[&str],
    mut records: impl Iterator<Item = impl serde::Serialize>,
) -> io::Result<()> {
    // Quotes also keep a name whole in spreadsheets that split at semicolons.
    let mut sheet = WriterBuilder::new()
        .has_headers(false)
        .quote_style(QuoteStyle::NonNumeric)
        .from_writer(out);
    sheet.write_record(header).map_err(into_io)?;
    records.try_for_each(|record| sheet.serialize(record)).map_err(into_io)?;
    sheet.flush()
}

/// Keeps the error's kind, which the `csv` crate's own conversion hides.
fn into_io(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    }
}
