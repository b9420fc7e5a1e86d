//! Excel workbooks.

use std::io::{Read, Seek};

use calamine::{Cell, DataRef, Reader, Xlsx, XlsxError};
use csv::StringRecord;

use super::rows::{self, Row, RowSource};
use super::summary::{list, quoted};
use super::{ReadOptions, Table, unreadable};
use crate::error::{Error, Result, require};

/// Excel's own limit.
const MAX_COLUMNS: usize = 16_384;

pub(super) fn read(mut source: impl Read + Seek, options: &ReadOptions) -> Result<Table> {
    source.rewind().map_err(unreadable)?;
    let mut workbook = Xlsx::new(source).map_err(damaged)?;
    let sheets = workbook.sheet_names();
    let wanted = |name: &&String| options.sheet.as_ref().is_none_or(|sheet| sheet == *name);
    let Some(name) = sheets.iter().find(wanted) else {
        return Err(Error::Input(format!("--sheet must be one of {}", list(&sheets))));
    };
    let mut cells = workbook.worksheet_cells_reader(name).map_err(damaged)?;
    let mut sheet = Sheet { next_cell: || cells.next_cell(), ahead: None };
    if sheets.len() == 1 {
        return rows::read(&mut sheet, options, Vec::new());
    }
    let choice = format!("sheet {} (--sheet picks from {})", quoted(name), list(&sheets));
    rows::read(&mut sheet, options, vec![choice.clone()]).map_err(|error| match error {
        Error::Input(message) => Error::Input(format!("{choice}: {message}")),
        other => other,
    })
}

fn damaged(error: XlsxError) -> Error {
    Error::Input(format!("the workbook is damaged: {error}"))
}

/// Gathers a stream of cells into rows.
struct Sheet<'a, F> {
    next_cell: F,
    /// The first cell of the next row.
    ahead: Option<Cell<DataRef<'a>>>,
}

impl<'a, F> RowSource for Sheet<'a, F>
where
    F: FnMut() -> Result<Option<Cell<DataRef<'a>>>, XlsxError>,
{
    const UNIT: &'static str = "row";
    const OMITS_EMPTY_CELLS: bool = true;

    fn next_row(&mut self) -> Result<Option<Row>> {
        let mut row: Option<Row> = None;
        loop {
            if self.ahead.is_none() {
                self.ahead = (self.next_cell)().map_err(damaged)?;
            }
            let Some(cell) = &self.ahead else { return Ok(row) };
            let (number, column) = cell.get_position();
            let (number, column) = (number as usize + 1, column as usize);
            let text = text(cell.get_value());
            if !text.trim().is_empty() {
                let current =
                    row.get_or_insert_with(|| Row { number, fields: StringRecord::new() });
                if current.number != number {
                    return Ok(row);
                }
                require!(
                    (current.fields.len()..MAX_COLUMNS).contains(&column),
                    "the workbook is damaged: a cell of row {number} is out of place"
                );
                current.pad(column);
                current.fields.push_field(text.trim());
            }
            self.ahead = None;
        }
    }
}

fn text(value: &DataRef) -> String {
    match value {
        // Stored as a count of days, which a threshold would take for a number.
        DataRef::DateTime(date) => {
            let (year, month, day, hour, minute, second, _) = date.to_ymd_hms_milli();
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
        other => calamine::Data::from(other.clone()).to_string(),
    }
}
