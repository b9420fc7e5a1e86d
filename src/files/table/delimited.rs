//! Text with fields between tabs, semicolons, commas or spaces.

use csv::StringRecord;
use csv_core::ReadFieldResult;

use super::coding::{Coder, Kind};
use super::layout::Run;
use super::limits::MAX_LINE_BYTES;
use super::lines::Lines;
use super::plain::Scanner;
use super::rows::{self, Coded, Row, RowSource};
use super::{ReadOptions, Table};
use crate::error::{Result, require};

/// In order of preference: commas are also decimal marks, and spaces also padding.
const SEPARATORS: [u8; 4] = *b"\t;, ";
const LINES_EXAMINED: usize = 20;

pub(super) fn read(lines: Lines, head: &str, options: &ReadOptions) -> Result<Table> {
    let separator = find_separator(head, &Coder::new(options)?);
    rows::read(&mut Delimited::new(lines, separator), options, Vec::new())
}

/// The separator that yields the most values, in lines far enough down to be data.
fn find_separator(head: &str, coder: &Coder) -> u8 {
    let lines = head.rsplit(['\n', '\r']).filter(|line| line.contains(char::is_alphanumeric));
    let lines: Vec<_> = lines.take(LINES_EXAMINED).collect();
    let merit = |&separator: &u8| {
        let separator = char::from(separator);
        let fields = lines.iter().flat_map(|line| line.split(separator));
        let values = fields
            .map(|field| field.trim().trim_matches('"'))
            .filter(|field| !field.is_empty() && coder.kind(field) != Kind::OtherText);
        let split = lines.iter().filter(|line| line.trim().contains(separator)).count();
        // Without a value in sight, spaces are more likely part of the text.
        (
            values.count(),
            2 * split > lines.len() && separator != ' ',
            separator == ',' && split == 0,
        )
    };
    SEPARATORS.into_iter().rev().max_by_key(merit).unwrap_or(b',')
}

pub(super) struct Delimited<'a> {
    lines: Lines<'a>,
    separator: u8,
    parser: csv_core::Reader,
    scanner: Scanner,
    /// The scanner passed on the current line, which is still to be parsed.
    pending: bool,
}

impl<'a> Delimited<'a> {
    pub fn new(lines: Lines<'a>, separator: u8) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(separator).build();
        Self { lines, separator, parser, scanner: Scanner::new(separator), pending: false }
    }

    /// Parses the current line into `fields`, and says whether it ended outside quotes.
    fn parse_line(&mut self, field: &mut Vec<u8>, fields: &mut StringRecord) -> bool {
        let spaced = self.separator == b' ';
        let line = self.lines.current().iter();
        let line: Vec<u8> = line
            .map(|&byte| if spaced && byte == b'\t' { b' ' } else { byte })
            .chain(*b"\n")
            .collect();
        let (mut rest, mut buffer) = (line.as_slice(), [0; 256]);
        while !rest.is_empty() {
            let (result, read, written) = self.parser.read_field(rest, &mut buffer);
            rest = &rest[read..];
            field.extend_from_slice(&buffer[..written]);
            if let ReadFieldResult::Field { record_end } = result {
                if !(spaced && field.is_empty()) {
                    fields.push_field(unpad(&String::from_utf8_lossy(field)));
                }
                field.clear();
                if record_end {
                    return true;
                }
            }
        }
        false
    }
}

/// Trims a field. One with spaces before its opening quote still has its quotes.
fn unpad(field: &str) -> &str {
    let trimmed = field.trim();
    let inner = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|_| field.starts_with(' ')).map_or(trimmed, str::trim)
}

impl RowSource for Delimited<'_> {
    const UNIT: &'static str = "line";
    const OMITS_EMPTY_CELLS: bool = false;

    fn next_row(&mut self) -> Result<Option<Row>> {
        if !std::mem::take(&mut self.pending) && !self.lines.advance()? {
            return Ok(None);
        }
        let mut row = Row { number: self.lines.number(), fields: StringRecord::new() };
        let mut field = Vec::new();
        while !self.parse_line(&mut field, &mut row.fields) {
            require!(
                field.len() + row.fields.as_slice().len() <= MAX_LINE_BYTES
                    && self.lines.advance()?,
                "line {} opens a quote that is never closed",
                row.number
            );
        }
        Ok(Some(row))
    }

    fn next_plain(&mut self, runs: &[Run], coder: &mut Coder, coded: &mut Coded) -> Result<bool> {
        if !self.lines.advance()? {
            return Ok(false);
        }
        coded.number = self.lines.number();
        self.pending = self.scanner.scan(self.lines.current(), runs, coder, coded).is_none();
        Ok(!self.pending)
    }
}
