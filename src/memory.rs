//! Refusing work that the machine cannot hold, before it is allocated.

use sysinfo::System;

use crate::error::{Result, require};

/// Asking the system for its free memory takes longer than work this small.
const ALWAYS_FITS: u64 = 64 << 20;

/// The bytes that some work may use. The system is asked at most once.
#[derive(Default)]
pub struct Budget(pub Option<u64>);

impl Budget {
    /// `work` names what needs the memory.
    pub fn check(&mut self, work: &str, bytes: u64) -> Result<()> {
        if self.0.is_none() && bytes <= ALWAYS_FITS {
            return Ok(());
        }
        let memory = *self.0.get_or_insert_with(free_memory);
        require!(
            bytes <= memory,
            "{work} needs at least {} MiB of memory, and {} MiB are available",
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
