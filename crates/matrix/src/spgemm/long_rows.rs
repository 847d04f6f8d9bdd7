//! The long rows of a GPU product's left factor. One group of threads would take them an entry at a time, so
//! they are cut into pieces, whose products with B are then added up by a matrix of ones.

use reticulite_queue::{Buffer, Element, Queue, Result, RowKernel, View, ensure};

use super::gpu::{self, Schedule, Values};
use super::{WHAT, twin};
use crate::twin::{entry_threads, gpu_only, to_offsets, words};
use crate::{CsrLayout, Layout, MAX_DIMENSION};

pub(super) struct LongRows {
    pieces: Pieces,
    ones: CsrLayout,
    partial: CsrLayout,
    /// AB, with the other rows empty.
    pub product: CsrLayout,
    multiply: Schedule,
    sum: Schedule,
}

struct Pieces {
    layout: CsrLayout,
    /// Where each starts among the entries of A.
    starts: Buffer<u64>,
}

impl Pieces {
    /// Copies their columns from the A that they were cut from, and its values if it has any.
    fn fill<T: Element>(
        &self,
        queue: &Queue,
        a: &CsrLayout,
        values: Option<View<T>>,
    ) -> Result<Option<Buffer<T>>> {
        let copy = values.map(|_| Buffer::unspecified(queue, WHAT, self.layout.slots())).transpose()?;
        let words = words![a, values, self.starts, self.layout, copy.as_ref().map(Buffer::view)];
        // SAFETY: each piece lies within a row of A.
        unsafe { queue.twin(twin("fill_pieces", T::KIND, entry_threads(&self.layout)), &words, gpu_only)? };
        Ok(copy)
    }
}

impl LongRows {
    /// Also returns the values of `product`, if those of the factors are given.
    pub fn new<T: Element>(
        queue: &Queue,
        a: &CsrLayout,
        b: &CsrLayout,
        values: Option<Values<T>>,
    ) -> Result<(Self, Buffer<T>)> {
        let mut firsts = Buffer::zeros(queue, WHAT, a.rows() + 1)?;
        // SAFETY: there is a count for each row.
        unsafe { queue.twin(twin("count_pieces", T::KIND, a.rows()), &words![a, firsts], gpu_only)? };
        let count = to_offsets(queue, &mut firsts)?;
        ensure!(count <= MAX_DIMENSION, "the product's left factor has too many long rows");
        let ones =
            CsrLayout { cols: count, offsets: firsts, columns: Buffer::unspecified(queue, WHAT, count)? };
        let (starts, mut offsets) =
            (Buffer::unspecified(queue, WHAT, count)?, Buffer::zeros(queue, WHAT, count + 1)?);
        // SAFETY: each entry of `ones` writes its own column, and its piece's start and length.
        unsafe {
            queue.twin(
                twin("measure_pieces", T::KIND, entry_threads(&ones)),
                &words![a, ones, starts, offsets],
                gpu_only,
            )?
        };
        let columns = Buffer::unspecified(queue, WHAT, to_offsets(queue, &mut offsets)?)?;
        let pieces = Pieces { layout: CsrLayout { cols: a.cols, offsets, columns }, starts };
        let left = pieces.fill(queue, a, values.and_then(|values| values.0))?;
        let factors = values.map(|values| (left.as_ref().map(Buffer::view), values.1));
        let (partial, multiply, terms) = gpu::product(queue, &pieces.layout, b, factors)?;
        let (product, sum, sums) =
            gpu::product(queue, &ones, &partial, values.map(|_| (None, terms.view())))?;
        Ok((Self { pieces, ones, partial, product, multiply, sum }, sums))
    }

    /// # Safety
    /// These are the patterns that it was made for, and the values have their lengths.
    pub unsafe fn values<T: Element>(
        &self,
        queue: &Queue,
        [a, b]: [&CsrLayout; 2],
        values: Values<T>,
    ) -> Result<Buffer<T>> {
        let left = self.pieces.fill(queue, a, values.0)?;
        // SAFETY: the caller's promise, and each schedule is kept with its own patterns.
        unsafe {
            let terms = self.multiply.values(
                queue,
                [&self.pieces.layout, b, &self.partial],
                (left.as_ref().map(Buffer::view), values.1),
            )?;
            self.sum.values(queue, [&self.ones, &self.partial, &self.product], (None, terms.view()))
        }
    }

    /// Copies the columns of `product`, its values, or both into the whole product.
    ///
    /// # Safety
    /// `c` has room for these rows, and its arrays may be written.
    pub unsafe fn insert<T: Element>(
        &self,
        queue: &Queue,
        from: Option<View<T>>,
        c: &CsrLayout,
        columns: Option<View<u32>>,
        to: &Buffer<T>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            queue.twin(
                twin("insert_rows", T::KIND, entry_threads(&self.product)),
                &words![self.product, from, c, columns, to],
                gpu_only,
            )
        }
    }
}
