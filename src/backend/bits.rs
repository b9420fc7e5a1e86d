//! Binary tables, packed column by column so that a pair's count is the popcount of an AND.

/// Rows in a [`Line`].
pub const LINE_BITS: usize = 512;

/// 512 consecutive rows of one column, aligned for the widest vector load.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [u32; LINE_BITS / 32]);

/// A table of bits. Row `r` of a column is bit `r % 32` of its word `r / 32`.
///
/// Each column is padded to whole lines, and the padding is always zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BitMatrix {
    rows: usize,
    columns: usize,
    lines: Vec<Line>,
}

impl BitMatrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, lines: bytemuck::zeroed_vec(columns * rows.div_ceil(LINE_BITS)) }
    }

    pub fn from_fn(rows: usize, columns: usize, mut bit: impl FnMut(usize, usize) -> bool) -> Self {
        let mut matrix = Self::zeros(rows, columns);
        for column in 0..columns {
            let words = matrix.words_mut(column);
            for row in 0..rows {
                words[row / 32] |= u32::from(bit(row, column)) << (row % 32);
            }
        }
        matrix
    }

    /// Takes the columns' lines, one column after another, with their padding zero.
    pub fn from_lines(rows: usize, columns: usize, lines: Vec<Line>) -> Self {
        assert_eq!(lines.len(), columns * rows.div_ceil(LINE_BITS));
        Self { rows, columns, lines }
    }

    /// The inverse of taking [`Self::lines`] as words, or `None` if no matrix of this shape has
    /// them.
    pub fn from_words(rows: usize, columns: usize, words: &[u32]) -> Option<Self> {
        let length = rows.checked_next_multiple_of(LINE_BITS)? / 32;
        let is_padded = |column: &[u32]| {
            let mut tail = column[rows / 32..].iter();
            tail.next().is_none_or(|word| word >> (rows % 32) == 0) && tail.all(|&word| word == 0)
        };
        (length > 0
            && length.checked_mul(columns) == Some(words.len())
            && words.chunks(length).all(is_padded))
        .then(|| Self::from_lines(rows, columns, bytemuck::pod_collect_to_vec(words)))
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn lines_per_column(&self) -> usize {
        self.rows.div_ceil(LINE_BITS)
    }

    /// Every column, one after another.
    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    pub fn lines_mut(&mut self) -> &mut [Line] {
        &mut self.lines
    }

    pub fn column(&self, column: usize) -> &[Line] {
        let length = self.lines_per_column();
        &self.lines[column * length..][..length]
    }

    pub fn words(&self, column: usize) -> &[u32] {
        bytemuck::cast_slice(self.column(column))
    }

    pub fn words_mut(&mut self, column: usize) -> &mut [u32] {
        let length = self.lines_per_column();
        bytemuck::cast_slice_mut(&mut self.lines[column * length..][..length])
    }

    pub fn get(&self, row: usize, column: usize) -> bool {
        self.words(column)[row / 32] >> (row % 32) & 1 == 1
    }

    pub fn first_row_with(&self, column: usize, bit: bool) -> Option<usize> {
        let matches = self.words(column).iter().map(|&word| if bit { word } else { !word });
        let (index, word) = matches.enumerate().find(|&(_, word)| word != 0)?;
        Some(32 * index + word.trailing_zeros() as usize).filter(|&row| row < self.rows)
    }

    pub fn set(&mut self, row: usize, column: usize) {
        self.words_mut(column)[row / 32] |= 1 << (row % 32);
    }

    /// Sets every bit that is set in `other`, which has the same shape.
    pub fn include(&mut self, other: &Self) {
        for column in 0..self.columns {
            let pairs = self.words_mut(column).iter_mut().zip(other.words(column));
            pairs.for_each(|(word, other)| *word |= other);
        }
    }

    /// Flips every bit that is not set in `mask`, which has the same shape.
    pub fn invert_except(&mut self, mask: Option<&Self>) {
        let rows = self.rows;
        for column in 0..self.columns {
            let mask = mask.map(|mask| mask.words(column));
            for (index, word) in self.words_mut(column).iter_mut().enumerate() {
                let inside = (1u64 << rows.saturating_sub(32 * index).min(32)) - 1;
                *word ^= inside as u32 & !mask.map_or(0, |mask| mask[index]);
            }
        }
    }

    /// The given rows, in the given order.
    pub fn select_rows(&self, rows: &[usize]) -> Self {
        Self::from_fn(rows.len(), self.columns, |row, column| self.get(rows[row], column))
    }

    pub fn select_columns(&self, columns: &[usize]) -> Self {
        let lines = columns.iter().flat_map(|&column| self.column(column)).copied().collect();
        Self::from_lines(self.rows, columns.len(), lines)
    }

    /// The first `rows` rows of this matrix repeated without end. Both counts are whole lines.
    pub fn cycle_rows(&self, rows: usize) -> Self {
        let column = |column| self.column(column).iter().cycle().take(rows / LINE_BITS);
        Self::from_lines(rows, self.columns, (0..self.columns).flat_map(column).copied().collect())
    }

    /// The parts, one below another. There is at least one.
    pub fn concatenate(parts: &[&Self]) -> Self {
        let mut whole = Self::zeros(parts.iter().map(|part| part.rows).sum(), parts[0].columns);
        parts.iter().fold(0, |first, part| {
            whole.write_rows(first, part);
            first + part.rows
        });
        whole
    }

    /// Fills the rows from `first`, which are clear, with as much of `other` as fits.
    pub fn write_rows(&mut self, first: usize, other: &Self) {
        let (end, shift) = (self.rows.min(first + other.rows), first % 32);
        for column in 0..self.columns {
            let words = &mut self.words_mut(column)[first / 32..end.div_ceil(32)];
            let mut carry = 0;
            for (word, &source) in words.iter_mut().zip(other.words(column).iter().chain(&[0])) {
                let spread = u64::from(source) << shift;
                *word |= spread as u32 | std::mem::replace(&mut carry, (spread >> 32) as u32);
            }
            words[words.len() - 1] &= u32::MAX >> (end.next_multiple_of(32) - end);
        }
    }

    /// Flips every bit that is set in `mask`, which has the same shape.
    pub fn toggle(&mut self, mask: &Self) {
        for column in 0..self.columns {
            self.words_mut(column)
                .iter_mut()
                .zip(mask.words(column))
                .for_each(|(word, mask)| *word ^= mask);
        }
    }

    /// A column's mean, with a set bit as +1 and a clear one as -1.
    pub fn spin_mean(&self, column: usize) -> f64 {
        2.0 * self.count_ones(column) as f64 / self.rows as f64 - 1.0
    }

    pub fn spin_means(&self) -> Vec<f64> {
        (0..self.columns).map(|column| self.spin_mean(column)).collect()
    }

    pub fn count_ones(&self, column: usize) -> usize {
        self.words(column).iter().map(|word| word.count_ones() as usize).sum()
    }
}
