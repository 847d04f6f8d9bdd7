//! Host memory: how much is left, and allocations that suit long vectors.

use std::any::Any;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::MmapMut;
use sysinfo::System;

use crate::{Error, Result};

/// Requests below this are not worth asking the system about.
const WORTH_CHECKING: u128 = 64 << 20;

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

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
    Err(Error::OutOfMemory { what: what.into(), place: "the host".into(), needed: bytes, free: Some(free) })
}

/// The address of zeros that start on a cache line, and what frees them.
pub(crate) fn allocate_zeros(what: &str, bytes: usize) -> Result<(usize, Box<dyn Any + Send + Sync>)> {
    if bytes < HUGE_PAGE / 4 {
        let mut memory = vec![0u8; bytes + CACHE_LINE];
        return Ok(((memory.as_mut_ptr() as usize).next_multiple_of(CACHE_LINE), Box::new(memory)));
    }
    // Vectors that start at the same place in a huge page would compete for the same cache sets.
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let stagger = COUNT.fetch_add(1, Ordering::Relaxed) % 16 * 69 * CACHE_LINE;
    let refused = |_| Error::OutOfMemory {
        what: what.into(),
        place: "the host".into(),
        needed: bytes as u128,
        free: None,
    };
    let mut memory = MmapMut::map_anon(bytes.saturating_add(stagger + 2 * HUGE_PAGE)).map_err(refused)?;
    // Huge pages only save time, so a kernel without them is no error.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(((memory.as_mut_ptr() as usize).next_multiple_of(HUGE_PAGE) + stagger, Box::new(memory)))
}
