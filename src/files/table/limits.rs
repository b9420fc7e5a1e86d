//! Sizes past which a table is refused.

use super::ReadOptions;
use crate::backend::bits::LINE_BITS;
use crate::error::{Result, require};
use crate::memory::Budget;

pub(super) const MAX_VARIABLES: usize = 1_000_000;
pub(super) const MAX_ROWS: usize = 2_000_000_000;
pub(super) const MAX_LINE_BYTES: usize = 64 << 20;
pub(super) const MAX_BUFFERED_BYTES: usize = 1 << 30;

/// Checks sizes before they are allocated.
pub(super) struct Limits {
    memory: Budget,
}

impl Limits {
    pub fn new(options: &ReadOptions) -> Self {
        Self { memory: Budget(options.memory_limit) }
    }

    /// Refuses a table that is too large, given how many bits each of its cells takes.
    pub fn check_table(&mut self, rows: usize, variables: usize, bits: u64) -> Result<()> {
        require!(rows <= MAX_ROWS, "the table has {rows} rows, and the limit is {MAX_ROWS}");
        require!(
            variables <= MAX_VARIABLES,
            "the table has {variables} variables, and the limit is {MAX_VARIABLES}; \
             if its variables are in rows, pass --transpose"
        );
        self.check_bytes(rows.next_multiple_of(LINE_BITS) as u64 / 8 * variables as u64 * bits)
    }

    /// As [`Self::check_table`], for an array of this shape. Returns its rows and variables.
    pub fn check_array(
        &mut self,
        shape: [usize; 2],
        transpose: bool,
        bits: u64,
    ) -> Result<[usize; 2]> {
        let [rows, variables] = if transpose { [shape[1], shape[0]] } else { shape };
        require!(rows > 0, "the table has no rows");
        self.check_table(rows, variables, bits).map(|()| [rows, variables])
    }

    pub fn check_bytes(&mut self, bytes: u64) -> Result<()> {
        self.memory.check("the table", bytes)
    }
}
