//! Host memory: how much is left, and allocations that suit long vectors.

use std::any::Any;
use std::sync::atomic::{AtomicUsize, Ordering};

use sysinfo::System;

use crate::{Error, Result};

/// Requests below this are not worth asking the system about.
const WORTH_CHECKING: u128 = 64 << 20;

const CACHE_LINE: usize = 64;
#[cfg(target_os = "linux")]
const HUGE_PAGE: usize = 2 << 20;

/// Refuses `bytes` that the host, or this process's cgroup, cannot back.
///
/// Linux grants such requests and kills the process once it touches them, so allocating is no check.
pub fn check_host_memory(what: &str, bytes: u128) -> Result<()> {
    match (bytes >= WORTH_CHECKING).then(free_bytes) {
        free @ Some(available) if bytes > available => {
            Err(Error::OutOfMemory { what: what.into(), place: "the host".into(), needed: bytes, free })
        }
        _ => Ok(()),
    }
}

/// On a system that does not say, there is no limit.
pub(crate) fn free_bytes() -> u128 {
    let mut system = System::new();
    system.refresh_memory();
    // A cgroup's own "free" counts the page cache as used.
    let allowed =
        system.cgroup_limits().map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
    if system.total_memory() == 0 {
        u128::MAX
    } else {
        allowed.min(system.available_memory() + system.free_swap()).into()
    }
}

/// The address of zeros that start on a cache line, and what frees them.
pub(crate) fn allocate_zeros(what: &str, bytes: usize) -> Result<(usize, Box<dyn Any + Send + Sync>)> {
    // Long vectors that start at the same place in a page would compete for the same cache sets.
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let stagger =
        if bytes < 1 << 16 { 0 } else { COUNT.fetch_add(1, Ordering::Relaxed) % 16 * 5 * CACHE_LINE };
    let refused = |()| Error::OutOfMemory {
        what: what.into(),
        place: "the host".into(),
        needed: bytes as u128,
        free: None,
    };
    let mut memory = bytemuck::allocation::try_zeroed_vec::<u8>(bytes.saturating_add(stagger + CACHE_LINE))
        .map_err(refused)?;
    let start = memory.as_mut_ptr() as usize;
    #[cfg(target_os = "linux")]
    if bytes >= 2 * HUGE_PAGE {
        let first = start.next_multiple_of(HUGE_PAGE);
        // SAFETY: the range is within the allocation, and the advice changes no byte. It may be refused.
        unsafe {
            libc::madvise(
                first as *mut _,
                (start + bytes - first) / HUGE_PAGE * HUGE_PAGE,
                libc::MADV_HUGEPAGE,
            )
        };
    }
    Ok((start.next_multiple_of(CACHE_LINE) + stagger, Box::new(memory)))
}
