//! Reading and writing tables. Each file is built from known cells, which must come back.

mod arrays;
mod output;
mod sheets;
mod text;

use std::io::{Cursor, Write};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use spinfit::files::{ReadOptions, Table, read_table_from};
use spinfit::ising::Data;
use zip::write::{SimpleFileOptions, ZipWriter};

type Cells = Vec<Vec<Option<bool>>>;

fn read_with(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Table {
    read_table_from(bytes.as_ref(), "table", options).unwrap()
}

fn read(bytes: impl AsRef<[u8]>) -> Table {
    read_with(bytes, &ReadOptions::default())
}

#[track_caller]
fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{text:?} lacks {part:?}");
    }
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, options: &ReadOptions, parts: &[&str]) {
    assert_mentions(read_table_from(bytes.as_ref(), "table", options).unwrap_err(), parts);
}

fn cells(data: &Data) -> Cells {
    let row = |row| (0..data.variables()).map(|variable| data.get(row, variable)).collect();
    (0..data.rows()).map(row).collect()
}

/// The cells as in `10 0?`, a row to a word.
fn picture(table: &Table) -> String {
    let letter = |cell: &Option<bool>| cell.map_or('?', |high| if high { '1' } else { '0' });
    let rows = cells(&table.data).into_iter().map(|row| row.iter().map(letter).collect());
    rows.collect::<Vec<String>>().join(" ")
}

fn transposed(cells: &Cells) -> Cells {
    (0..cells[0].len()).map(|column| cells.iter().map(|row| row[column]).collect()).collect()
}

/// A table whose size falls on either side of a word, a line or the rows that set the layout.
///
/// Its first row and column are observed and hold both spins. Cells may be missing from any row on.
fn random_cells(rng: &mut SmallRng, with_missing: bool) -> Cells {
    let rows = [3, 8, 33, 201, 511, 512, 513, 1100][rng.random_range(0..8)];
    let columns = rng.random_range(2..40);
    let first_gap = if with_missing { rng.random_range(1..rows) } else { rows };
    let mut cell = |row: usize, column: usize| match (row, column) {
        (0..2, 0..2) => Some(row == column),
        _ if column > 0 && row >= first_gap && rng.random_bool(0.1) => None,
        _ => Some(rng.random()),
    };
    (0..rows).map(|row| (0..columns).map(|column| cell(row, column)).collect()).collect()
}

fn seeded(cases: u64) -> impl Iterator<Item = SmallRng> {
    (0..cases).map(SmallRng::seed_from_u64)
}

fn strings(list: &str) -> Vec<String> {
    list.split(',').map(String::from).collect()
}

fn zipped(members: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes.as_ref()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
