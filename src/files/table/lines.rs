//! Lines of text, whatever ends them.

use std::io::{BufRead, BufReader};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::format::Stream;
use super::limits::MAX_LINE_BYTES;
use super::unreadable;
use crate::error::{Result, require};

/// UTF-8 from text that may start with a byte-order mark.
pub(super) fn decode(stream: Stream) -> Stream {
    Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream))
}

/// A cursor over the lines that are not blank.
pub(super) struct Lines<'a> {
    source: BufReader<Stream<'a>>,
    line: Vec<u8>,
    number: usize,
    /// The last line ended in a carriage return, so a line feed now belongs to it.
    after_return: bool,
}

impl<'a> Lines<'a> {
    pub fn new(stream: Stream<'a>) -> Self {
        let source = BufReader::with_capacity(1 << 17, stream);
        Self { source, line: Vec::new(), number: 0, after_return: false }
    }

    /// The line, without its ending.
    pub fn current(&self) -> &[u8] {
        &self.line
    }

    /// The line's number in the file, counting from 1.
    pub fn number(&self) -> usize {
        self.number
    }

    /// Moves to the next line, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        while self.read_line()? {
            if self.line.iter().any(|&byte| byte != b' ') {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        loop {
            let buffer = self.source.fill_buf().map_err(unreadable)?;
            if buffer.is_empty() {
                self.number += usize::from(!self.line.is_empty());
                return Ok(!self.line.is_empty());
            }
            let start = usize::from(std::mem::take(&mut self.after_return) && buffer[0] == b'\n');
            let rest = &buffer[start..];
            let end = memchr::memchr2(b'\n', b'\r', rest);
            let length = end.unwrap_or(rest.len());
            require!(
                self.line.len() + length <= MAX_LINE_BYTES,
                "line {} is longer than the limit of {} MiB",
                self.number + 1,
                MAX_LINE_BYTES >> 20
            );
            self.line.extend_from_slice(&rest[..length]);
            self.after_return = rest.get(length) == Some(&b'\r');
            self.source.consume(start + length + usize::from(end.is_some()));
            if end.is_some() {
                self.number += 1;
                return Ok(true);
            }
        }
    }
}
