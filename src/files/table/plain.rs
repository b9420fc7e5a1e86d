//! The fast path for ordinary lines of delimited text.
//!
//! A binary table has a handful of distinct spellings, so each is coded once and then looked up.
//! The scanner reports nothing: at anything unusual it gives up, and the CSV parser takes the line.

use super::coding::{Cell, Coder, SLOTS, UNSEEN, Value, slot};
use super::layout::{Role, Run};
use super::rows::Coded;

const LOW_BITS: u64 = 0x0101_0101_0101_0101;
/// One-character fields taken in one step.
const BATCH: usize = 8;

pub(super) struct Scanner {
    separator: u8,
    /// The cells of one-character fields.
    characters: [Cell; 256],
    /// The cells of fields under eight bytes, keyed by those bytes and the separator after them.
    spellings: Box<[(u64, Cell); SLOTS]>,
}

impl Scanner {
    pub fn new(separator: u8) -> Self {
        Self { separator, characters: [UNSEEN; 256], spellings: Box::new([(0, UNSEEN); _]) }
    }

    /// Codes a line into `coded`, or gives up.
    pub fn scan(
        &mut self,
        line: &[u8],
        runs: &[Run],
        coder: &mut Coder,
        coded: &mut Coded,
    ) -> Option<()> {
        // A row of bare separators is not an observation.
        line.iter().find(|byte| byte.is_ascii_alphanumeric())?;
        coded.label.clear();
        // The start of the next field, which is past the end once the last has been taken.
        let mut at = 0;
        let mut cells = coded.cells.as_mut_slice();
        for run in runs {
            if run.role == Role::Variable {
                at = self.scan_cells(line, at, coder, cells.split_off_mut(..run.length)?)?;
                continue;
            }
            for _ in 0..run.length {
                let text = self.take_field(line, &mut at)?;
                run.role.allows(text, coder).then_some(())?;
                if run.role == Role::Id {
                    Coded::extend_label(&mut coded.label, text.trim());
                }
            }
        }
        line.iter().skip(at).all(|&byte| byte == self.separator).then_some(())
    }

    fn scan_cells(
        &mut self,
        line: &[u8],
        mut at: usize,
        coder: &mut Coder,
        cells: &mut [Cell],
    ) -> Option<usize> {
        for batch in cells.chunks_mut(BATCH) {
            if let Some(characters) = self.look_up_characters(line, at)
                && let Ok(batch) = <&mut [Cell; BATCH]>::try_from(&mut *batch)
            {
                *batch = characters;
                at += 2 * BATCH;
                continue;
            }
            for cell in batch {
                *cell = self.take_cell(line, &mut at, coder)?;
            }
        }
        Some(at)
    }

    #[inline]
    fn look_up_characters(&self, line: &[u8], at: usize) -> Option<[Cell; BATCH]> {
        let bytes: &[u8; 2 * BATCH] = line.get(at..)?.first_chunk()?;
        let every_other = u128::MAX / 0xffff * 0x100;
        let separators = u128::from_le_bytes(*bytes) & (every_other * 0xff);
        if separators != every_other * u128::from(self.separator) {
            return None;
        }
        let cells = std::array::from_fn(|index| self.characters[usize::from(bytes[2 * index])]);
        (u64::from_le_bytes(cells) & (LOW_BITS * u64::from(UNSEEN)) == 0).then_some(cells)
    }

    #[inline]
    fn take_cell(&mut self, line: &[u8], at: &mut usize, coder: &mut Coder) -> Option<Cell> {
        let rest = line.get(*at..)?;
        let separators = LOW_BITS * u64::from(self.separator);
        let window = match rest.first_chunk() {
            Some(bytes) => u64::from_le_bytes(*bytes),
            None => rest.iter().rfold(separators, |window, &byte| window << 8 | u64::from(byte)),
        };
        // The lowest set bit is the top bit of the first byte that equals the separator.
        let differences = window ^ separators;
        let found = differences.wrapping_sub(LOW_BITS) & !differences & (LOW_BITS << 7);
        if found == 0 {
            return self.code_field(line, at, coder);
        }
        let key = window & (found ^ (found - 1));
        let length = found.trailing_zeros() as usize / 8;
        let slot = slot(key);
        if self.spellings[slot].0 == key {
            *at += length + 1;
        } else {
            self.spellings[slot] = (key, self.code_field(line, at, coder)?);
            if length == 1 {
                self.characters[usize::from(rest[0])] = self.spellings[slot].1;
            }
        }
        Some(self.spellings[slot].1)
    }

    #[inline(never)]
    fn code_field(&self, line: &[u8], at: &mut usize, coder: &mut Coder) -> Option<Cell> {
        let start = *at;
        let text = self.take_field(line, at)?;
        // A quoted separator would be remembered under half of its field.
        if line[start..*at - 1].contains(&self.separator) {
            return None;
        }
        coder.code(&Value::parse(text))
    }

    /// The field at `at`, if it has no quotes or only a pair around it.
    fn take_field<'a>(&self, line: &'a [u8], at: &mut usize) -> Option<&'a str> {
        let rest = line.get(*at..)?;
        let (field, length) = match rest.strip_prefix(b"\"") {
            Some(inner) => memchr::memchr(b'"', inner).map(|end| (&inner[..end], end + 2))?,
            None => {
                let end = memchr::memchr2(self.separator, b'"', rest).unwrap_or(rest.len());
                (&rest[..end], end)
            }
        };
        let ends = rest.get(length).is_none_or(|&byte| byte == self.separator);
        let padding = self.separator == b' ' && (field.is_empty() || field.contains(&b'\t'));
        *at += length + 1;
        str::from_utf8(field).ok().filter(|_| ends && !padding)
    }
}
