//! CSR transposes on the CPU. Each thread takes a range of rows, and keeps a cursor for each column.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;
use reticulite_queue::{Element, Result, prefetch};

use super::mapped;
use crate::csr::Rows;
use crate::twin::Disjoint;

/// Entries that a thread takes at least.
const JOB_ENTRIES: usize = 10_000;
/// A matrix with fewer entries is likely to be in the cache.
const CACHED_ENTRIES: usize = 2_000_000;
/// How many rows ahead a prefetch can be and still be in the cache when it is needed.
const BAND: usize = 1 << 15;

/// Ranges of rows with about as many entries each, and so few that their cursors take less than the matrix.
fn shares(a: Rows, cols: usize) -> Vec<Range<usize>> {
    let (rows, entries) = (a.offsets.len() - 1, a.columns.len());
    let most = (entries / JOB_ENTRIES).min(3 * entries / cols.max(1));
    let count = if most > 1 { most.min(rayon::current_num_threads()) } else { 1 };
    let bound =
        |share| a.offsets[..rows].partition_point(|&offset| (offset as usize) < share * entries / count);
    (0..count).map(|share| bound(share)..bound(share + 1)).collect()
}

/// Moves each value across the diagonal, and returns whether every one had a place there.
pub(super) fn mirror<T: Element>(a: Rows, from: &[T], conjugate: bool, to: &mut [T]) -> bool {
    let (to, holds, n) = (Disjoint::new(to), AtomicBool::new(true), a.offsets.len() - 1);
    let is_scattered = is_scattered(a);
    shares(a, n).into_par_iter().for_each(|rows| {
        let first = rows.start as u32;
        let (low, high) =
            rows.clone().map(|row| a.columns(row)).fold((n, 0), |(low, high), columns| match columns {
                [] => (low, high),
                [first, ..] => (low.min(*first as usize), high.max(columns[columns.len() - 1] as usize + 1)),
            });
        let reach = low.min(high)..high;
        // For each row in reach, its next entry to be mirrored. One that runs past its row is caught at the end.
        let skipped = |row| a.columns(row).iter().take_while(|&&column| column < first).count();
        let mut cursors: Vec<_> = reach.clone().map(|row| a.offsets[row] as usize + skipped(row)).collect();
        let mut fetched = 0;
        for row in rows.take_while(|_| holds.load(Relaxed)) {
            if is_scattered {
                prefetch_scattered(a, from, row, |column| cursors.get(column.wrapping_sub(reach.start)));
            } else if a.columns.len() > CACHED_ENTRIES {
                fetched = prefetch_front(a, from, row, fetched);
            }
            // SAFETY: each row has its own range of entries.
            let values = unsafe { to.part(a.range(row)) };
            for (value, &column) in values.iter_mut().zip(a.columns(row)) {
                let cursor = &mut cursors[column as usize - reach.start];
                match a.columns.get(*cursor).zip(from.get(*cursor)) {
                    Some((&across, &mirror)) if across as usize == row => *value = mapped(mirror, conjugate),
                    _ => return holds.store(false, Relaxed),
                }
                *cursor += 1;
            }
        }
        if cursors.iter().zip(&a.offsets[reach.start + 1..]).any(|(&cursor, &end)| cursor > end as usize) {
            holds.store(false, Relaxed);
        }
    });
    holds.into_inner()
}

/// Rows are first met in no order that the hardware could foresee, so this keeps ahead of the band's front.
/// It goes on from the entry `fetched`, and returns how far it got.
#[inline]
fn prefetch_front<T>(a: Rows, values: &[T], row: usize, fetched: usize) -> usize {
    let front = a.columns(row).last().map_or(row, |&last| (row + BAND).min(last as usize));
    let (start, front) =
        (fetched.max(a.offsets[row] as usize), a.offsets[(front + 64).min(a.offsets.len() - 1)] as usize);
    let end = front.clamp(start, start + 4 * a.range(row).len());
    prefetch(&a.columns[start..end], 0);
    prefetch(&values[start..end], 0);
    end
}

/// Whether, in a sample of rows, half of the entries are far outside any band that the cache holds.
fn is_scattered(a: Rows) -> bool {
    let (n, far) = (a.offsets.len() - 1, 4 * BAND);
    let distances =
        |row: usize| a.columns(row).iter().take(32).map(move |&column| row.abs_diff(column as usize));
    let sample = (0..n).step_by(n / 32 + 1).flat_map(distances);
    n > 2 * far && 2 * sample.clone().filter(|&distance| distance > far).count() > sample.count()
}

/// Fetches the cursors of a later row, and for a nearer one what they point to.
#[inline]
fn prefetch_scattered<'a, T>(a: Rows, values: &[T], row: usize, cursor: impl Fn(usize) -> Option<&'a usize>) {
    let cursors = |ahead: usize| {
        a.columns((row + ahead).min(a.offsets.len() - 2)).iter().filter_map(|&column| cursor(column as usize))
    };
    cursors(8).for_each(|cursor| prefetch(std::slice::from_ref(cursor), 0));
    for &entry in cursors(4) {
        prefetch(&a.columns[..1], entry * size_of::<u32>());
        prefetch(&values[..1], entry * size_of::<T>());
    }
}

/// A counting sort by column.
pub(super) fn scatter<T: Element>(
    a: Rows,
    from: &[T],
    conjugate: bool,
    (offsets, columns, values): (&mut [u64], &mut [u32], &mut [T]),
) -> Result<()> {
    let cols = offsets.len() - 1;
    let count = |rows: Range<usize>| {
        let mut counts = vec![0u32; cols];
        a.columns[a.offsets[rows.start] as usize..a.offsets[rows.end] as usize]
            .iter()
            .for_each(|&column| counts[column as usize] += 1);
        (rows, counts)
    };
    let mut shares: Vec<_> = shares(a, cols).into_par_iter().map(count).collect();
    for column in 0..cols {
        let length = shares
            .iter_mut()
            .fold(0, |before, (_, counts)| before + std::mem::replace(&mut counts[column], before));
        offsets[column + 1] = offsets[column] + u64::from(length);
    }
    let (columns, values) = (Disjoint::new(columns), Disjoint::new(values));
    shares.into_par_iter().for_each(|(rows, mut cursors)| {
        for row in rows {
            for (&column, &value) in a.columns(row).iter().zip(&from[a.range(row)]) {
                let entry = offsets[column as usize] as usize + cursors[column as usize] as usize;
                cursors[column as usize] += 1;
                // SAFETY: each share's cursor runs over its own part of the column.
                unsafe {
                    columns.write(entry, row as u32);
                    values.write(entry, mapped(value, conjugate));
                }
            }
        }
    });
    Ok(())
}
