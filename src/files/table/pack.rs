//! Packs records of cells into bits as they stream by.

use super::ReadOptions;
use super::coding::{Cell, HIGH, MISSING};
use super::limits::Limits;
use crate::backend::bits::{BitMatrix, LINE_BITS, Line};
use crate::error::{Result, require};

/// Lines in 32 MiB, a size that allocators hand straight back to the system when it is freed.
const SLAB_LINES: usize = (32 << 20) / size_of::<Line>();

/// A table's bits.
pub(super) struct Planes {
    pub ones: BitMatrix,
    pub missing: Option<BitMatrix>,
}

/// What one record of a file holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Record {
    Observation,
    Variable,
}

/// Takes any number of records of one length, in little more memory than their bits.
pub(super) struct Packer {
    record: Record,
    length: usize,
    records: usize,
    ones: Plane,
    /// Begun at the first missing cell.
    missing: Option<Plane>,
    limits: Limits,
}

impl Packer {
    pub fn new(record: Record, length: usize, options: &ReadOptions) -> Result<Self> {
        require!(length > 0, "the table has no columns of data");
        let (ones, limits) = (Plane::default(), Limits::new(options));
        Ok(Self { record, length, records: 0, ones, missing: None, limits })
    }

    /// The cells in a record.
    pub fn length(&self) -> usize {
        self.length
    }

    /// Rows and variables, given the number of records.
    fn shape(&self, records: usize) -> (usize, usize) {
        match self.record {
            Record::Observation => (records, self.length),
            Record::Variable => (self.length, records),
        }
    }

    pub fn push(&mut self, cells: &[Cell]) -> Result<()> {
        let begin_missing =
            self.missing.is_none() && cells.iter().fold(0, |all, cell| all | cell) & MISSING != 0;
        if begin_missing
            || self.record == Record::Variable
            || self.records.is_multiple_of(LINE_BITS)
        {
            let (rows, variables) = self.shape(self.records + 1);
            let planes = 1 + u64::from(begin_missing || self.missing.is_some());
            self.limits.check_table(rows, variables, planes)?;
        }
        if begin_missing {
            self.missing = Some(self.ones.cleared());
        }
        self.ones.push::<HIGH>(self.record, self.records, cells);
        if let Some(missing) = &mut self.missing {
            missing.push::<MISSING>(self.record, self.records, cells);
        }
        self.records += 1;
        Ok(())
    }

    pub fn finish(self) -> Result<Planes> {
        require!(self.records > 0, "the table has no rows of data");
        let (rows, variables) = self.shape(self.records);
        let finish = |plane: Plane| plane.finish(self.record, rows, variables);
        Ok(Planes { ones: finish(self.ones), missing: self.missing.map(finish) })
    }
}

/// One flag of every cell.
#[derive(Default)]
struct Plane {
    /// Finished lines, in slabs so that growing copies nothing.
    slabs: Vec<Vec<Line>>,
    /// The observations of an unfinished line: a byte for each variable, for every eight of them.
    stripes: Vec<u8>,
}

impl Plane {
    /// A plane that has taken as many cells, all without the flag.
    fn cleared(&self) -> Self {
        let slabs = self.slabs.iter().map(|slab| vec![Line::default(); slab.len()]).collect();
        Self { slabs, stripes: vec![0; self.stripes.len()] }
    }

    fn push<const FLAG: Cell>(&mut self, record: Record, index: usize, cells: &[Cell]) {
        if record == Record::Variable {
            return cells.chunks(LINE_BITS).for_each(|cells| self.store(gather::<FLAG>(cells)));
        }
        let (stripe, bit) = (index % LINE_BITS / 8, 1 << (index % 8));
        self.stripes.resize((stripe + 1) * cells.len(), 0);
        for (byte, cell) in self.stripes[stripe * cells.len()..].iter_mut().zip(cells) {
            *byte |= if cell & FLAG == 0 { 0 } else { bit };
        }
        if (index + 1).is_multiple_of(LINE_BITS) {
            self.store_stripes(cells.len());
        }
    }

    fn store_stripes(&mut self, variables: usize) {
        self.stripes.resize(size_of::<Line>() * variables, 0);
        for variable in 0..variables {
            let byte = |stripe: usize| self.stripes[stripe * variables + variable];
            let word =
                |word: usize| u32::from_le_bytes(std::array::from_fn(|k| byte(4 * word + k)));
            self.store(Line(std::array::from_fn(word)));
        }
        self.stripes.clear();
    }

    fn store(&mut self, line: Line) {
        match self.slabs.last_mut() {
            Some(slab) if slab.len() < slab.capacity() => slab.push(line),
            _ => self.slabs.push_mut(Vec::with_capacity(SLAB_LINES)).push(line),
        }
    }

    fn finish(mut self, record: Record, rows: usize, variables: usize) -> BitMatrix {
        if !self.stripes.is_empty() {
            self.store_stripes(variables);
        }
        let mut lines = Vec::with_capacity(rows.div_ceil(LINE_BITS) * variables);
        self.slabs.into_iter().for_each(|slab| lines.extend(slab));
        if record == Record::Observation {
            transpose_in_place(&mut lines, variables);
        }
        BitMatrix::from_lines(rows, variables, lines)
    }
}

/// Packs one flag of up to 512 consecutive cells.
fn gather<const FLAG: Cell>(cells: &[Cell]) -> Line {
    let mut padded = [0; LINE_BITS];
    padded[..cells.len()].copy_from_slice(cells);
    let (octets, _) = padded.as_chunks::<8>();
    // The product moves the low bit of each of eight bytes into the top byte.
    let byte = |index: usize| {
        let flags = (u64::from_le_bytes(octets[index]) / u64::from(FLAG)) & 0x0101_0101_0101_0101;
        (flags.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
    };
    Line(std::array::from_fn(|word| {
        u32::from_le_bytes(std::array::from_fn(|k| byte(4 * word + k)))
    }))
}

/// Turns rows of `width` lines into columns, by following the cycles of the permutation.
fn transpose_in_place(lines: &mut [Line], width: usize) {
    let height = lines.len() / width;
    let mut placed = vec![false; lines.len()];
    for start in 0..lines.len() {
        let (mut index, mut carried) = (start, lines[start]);
        while !placed[index] {
            placed[index] = true;
            index = index % width * height + index / width;
            std::mem::swap(&mut carried, &mut lines[index]);
        }
    }
}
