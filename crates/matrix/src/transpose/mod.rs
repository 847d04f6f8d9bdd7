//! Transposes and conjugates.

mod cpu;

use std::sync::Arc;

use rayon::prelude::*;
use reticulite_queue::{Buffer, Element, Location, Queue, Recorder, Result, Twin, View};

use crate::csr::PATTERN_SOURCE;
use crate::matrix::expect_vector;
use crate::rows::sort::{GUIDE_SOURCE, guide, sort_into};
use crate::twin::{entry_threads, flag, gpu_only, words};
use crate::{Convertible, Csr, CsrLayout, Dense, DenseLayout, Layout, Matrix};

const WHAT: &str = "a transpose";

fn twin<T: Element>(name: &'static str, threads: usize) -> Twin {
    Twin {
        source: &[PATTERN_SOURCE, GUIDE_SOURCE, include_str!("transpose.cu")],
        name,
        kind: T::KIND,
        threads,
    }
}

fn mapped<T: Element>(value: T, conjugate: bool) -> T {
    if conjugate { value.conjugate() } else { value }
}

impl<T: Element, F: Convertible, L> Matrix<T, F, L> {
    /// Aᵀ, in the same format.
    pub fn transpose(&self, queue: &Queue) -> Result<Self> {
        F::transposed(self, queue, false)
    }

    /// The conjugate transpose Aᴴ, in the same format.
    pub fn adjoint(&self, queue: &Queue) -> Result<Self> {
        F::transposed(self, queue, true)
    }

    /// The matrix with each value conjugated. It shares its indices with this one.
    pub fn conjugate(&self, queue: &Queue) -> Result<Self> {
        self.expect_on(queue)?;
        if !T::KIND.is_complex() {
            return Ok(self.clone());
        }
        let (q, mut values) =
            (Recorder::new(queue), Buffer::unspecified(queue, "a conjugate", self.entries())?);
        let (from, to) = (q.constant(&self.values), q.output(T::KIND, self.entries()));
        let program = q.program(|| q.set(to, from.conj()));
        q.finish()?.run_with(program, &[], &mut [(to, values.view_mut())])?;
        Ok(self.with_stored(values.into()))
    }
}

pub(crate) fn csr<T: Element, L>(a: &Csr<T, L>, queue: &Queue, conjugate: bool) -> Result<Csr<T, L>> {
    if let Some(distribution) = &a.distribution {
        return csr(&a.local(), queue, conjugate)?.transpose_across(queue, distribution);
    }
    a.expect_on(queue)?;
    let (from, mut values) = (&*a.layout, Buffer::unspecified(queue, WHAT, a.entries())?);
    // Most square matrices have a symmetric pattern, and then only their values move.
    if a.rows() == a.cols() {
        let mut fails = flag(queue)?;
        let words = words![from, a.values, conjugate, values, fails];
        let rust = || {
            fails.host_mut()?[0] =
                (!cpu::mirror(from.host(), a.values.host()?, conjugate, values.host_mut()?)).into();
            Ok(())
        };
        // SAFETY: the matrix is square, and there is a new value for each entry.
        unsafe { queue.twin(twin::<T>("mirror", entry_threads(from)), &words, rust)? };
        if fails.to_vec()?[0] == 0 {
            return Ok(Matrix::from_parts(a.layout.clone(), values.into(), None));
        }
    }
    let (offsets, columns) =
        (Buffer::zeros(queue, WHAT, a.cols() + 1)?, Buffer::unspecified(queue, WHAT, a.entries())?);
    let mut to = CsrLayout { cols: a.rows(), offsets, columns };
    // The tickets are done with before the sorted columns are written.
    let words = words![from, to.offsets, to.columns];
    let rust = || {
        cpu::scatter(
            from.host(),
            a.values.host()?,
            conjugate,
            (to.offsets.host_mut()?, to.columns.host_mut()?, values.host_mut()?),
        )
    };
    // SAFETY: there is a count for each column, and a ticket for each entry.
    unsafe { queue.twin(twin::<T>("count_columns", a.entries()), &words, rust)? };
    if queue.location() != Location::Host {
        // Entries reach their new rows in any order, so those are sorted afterwards.
        let entries = a.entries();
        queue.scan(&mut to.offsets)?;
        let (keys, loose) = (
            Buffer::<u32>::unspecified(queue, WHAT, entries)?,
            Buffer::<T>::unspecified(queue, WHAT, entries)?,
        );
        let guide = guide::<T>(queue, from)?;
        // SAFETY: the offsets count the entries of each column, and the keys are rows of A.
        unsafe {
            queue.twin(
                twin::<T>("scatter", entries),
                &words![from, guide, a.values, conjugate, to.offsets, to.columns, keys, loose],
                gpu_only,
            )?;
            sort_into(queue, (keys, loose), &mut to, &mut values)?;
        }
    }
    Ok(Matrix::from_parts(Arc::new(to), values.into(), None))
}

pub(crate) fn dense<T: Element, L>(a: &Dense<T, L>, queue: &Queue, conjugate: bool) -> Result<Dense<T, L>> {
    let values = block(queue, a.layout.shape(), a.values.view(), conjugate)?;
    Ok(Matrix::from_parts(Arc::new(DenseLayout::new((a.cols(), a.rows()))), values.into(), None))
}

/// Values that lie by columns, rearranged to lie by rows.
pub(crate) fn block<T: Element>(
    queue: &Queue,
    (rows, cols): (usize, usize),
    from: View<T>,
    conjugate: bool,
) -> Result<Buffer<T>> {
    const TILE: usize = 32;
    expect_vector(queue, "the matrix", from, rows * cols)?;
    let mut values = Buffer::unspecified(queue, WHAT, from.len())?;
    let words = words![rows, cols, from, conjugate, values];
    let rust = || {
        let from = from.host()?;
        values.host_mut()?.par_chunks_mut(TILE * cols.max(1)).enumerate().for_each(|(band, to)| {
            for (j, column) in from.chunks_exact(rows).enumerate() {
                to[j..]
                    .iter_mut()
                    .step_by(cols)
                    .zip(&column[band * TILE..])
                    .for_each(|(to, &value)| *to = mapped(value, conjugate));
            }
        });
        Ok(())
    };
    // SAFETY: both arrays have rows × cols values.
    unsafe {
        queue.twin(
            twin::<T>("transpose_dense", 256 * rows.div_ceil(TILE) * cols.div_ceil(TILE)),
            &words,
            rust,
        )?
    };
    Ok(values)
}
