//! Sparse products on the CPU. Columns are handled 64 at a time, as bits, which also leaves them sorted.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use reticulite_queue::{Buffer, Element, Queue, Result, RowKernel, simd};

use super::{ProductPlan, WHAT};
use crate::CsrLayout;
use crate::csr::Rows;
use crate::twin::{Disjoint, to_offsets};

/// Entries of A that a thread takes at a time.
const JOB_ENTRIES: usize = 4096;

/// Calls `job` for ranges of rows, with a workspace that each thread makes once.
fn share<W, R: Send>(
    a: Rows,
    workspace: impl Fn() -> W + Sync,
    job: impl Fn(&mut W, Range<usize>) -> R + Sync,
) -> Vec<R> {
    let (rows, jobs, next) =
        (a.offsets.len() - 1, a.columns.len().div_ceil(JOB_ENTRIES), AtomicUsize::new(0));
    let bound = |job| a.offsets[..rows].partition_point(|&offset| (offset as usize) < job * JOB_ENTRIES);
    let work = |_| {
        let mut workspace = workspace();
        let claimed = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&index| index < jobs);
        claimed.map(|index| job(&mut workspace, bound(index)..bound(index + 1))).collect::<Vec<_>>()
    };
    let threads = if jobs > 1 { jobs.min(rayon::current_num_threads()) } else { jobs };
    (0..threads).into_par_iter().flat_map_iter(work).collect()
}

/// Each row's columns as groups of 64: the group's number, and a bit for each column in it.
/// A row's groups start at its offset among the entries.
struct Groups {
    numbers: Buffer<u32>,
    bits: Buffer<u64>,
    counts: Buffer<u32>,
}

impl Groups {
    fn new(queue: &Queue, b: &CsrLayout) -> Result<Self> {
        let (entries, b) = (b.columns.len(), b.host());
        let (mut numbers, mut bits) =
            (Buffer::zeros(queue, WHAT, entries)?, Buffer::zeros(queue, WHAT, entries)?);
        let mut counts = Buffer::zeros(queue, WHAT, b.offsets.len() - 1)?;
        let parts = (Disjoint::new(numbers.host_mut()?), Disjoint::new(bits.host_mut()?));
        crate::twin::map_rows(counts.host_mut()?, b.offsets.len() - 1, |row| {
            // SAFETY: each row has its own range of entries.
            let (numbers, bits) = unsafe { (parts.0.part(b.range(row)), parts.1.part(b.range(row))) };
            let (mut count, mut number, mut word) = (0, u32::MAX, 0);
            for &column in b.columns(row) {
                let is_new = column / 64 != number;
                (count, number, word) = (
                    count + usize::from(is_new),
                    column / 64,
                    if is_new { 0 } else { word } | 1 << (column % 64),
                );
                (numbers[count - 1], bits[count - 1]) = (number, word);
            }
            count as u32
        })?;
        Ok(Self { numbers, bits, counts })
    }
}

/// The columns of one row of the product.
struct Bitmap {
    words: Vec<u64>,
    /// The words that are not zero, and one spare place.
    touched: Vec<u32>,
}

pub(super) fn pattern(queue: &Queue, a: &CsrLayout, b: &CsrLayout) -> Result<CsrLayout> {
    let (groups, mut offsets) = (Groups::new(queue, b)?, Buffer::<u64>::zeros(queue, WHAT, a.rows() + 1)?);
    let (numbers, bits, counts) = (groups.numbers.host()?, groups.bits.host()?, groups.counts.host()?);
    let (left, starts, size) = (a.host(), b.host().offsets, b.cols.div_ceil(64));
    let bitmap = || Bitmap { words: vec![0; size], touched: vec![0; size + 1] };
    let mark = |Bitmap { words, touched }: &mut Bitmap, row| {
        let mut count = 0;
        for &k in left.columns(row) {
            let range =
                starts[k as usize] as usize..starts[k as usize] as usize + counts[k as usize] as usize;
            for (&number, &bits) in numbers[range.clone()].iter().zip(&bits[range]) {
                let word = &mut words[number as usize];
                touched[count] = number;
                (count, *word) = (count + usize::from(*word == 0), *word | bits);
            }
        }
        count
    };
    let lengths = Disjoint::new(offsets.host_mut()?);
    share(left, bitmap, |bitmap, rows| {
        simd!(for row in rows {
            let count = mark(bitmap, row);
            let ones = bitmap.touched[..count]
                .iter()
                .map(|&number| std::mem::take(&mut bitmap.words[number as usize]).count_ones());
            // SAFETY: each row is in one job.
            unsafe { lengths.write(row, ones.sum::<u32>().into()) };
        })
    });
    let mut columns = Buffer::zeros(queue, WHAT, to_offsets(queue, &mut offsets)?)?;
    let (result, listed) =
        (Rows { offsets: offsets.host()?, columns: &[] }, Disjoint::new(columns.host_mut()?));
    share(left, bitmap, |bitmap, rows| {
        simd!(for row in rows {
            let count = mark(bitmap, row);
            bitmap.touched[..count].sort_unstable();
            // SAFETY: each row has its own range of entries.
            let mut places = unsafe { listed.part(result.range(row)) }.iter_mut();
            for &number in &bitmap.touched[..count] {
                let mut word = std::mem::take(&mut bitmap.words[number as usize]);
                for place in places.by_ref().take(word.count_ones() as usize) {
                    (*place, word) = (64 * number + word.trailing_zeros(), word & (word - 1));
                }
            }
        })
    });
    Ok(CsrLayout { cols: b.cols, offsets, columns })
}

pub(super) fn values<T: Element>(plan: &ProductPlan, a: &[T], b: &[T], c: &mut [T]) -> Result<()> {
    let (left, right, result, c) = (plan.a.host(), plan.b.host(), plan.c.host(), Disjoint::new(c));
    share(
        left,
        || bytemuck::zeroed_vec::<T>(plan.b.cols),
        |sums, rows| {
            for row in rows {
                for (&k, &factor) in left.columns(row).iter().zip(&a[left.range(row)]) {
                    for (&column, &value) in right.columns(k as usize).iter().zip(&b[right.range(k as usize)])
                    {
                        // SAFETY: there is a sum for each of B's columns.
                        *unsafe { sums.get_unchecked_mut(column as usize) } += factor * value;
                    }
                }
                // SAFETY: each row has its own range of entries.
                let values = unsafe { c.part(result.range(row)) };
                for (value, &column) in values.iter_mut().zip(result.columns(row)) {
                    *value = std::mem::replace(&mut sums[column as usize], T::zero());
                }
            }
        },
    );
    Ok(())
}
