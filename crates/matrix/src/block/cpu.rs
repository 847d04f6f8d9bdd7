//! Block products on the CPU. A row's sums for up to 48 vectors stay in registers.

use std::ops::Range;

use rayon::prelude::*;
use reticulite_queue::{Buffer, Element, Queue, Result, simd};

use super::Vectors;
use crate::convert::Addressable;
use crate::twin::Disjoint;

/// Rows that go through all the vectors before the next rows do, so that their entries are read once.
const BAND: usize = 64;
/// The most column-major vectors that are rearranged at once.
const WIDEST: usize = 24;

fn each_band(rows: usize, visit: impl Fn(Range<usize>) + Send + Sync) {
    (0..rows.div_ceil(BAND))
        .into_par_iter()
        .with_min_len(8)
        .for_each(|band| visit(band * BAND..rows.min((band + 1) * BAND)));
}

pub(super) fn multiply<F: Addressable, T: Element>(
    queue: &Queue,
    layout: &F,
    values: &[T],
    vectors: Vectors,
    (alpha, x): (T, &[T]),
    (beta, y): (T, &mut [T]),
) -> Result<()> {
    let ((rows, cols), count) = (layout.shape(), vectors.count());
    let run = |x: &[T], count, y: &mut [T], by_rows| {
        let job = Job { layout, values, count, alpha, x, beta, y: Disjoint::new(y), by_rows };
        each_band(rows, |band| simd!(job.band(band)));
    };
    if vectors == Vectors::RowMajor(count) {
        run(x, count, y, true);
        return Ok(());
    }
    // One load serves many vectors only if they lie by rows, which is worth a copy.
    let width = count.min(if values.len() > 16 * rows { WIDEST } else { 8 });
    let mut copy = Buffer::unspecified(queue, "a block of vectors", cols * width)?;
    for first in (0..count).step_by(width) {
        let (width, by_rows) = (width.min(count - first), Disjoint::new(copy.host_mut()?));
        each_band(cols, |band| {
            // SAFETY: each band has its own rows.
            let to = unsafe { by_rows.part(band.start * width..band.end * width) };
            for vector in 0..width {
                let from = &x[(first + vector) * cols..][band.clone()];
                to.chunks_exact_mut(width).zip(from).for_each(|(row, &element)| row[vector] = element);
            }
        });
        run(copy.host()?, width, &mut y[first * rows..][..width * rows], false);
    }
    Ok(())
}

/// X lies by rows.
struct Job<'a, F, T> {
    layout: &'a F,
    values: &'a [T],
    count: usize,
    alpha: T,
    x: &'a [T],
    beta: T,
    y: Disjoint<T>,
    by_rows: bool,
}

impl<F: Addressable, T: Element> Job<'_, F, T> {
    #[inline(always)]
    fn band(&self, rows: Range<usize>) {
        let mut first = 0;
        while first < self.count {
            first += match self.count - first {
                48.. if size_of::<T>() <= 8 => self.tile::<48>(rows.clone(), first),
                24.. => self.tile::<24>(rows.clone(), first),
                8.. => self.tile::<8>(rows.clone(), first),
                3.. => self.tile::<3>(rows.clone(), first),
                _ => self.tile::<1>(rows.clone(), first),
            };
        }
    }

    /// Does `WIDTH` vectors, and returns that number.
    #[inline(always)]
    fn tile<const WIDTH: usize>(&self, rows: Range<usize>, first: usize) -> usize {
        let &Self { layout, values, count, alpha, x, beta, .. } = self;
        let (height, mut sums) =
            (layout.shape().0, [const { std::mem::MaybeUninit::<[T; WIDTH]>::uninit() }; BAND]);
        for (row, sums) in rows.clone().zip(&mut sums) {
            let mut totals = [T::zero(); WIDTH];
            let add = |column: usize, slot: usize| {
                // SAFETY: x has a row for each column, with these vectors in it, and each slot has a value.
                let (x, value) = unsafe {
                    (
                        x.as_ptr().add(column * count + first).cast::<[T; WIDTH]>().read(),
                        *values.get_unchecked(slot),
                    )
                };
                for lane in 0..WIDTH {
                    totals[lane] += value * x[lane];
                }
            };
            layout.each(row, add);
            sums.write(totals);
        }
        // SAFETY: the first `rows.len()` sums were just written.
        let sums = unsafe { std::slice::from_raw_parts(sums.as_ptr().cast::<[T; WIDTH]>(), rows.len()) };
        // SAFETY: each band has its own rows of y.
        let part = |at: usize, len: usize| unsafe { self.y.part(at..at + len) };
        if self.by_rows {
            if count == WIDTH {
                finish(
                    part(rows.start * count, rows.len() * count),
                    alpha,
                    sums.as_flattened().iter().copied(),
                    beta,
                );
                return WIDTH;
            }
            for (row, &sums) in rows.zip(sums) {
                finish(part(row * count + first, WIDTH), alpha, sums.into_iter(), beta);
            }
        } else {
            for lane in 0..WIDTH {
                finish(
                    part((first + lane) * height + rows.start, rows.len()),
                    alpha,
                    sums.iter().map(|sums| sums[lane]),
                    beta,
                );
            }
        }
        WIDTH
    }
}

#[inline(always)]
fn finish<T: Element>(y: &mut [T], alpha: T, sums: impl Iterator<Item = T>, beta: T) {
    if beta.is_zero() {
        y.iter_mut().zip(sums).for_each(|(y, sum)| *y = alpha * sum);
    } else {
        y.iter_mut().zip(sums).for_each(|(y, sum)| *y = alpha * sum + beta * *y);
    }
}
