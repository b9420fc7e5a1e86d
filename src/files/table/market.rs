//! Matrix Market files.

use std::str::FromStr;

use super::lines::Lines;
use super::sparse::SparseReader;
use super::{ReadOptions, Table};
use crate::error::{Error, Result, require};
use crate::wording::quoted;

pub(super) fn read(mut lines: Lines, options: &ReadOptions) -> Result<Table> {
    lines.advance()?;
    let banner = String::from_utf8_lossy(lines.current()).to_lowercase();
    let words: Vec<_> = banner.split_whitespace().skip(1).collect();
    let (coordinates, pattern, symmetric) = match words[..] {
        [
            "matrix",
            storage @ ("coordinate" | "array"),
            field @ ("pattern" | "integer" | "unsigned-integer" | "real" | "double"),
            symmetry @ ("general" | "symmetric"),
        ] => (storage == "coordinate", field == "pattern", symmetry == "symmetric"),
        _ => {
            return Err(Error::Input(format!(
                "line 1: {} is not a real, integer or pattern matrix, general or symmetric",
                quoted(&words.join(" "))
            )));
        }
    };

    let mut sizes = next_line(&mut lines)?.ok_or(Error::Input("the matrix has no size".into()))?;
    let (height, width): (usize, usize) = (sizes.take()?, sizes.take()?);
    require!(!symmetric || height == width, "a symmetric matrix must be square");
    let mut sparse = SparseReader::new([height, width], &[], options)?;
    let entries = match (coordinates, symmetric) {
        (true, _) => sizes.take()?,
        (false, true) => height as u64 * (height as u64 + 1) / 2,
        (false, false) => height as u64 * width as u64,
    };
    sizes.finish()?;

    let (mut row, mut column) = (0, 0);
    for entry in 0..entries {
        let Some(mut line) = next_line(&mut lines)? else {
            return Err(Error::Input(format!("the file ends after {entry} of {entries} entries")));
        };
        if coordinates {
            (row, column) = (line.take_index()?, line.take_index()?);
        }
        let number: f64 = if pattern && coordinates { 1.0 } else { line.take()? };
        let at_line = |error| Error::Input(format!("line {}: {error}", line.number));
        sparse.set(row, column, number).map_err(at_line)?;
        if symmetric && row != column {
            sparse.set(column, row, number).map_err(at_line)?;
        }
        line.finish()?;
        // An array runs down each column, from the diagonal if it is symmetric.
        row += 1;
        if row == height {
            column += 1;
            row = if symmetric { column } else { 0 };
        }
    }
    require!(next_line(&mut lines)?.is_none(), "the file has more than its {entries} entries");
    sparse.finish()
}

/// The numbers on a line.
struct Numbers<'a> {
    number: usize,
    text: &'a str,
    rest: std::str::SplitAsciiWhitespace<'a>,
}

fn next_line<'a>(lines: &'a mut Lines) -> Result<Option<Numbers<'a>>> {
    while lines.advance()? {
        if lines.current().trim_ascii().first().is_some_and(|&first| first != b'%') {
            let text = str::from_utf8(lines.current()).unwrap_or("\u{fffd}");
            let rest = text.split_ascii_whitespace();
            return Ok(Some(Numbers { number: lines.number(), text, rest }));
        }
    }
    Ok(None)
}

impl Numbers<'_> {
    fn take<T: FromStr>(&mut self) -> Result<T> {
        self.rest.next().and_then(|word| word.parse().ok()).ok_or_else(|| self.malformed())
    }

    /// Takes an index that counts from 1, and counts it from 0.
    fn take_index(&mut self) -> Result<usize> {
        self.take::<std::num::NonZeroUsize>().map(|index| index.get() - 1)
    }

    fn finish(mut self) -> Result<()> {
        self.rest.next().map_or(Ok(()), |_| Err(self.malformed()))
    }

    fn malformed(&self) -> Error {
        let (number, text) = (self.number, quoted(self.text));
        Error::Input(format!("line {number}: {text} does not fit the Matrix Market format"))
    }
}
