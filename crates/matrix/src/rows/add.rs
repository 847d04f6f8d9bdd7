//! Sums of sparse matrices, as the union of their patterns and then each one's values copied into it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use reticulite_queue::{Buffer, Element, Error, Location, Queue, Result, RowKernel, ensure};

use super::twin;
use crate::twin::{entry_threads, fill_rows, flag, gpu_only, map_rows, to_offsets, words};
use crate::{Csr, CsrLayout, Layout, Matrix};

const WHAT: &str = "a sparse sum";

impl<T: Element, L> Csr<T, L> {
    /// αA + βB. Entries that cancel stay as stored zeros.
    pub fn add<M>(&self, queue: &Queue, alpha: T, b: &Csr<T, M>, beta: T) -> Result<Self> {
        self.expect_same_shape(queue, b)?;
        let same = Arc::ptr_eq(&self.layout, &b.layout);
        let union =
            if same { self.layout.clone() } else { union::<T>(queue, &self.layout, &b.layout)?.into() };
        let mut values = Buffer::zeros(queue, WHAT, union.slots())?;
        self.add_into(queue, alpha, &union, &mut values)?;
        b.add_into(queue, beta, &union, &mut values)?;
        Ok(Matrix::from_parts(union, values.into(), None))
    }

    /// A + I. For a strictly triangular matrix, that is the same matrix with a unit diagonal.
    pub fn plus_identity(&self, queue: &Queue) -> Result<Self> {
        self.add(queue, T::one(), &Csr::identity(queue, self.rows())?, T::one())
    }

    /// This matrix in the pattern of `larger`, with zeros elsewhere. An entry that it lacks is an error.
    pub fn in_pattern_of<M>(&self, queue: &Queue, larger: &Csr<T, M>) -> Result<Self> {
        self.expect_same_shape(queue, larger)?;
        let mut values = Buffer::zeros(queue, WHAT, larger.entries())?;
        self.add_into(queue, T::one(), &larger.layout, &mut values)?;
        Ok(Matrix::from_parts(larger.layout.clone(), values.into(), larger.order.clone()))
    }

    fn expect_same_shape<M>(&self, queue: &Queue, other: &Csr<T, M>) -> Result<()> {
        let (mine, theirs) = (self.layout.shape(), other.layout.shape());
        ensure!(mine == theirs, "a {} × {} matrix meets a {} × {} one", mine.0, mine.1, theirs.0, theirs.1);
        self.expect_on(queue).and(other.expect_on(queue))
    }

    /// `into` has this matrix's shape and location, and `sums` a value for each of its entries.
    fn add_into(&self, queue: &Queue, factor: T, into: &CsrLayout, sums: &mut Buffer<T>) -> Result<()> {
        // The first place that is missing, with its bits flipped so that 0 means none.
        let (a, mut missing) = (&*self.layout, flag(queue)?);
        let words = words![a, self.values, factor.parts(), into, sums, missing];
        let rust = || {
            let (a, into, values, first) = (a.host(), into.host(), self.values.host()?, AtomicU64::new(0));
            fill_rows(into.offsets, sums.host_mut()?, |row, sums| {
                let mut places = into.columns(row).iter().zip(sums);
                for (&column, &value) in a.columns(row).iter().zip(&values[a.range(row)]) {
                    match places.find(|(other, _)| **other >= column) {
                        Some((&other, sum)) if other == column => *sum += factor * value,
                        _ => {
                            first.fetch_max(!((row as u64) << 32 | u64::from(column)), Relaxed);
                            return;
                        }
                    }
                }
            })?;
            missing.host_mut().map(|missing| missing[0] = first.into_inner())
        };
        // SAFETY: the shapes agree, and no two entries find the same place.
        unsafe { queue.twin(twin::<T>("add_into", entry_threads(a)), &words, rust)? };
        match !missing.to_vec()?[0] {
            u64::MAX => Ok(()),
            place => Err(Error::Invalid(format!(
                "the larger pattern lacks the entry ({}, {})",
                place >> 32,
                place as u32
            ))),
        }
    }
}

/// The sorted columns that are in either list.
fn merged<'a>(mut a: &'a [u32], mut b: &'a [u32]) -> impl Iterator<Item = u32> + 'a {
    std::iter::from_fn(move || {
        let [next_a, next_b] = [a, b].map(|columns| columns.first().copied().unwrap_or(u32::MAX));
        let least = Some(next_a.min(next_b)).filter(|&least| least < u32::MAX)?;
        (a, b) = (&a[usize::from(next_a == least)..], &b[usize::from(next_b == least)..]);
        Some(least)
    })
}

fn union<T: Element>(queue: &Queue, a: &CsrLayout, b: &CsrLayout) -> Result<CsrLayout> {
    let (rows, mut offsets) = (a.rows(), Buffer::<u64>::zeros(queue, WHAT, a.rows() + 1)?);
    if queue.location() == Location::Host {
        let row_of_union = |row| merged(a.host().columns(row), b.host().columns(row));
        queue.install(|| map_rows(offsets.host_mut()?, rows, |row| row_of_union(row).count() as u64))?;
        let mut columns = Buffer::zeros(queue, WHAT, to_offsets(queue, &mut offsets)?)?;
        let list = |row, places: &mut [u32]| {
            places.iter_mut().zip(row_of_union(row)).for_each(|(place, column)| *place = column)
        };
        queue.install(|| fill_rows(offsets.host()?, columns.host_mut()?, list))?;
        return Ok(CsrLayout { cols: a.cols, offsets, columns });
    }
    // With B's own entries counted, every entry finds its place alone, however long its row.
    let mut only_b = Buffer::zeros(queue, WHAT, b.slots() + 1)?;
    // SAFETY: the shapes agree, and there is a mark for each entry of B.
    unsafe { queue.twin(twin::<T>("mark_own_entries", entry_threads(b)), &words![a, b, only_b], gpu_only)? };
    let columns = Buffer::zeros(queue, WHAT, a.slots() + to_offsets(queue, &mut only_b)?)?;
    let threads = (rows + 1).max(entry_threads(a)).max(entry_threads(b));
    // SAFETY: the union has A's entries and those just counted.
    unsafe { queue.twin(twin::<T>("unite", threads), &words![a, b, only_b, offsets, columns], gpu_only)? };
    Ok(CsrLayout { cols: a.cols, offsets, columns })
}
