//! Writes tables.

use std::io::{self, Write};
use std::path::Path;

use super::coding::{Cell, HIGH, LOW, MISSING, Value};
use super::npy::MAGIC;
use crate::error::{Result, require};
use crate::files::write_atomically;
use crate::ising::Data;

/// Writes rows of 0 and 1, where 1 is the spin +1. The file is replaced whole or not at all.
///
/// A path that ends in `.npy` gets an array of bytes, or of 32-bit floats with NaN if any cell is
/// missing. One that ends in `.csv` or has no extension, as `/dev/stdout`, gets names and then
/// rows, with `NA` for a missing cell.
///
/// ```
/// use spinfit::files::{ReadOptions, read_table, write_rows};
///
/// let data = spinfit::ising::Data::from_fn(100, 3, |row, variable| row % 3 == variable)?;
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("rows.npy");
/// write_rows(&path, &data)?;
/// assert_eq!(read_table(&path, &ReadOptions::default())?.data, data);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn write_rows(path: impl AsRef<Path>, data: &Data) -> Result<()> {
    let path = path.as_ref();
    let write = if is_npy(path)? { write_npy } else { write_csv };
    write_atomically(path, |out| write(out, data))
}

/// Refuses a name that [`write_rows`] would refuse. Call it before the rows are drawn.
pub fn check_rows_extension(path: impl AsRef<Path>) -> Result<()> {
    is_npy(path.as_ref()).map(drop)
}

fn is_npy(path: &Path) -> Result<bool> {
    let is = |wanted| path.extension().is_some_and(|found| found.eq_ignore_ascii_case(wanted));
    require!(
        is("npy") || is("csv") || path.extension().is_none(),
        "{}: rows are written as .npy or .csv; use one of those extensions",
        path.display()
    );
    Ok(is("npy"))
}

/// Fills `cells` row by row with 0 for the spin -1, 1 for +1 and 2 for a missing cell.
///
/// ```
/// let data = spinfit::ising::Data::from_fn(2, 3, |row, variable| row == variable)?;
/// let mut cells = [0; 6];
/// spinfit::files::unpack_rows(&data, &mut cells)?;
/// assert_eq!(cells, [1, 0, 0, 0, 1, 0]);
/// # Ok::<(), spinfit::Error>(())
/// ```
pub fn unpack_rows(data: &Data, mut cells: &mut [u8]) -> Result<()> {
    let count = data.rows() * data.variables();
    require!(cells.len() == count, "the table has {count} cells, not {}", cells.len());
    for_each_row(data, |row| cells.write_all(row)).expect("the cells have room");
    Ok(())
}

/// Begins an array in row-major order, of a NumPy type such as `<f8`.
pub(in crate::files) fn write_npy_header(
    out: &mut dyn Write,
    element: &str,
    shape: &[usize],
) -> io::Result<()> {
    let shape: String = shape.iter().map(|length| format!("{length}, ")).collect();
    let header = format!("{{'descr': '{element}', 'fortran_order': False, 'shape': ({shape}), }}");
    // Version 1.0, and a header of 118 bytes so that the elements start at byte 128.
    out.write_all(&[MAGIC, &[1, 0, 118, 0]].concat())?;
    writeln!(out, "{header:117}")
}

fn write_npy(out: &mut dyn Write, data: &Data) -> io::Result<()> {
    let complete = data.missing().is_none();
    write_npy_header(out, if complete { "|u1" } else { "<f4" }, &[data.rows(), data.variables()])?;
    let floats = [0.0, 1.0, f32::NAN].map(f32::to_le_bytes);
    for_each_row(data, |cells| {
        if complete {
            return out.write_all(cells);
        }
        let elements: Vec<_> = cells.iter().map(|&cell| floats[usize::from(cell)]).collect();
        out.write_all(elements.as_flattened())
    })
}

fn write_csv(out: &mut dyn Write, data: &Data) -> io::Result<()> {
    // Quotes also keep a name whole in spreadsheets that split at semicolons.
    let mut header =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    header.write_record(data.names().iter().map(|name| guard(name)))?;
    out.write_all(&header.into_inner().map_err(|error| error.into_error())?)?;

    let mut line = Vec::new();
    for_each_row(data, |cells| {
        line.clear();
        if cells.contains(&MISSING) {
            line.extend(
                cells.iter().flat_map(|&cell| ["0,", "1,", "NA,"][usize::from(cell)].bytes()),
            );
        } else {
            line.extend(cells.iter().flat_map(|cell| [b'0' + cell, b',']));
        }
        line.pop();
        line.push(b'\n');
        out.write_all(&line)
    })
}

/// Whether a spreadsheet could take a name for a formula, a number or a date, or a reader for data.
fn needs_guard(name: &str) -> bool {
    !name.starts_with(char::is_alphabetic) || Value::parse(name).is_plain()
}

/// A name as a cell that stays text.
pub(in crate::files) fn guard(name: &str) -> String {
    if needs_guard(name) { format!("'{name}") } else { name.into() }
}

/// A name without the apostrophe that kept it text.
pub(super) fn unguard(field: &str) -> &str {
    field.strip_prefix('\'').filter(|name| needs_guard(name)).unwrap_or(field)
}

fn for_each_row(data: &Data, mut visit: impl FnMut(&[Cell]) -> io::Result<()>) -> io::Result<()> {
    let mut cells = vec![LOW; data.variables()];
    // For each plane, 32 rows at a time, as four stripes with a byte for each variable.
    let mut stripes = [(); 2].map(|()| [(); 4].map(|()| vec![0; data.variables()]));
    for row in 0..data.rows() {
        if row % 32 == 0 {
            for (plane, stripes) in
                [data.ones()].into_iter().chain(data.missing()).zip(&mut stripes)
            {
                for variable in 0..data.variables() {
                    let bytes = plane.words(variable)[row / 32].to_le_bytes();
                    stripes
                        .iter_mut()
                        .zip(bytes)
                        .for_each(|(stripe, byte)| stripe[variable] = byte);
                }
            }
        }
        let [ones, missing] = stripes.each_ref().map(|stripes| &stripes[row % 32 / 8]);
        let flag = |byte: u8, flag| if byte & (1 << (row % 8)) == 0 { LOW } else { flag };
        for ((cell, &one), &missing) in cells.iter_mut().zip(ones).zip(missing) {
            *cell = flag(one, HIGH) | flag(missing, MISSING);
        }
        visit(&cells)?;
    }
    Ok(())
}
