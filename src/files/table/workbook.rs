//! Excel workbooks.

use std::io::{Read, Seek};
use std::iter::Peekable;

use calamine::{Cell, DataRef, Reader, Xlsx, XlsxError};
use csv::StringRecord;

use super::rows::{self, Row, RowSource};
use super::{ReadOptions, Table, unreadable};
use crate::error::{Error, Result, require};
use crate::wording::{list, quoted};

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
    let mut sheet = Sheet(std::iter::from_fn(|| cells.next_cell().transpose()).fuse().peekable());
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
struct Sheet<I: Iterator>(Peekable<I>);

impl<'a, I: Iterator<Item = Result<Cell<DataRef<'a>>, XlsxError>>> RowSource for Sheet<I> {
    const UNIT: &'static str = "row";
    const OMITS_EMPTY_CELLS: bool = true;

    fn next_row(&mut self) -> Result<Option<Row>> {
        let index = match self.0.peek() {
            None => return Ok(None),
            Some(cell) => cell.as_ref().map_or(0, |cell| cell.get_position().0),
        };
        let mut row = Row { number: index as usize + 1, fields: StringRecord::new() };
        let in_row = |cell: &I::Item| cell.as_ref().map_or(true, |c| c.get_position().0 == index);
        while let Some(cell) = self.0.next_if(in_row) {
            let cell = cell.map_err(damaged)?;
            let column = cell.get_position().1 as usize;
            require!(
                (row.fields.len()..MAX_COLUMNS).contains(&column),
                "the workbook is damaged: a cell of row {} is out of place",
                row.number
            );
            let text = text(cell.get_value());
            if !text.trim().is_empty() {
                row.pad(column);
                row.fields.push_field(text.trim());
            }
        }
        Ok(Some(row))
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
