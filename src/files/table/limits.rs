//! Sizes past which a table is refused.

use sysinfo::System;

use super::ReadOptions;
use crate::backend::bits::LINE_BITS;
use crate::error::{Result, require};

pub(super) const MAX_VARIABLES: usize = 1_000_000;
pub(super) const MAX_ROWS: usize = 2_000_000_000;
pub(super) const MAX_LINE_BYTES: usize = 64 << 20;
pub(super) const MAX_BUFFERED_BYTES: usize = 1 << 30;

/// Asking the system for its free memory takes longer than reading a small table.
const ALWAYS_FITS: u64 = 64 << 20;

/// Checks sizes before they are allocated.
pub(super) struct Limits {
    memory: Option<u64>,
}

impl Limits {
    pub fn new(options: &ReadOptions) -> Self {
        Self { memory: options.memory_limit }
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

    pub fn check_bytes(&mut self, bytes: u64) -> Result<()> {
        if self.memory.is_none() && bytes <= ALWAYS_FITS {
            return Ok(());
        }
        let memory = *self.memory.get_or_insert_with(free_memory);
        require!(
            bytes <= memory,
            "the table needs at least {} MiB of memory, and {} MiB are available",
            bytes.div_ceil(1 << 20),
            memory >> 20
        );
        Ok(())
    }
}

fn free_memory() -> u64 {
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory();
    let container =
        system.cgroup_limits().map(|group| group.total_memory.saturating_sub(group.rss));
    system.available_memory().min(container.unwrap_or(u64::MAX))
}
