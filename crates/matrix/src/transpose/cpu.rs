//! CSR transposes on the CPU. Each thread takes a range of rows, and keeps a cursor for each column.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;
use reticulite_queue::{Element, Result};

use super::mapped;
use crate::csr::Rows;
use crate::twin::Disjoint;

/// Entries that a thread takes at least.
const JOB_ENTRIES: usize = 10_000;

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
    shares(a, n).into_par_iter().for_each(|rows| {
        // For each row, one more than the position of the next entry to be mirrored, once that is known.
        let mut cursors = vec![0u32; n];
        for row in rows.take_while(|_| holds.load(Relaxed)) {
            // SAFETY: each row has its own range of entries.
            for (value, &column) in unsafe { to.part(a.range(row)) }.iter_mut().zip(a.columns(row)) {
                let (cursor, across) = (&mut cursors[column as usize], a.range(column as usize));
                if *cursor == 0 {
                    *cursor = 1 + a.columns[across.clone()]
                        .iter()
                        .take_while(|&&other| (other as usize) < row)
                        .count() as u32;
                }
                let entry = across.start + *cursor as usize - 1;
                if entry >= across.end || a.columns[entry] as usize != row {
                    return holds.store(false, Relaxed);
                }
                (*value, *cursor) = (mapped(from[entry], conjugate), *cursor + 1);
            }
        }
    });
    holds.into_inner()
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
