//! Prefix sums, which turn counts into offsets.

use crate::{Buffer, Kind, Queue, Result, Twin};

/// The counts that one CUDA block adds up.
const TILE: usize = 256 * 16;

impl Queue {
    /// Replaces each count by the sum of those before it.
    pub fn scan(&self, counts: &mut Buffer<u64>) -> Result<()> {
        self.expect("the counts", counts.location())?;
        let tiles = counts.len().div_ceil(TILE);
        let twin =
            |name| Twin { source: &[include_str!("scan.cu")], name, kind: Kind::F64, threads: 256 * tiles };
        let mut totals = None;
        let mut words = [counts.address(), counts.len() as u64, 0];
        if tiles > 1 && self.device.is_some() {
            let totals = totals.insert(Buffer::zeros(self, "a prefix sum", tiles)?);
            words[2] = totals.address();
            // SAFETY: each block reads its tile of the counts and writes its own total.
            unsafe { self.twin(twin("total_tiles"), &words, || Ok(()))? };
            self.scan(totals)?;
        }
        let rust = || {
            counts.host_mut()?.iter_mut().fold(0, |sum, count| sum + std::mem::replace(count, sum));
            Ok(())
        };
        // SAFETY: each block rewrites its tile of the counts, and reads its own total if there are any.
        unsafe { self.twin(twin("scan_tiles"), &words, rust) }
    }
}
