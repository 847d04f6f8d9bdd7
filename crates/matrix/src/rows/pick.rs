//! Matrices whose every row is a run of another's entries: triangles and permutations.

use reticulite_queue::{Buffer, Element, Queue, Result, View, ensure};

use super::sort::sort;
use super::twin;
use crate::matrix::expect_vector;
use crate::twin::{entry_threads, fill_rows, flag, map_rows, to_offsets, words};
use crate::{Csr, CsrLayout, Matrix};

const WHAT: &str = "a part of a matrix";

/// A side of the diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Triangle {
    /// The diagonal and what is below it.
    Lower,
    /// What is below the diagonal.
    StrictlyLower,
    /// The diagonal and what is above it.
    Upper,
    /// What is above the diagonal.
    StrictlyUpper,
    /// The diagonal alone.
    Diagonal,
}

impl<T: Element, L> Csr<T, L> {
    /// The entries on one side of the diagonal.
    pub fn triangle(&self, queue: &Queue, triangle: Triangle) -> Result<Self> {
        self.expect_on(queue)?;
        // The first column and the one past the last, as distances from the diagonal.
        let bounds = match triangle {
            Triangle::Lower => (None, Some(1)),
            Triangle::StrictlyLower => (None, Some(0)),
            Triangle::Upper => (Some(0), None),
            Triangle::StrictlyUpper => (Some(1), None),
            Triangle::Diagonal => (Some(0), Some(1)),
        };
        self.pick(queue, None, None, bounds, self.cols())
    }

    /// The matrix whose row i is row `order[i]` of this one.
    pub fn permute_rows<'a>(&self, queue: &Queue, order: impl Into<View<'a, u32>>) -> Result<Self> {
        let order = order.into();
        self.inverted(queue, order)?;
        self.pick_rows(queue, order)
    }

    /// The same for any of its rows.
    pub(crate) fn pick_rows(&self, queue: &Queue, rows: View<u32>) -> Result<Self> {
        self.pick(queue, Some(rows), None, (None, None), self.cols())
    }

    pub(crate) fn first_columns(&self, queue: &Queue, cols: usize) -> Result<Self> {
        self.pick(queue, None, None, (None, None), cols)
    }

    /// Where a permutation takes each row, with the bits flipped. Anything but a permutation is refused.
    fn inverted(&self, queue: &Queue, order: View<u32>) -> Result<Buffer<u32>> {
        let rows = self.rows();
        self.expect_on(queue)?;
        expect_vector(queue, "the permutation", order, rows)?;
        let (mut places, mut fails) = (Buffer::<u32>::zeros(queue, WHAT, rows)?, flag(queue)?);
        let words = words![order, rows, places, fails];
        let rust = || {
            let places = places.host_mut()?;
            let is_new = |(&row, place): (&u32, u32)| {
                places.get_mut(row as usize).is_some_and(|old| std::mem::replace(old, !place) == 0)
            };
            fails.host_mut()?[0] = (!order.host()?.iter().zip(0..).all(is_new)).into();
            Ok(())
        };
        // SAFETY: the kernel tests each index before it uses it.
        unsafe { queue.twin(twin::<T>("invert_permutation", rows), &words, rust)? };
        ensure!(fails.to_vec()?[0] == 0, "the permutation does not hold each of 0..{rows} once");
        Ok(places)
    }

    /// The square matrix whose entry (i, j) is entry (`order[i]`, `order[j]`) of this one.
    pub fn permute<'a>(&self, queue: &Queue, order: impl Into<View<'a, u32>>) -> Result<Self> {
        let order = order.into();
        ensure!(
            self.rows() == self.cols(),
            "a {} × {} matrix has no symmetric permutation",
            self.rows(),
            self.cols()
        );
        self.pick(queue, Some(order), Some(self.inverted(queue, order)?.view()), (None, None), self.cols())
    }

    /// `order` lists rows where the matrix lives. `places`, its inverse, renumbers the columns. With fewer `cols`, the
    /// runs end there.
    fn pick(
        &self,
        queue: &Queue,
        order: Option<View<u32>>,
        places: Option<View<u32>>,
        (from, to): (Option<usize>, Option<usize>),
        cols: usize,
    ) -> Result<Self> {
        let (a, rows) = (&*self.layout, order.map_or(self.rows(), |order| order.len()));
        let (mut starts, mut offsets) =
            (Buffer::<u64>::zeros(queue, WHAT, rows)?, Buffer::<u64>::zeros(queue, WHAT, rows + 1)?);
        let words = words![
            a,
            order,
            rows,
            from.unwrap_or(usize::MAX),
            to.unwrap_or(usize::MAX),
            cols,
            starts,
            offsets
        ];
        let measure = || {
            let (a, order) = (a.host(), order.map(View::host).transpose()?);
            let seek = |row: usize, distance: Option<usize>, otherwise: usize| {
                let row = order.map_or(row, |order| order[row] as usize);
                let passed =
                    |distance| a.columns(row).partition_point(|&column| (column as usize) < row + distance);
                distance
                    .map_or(a.offsets[row + otherwise], |distance| a.offsets[row] + passed(distance) as u64)
            };
            map_rows(starts.host_mut()?, rows, |row| seek(row, from, 0))?;
            let starts = starts.host()?;
            let kept = |row| {
                a.columns(row)
                    .iter()
                    .rposition(|&column| (column as usize) < cols)
                    .map_or(0, |k| k as u64 + 1)
            };
            map_rows(offsets.host_mut()?, rows, |row| {
                if cols < self.cols() { kept(row) } else { seek(row, to, 1) - starts[row] }
            })
        };
        // SAFETY: each thread reads one row of the matrix, and writes its own start and length.
        unsafe { queue.twin(twin::<T>("measure_runs", rows), &words, measure)? };
        let entries = to_offsets(queue, &mut offsets)?;
        let mut part = CsrLayout { cols, offsets, columns: Buffer::unspecified(queue, WHAT, entries)? };
        let mut values = Buffer::unspecified(queue, WHAT, entries)?;
        let (words, threads) = (words![a, self.values, starts, places, part, values], entry_threads(&part));
        let copy = || {
            let (starts, offsets, columns, from) =
                (starts.host()?, part.offsets.host()?, a.columns.host()?, self.values.host()?);
            let places = places.map(View::host).transpose()?;
            fill_rows(offsets, part.columns.host_mut()?, |row, to| {
                to.copy_from_slice(&columns[starts[row] as usize..][..to.len()]);
                if let Some(places) = places {
                    to.iter_mut().for_each(|column| *column = !places[*column as usize]);
                }
            })?;
            fill_rows(offsets, values.host_mut()?, |row, to| {
                to.copy_from_slice(&from[starts[row] as usize..][..to.len()])
            })
        };
        // SAFETY: each run lies within a row of the matrix.
        unsafe { queue.twin(twin::<T>("copy_runs", threads), &words, copy)? };
        if places.is_some() {
            // SAFETY: the pattern is valid but for the order within its rows.
            unsafe { sort(queue, &mut part, &mut values)? };
        }
        Ok(Matrix::from_parts(part.into(), values.into(), None))
    }
}
