//! How much memory the host can still give.

use sysinfo::System;

use crate::{Error, Result};

/// Requests below this are not worth asking the system about.
const WORTH_CHECKING: u128 = 64 << 20;

/// Refuses `bytes` that the host, or this process's cgroup, cannot back.
///
/// Linux grants such requests and kills the process once it touches them, so allocating is no check.
pub fn check_host_memory(what: &str, bytes: u128) -> Result<()> {
    if bytes < WORTH_CHECKING {
        return Ok(());
    }
    let mut system = System::new();
    system.refresh_memory();
    // A cgroup's own "free" counts the page cache as used.
    let allowed =
        system.cgroup_limits().map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
    let free = u128::from(allowed.min(system.available_memory() + system.free_swap()));
    if bytes <= free || system.total_memory() == 0 {
        return Ok(());
    }
    Err(Error::OutOfMemory { what: what.into(), place: "the host".into(), needed: bytes, free })
}
