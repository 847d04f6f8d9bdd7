//! What set-up needs to know about a matrix's values, found where the matrix lives.

use rayon::prelude::*;
use reticulite_queue::{Buffer, Element, Queue, Result, RowKernel, Twin, ViewMut};

use crate::Csr;
use crate::csr::PATTERN_SOURCE;
use crate::matrix::expect_vector;
use crate::twin::{JOB_ROWS, entry_threads, flag, map_rows, words};

/// Assembly leaves a symmetric matrix's two halves this many rounding errors apart.
const ASYMMETRY: f64 = 16.0;

impl<T: Element, L> Csr<T, L> {
    /// Writes the diagonal, with 0 where no entry is stored. There is an element for each row.
    pub fn diagonal<'a>(&self, queue: &Queue, diagonal: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let (rows, values) = (self.layout.host(), self.values.host().unwrap_or_default());
        self.map_rows(queue, "diagonal", diagonal.into(), |row| {
            rows.find(row, row).map_or(T::zero(), |k| values[k])
        })
    }

    /// Writes the largest absolute value in each row, and infinity for a row with a value that is not finite.
    pub fn row_maxima<'a>(&self, queue: &Queue, maxima: impl Into<ViewMut<'a, f64>>) -> Result<()> {
        let (rows, values) = (self.layout.host(), self.values.host().unwrap_or_default());
        // Absolute values compare as their bits do, with NaN above infinity, and integer maxima vectorise.
        let largest = |row| {
            f64::from_bits(
                values[rows.range(row)].iter().map(|value| value.modulus().abs().to_bits()).fold(0, u64::max),
            )
        };
        self.map_rows(queue, "row_maxima", maxima.into(), |row| largest(row).magnitude())
    }

    /// Whether the matrix is Hermitian, to within rounding, and has a positive diagonal.
    pub fn is_hermitian_with_positive_diagonal(&self, queue: &Queue) -> Result<bool> {
        self.expect_on(queue)?;
        if self.rows() != self.cols() {
            return Ok(false);
        }
        let mut maxima = Buffer::zeros(queue, "a symmetry test", self.rows())?;
        self.row_maxima(queue, &mut maxima)?;
        let (mut fails, tolerance) = (flag(queue)?, ASYMMETRY * T::KIND.epsilon());
        let arguments = words![maxima, tolerance, fails];
        let (rows, values) = (self.layout.host(), self.values.host().unwrap_or_default());
        let rust = || {
            let maxima = maxima.host()?;
            let at = |row, column| rows.find(row, column).map_or(T::zero(), |k| values[k]);
            let mirrored = |row: usize, k: usize| {
                let column = rows.columns[k] as usize;
                (values[k] - at(column, row).conjugate()).modulus()
                    <= tolerance * maxima[row].min(maxima[column])
            };
            let passes = |row| at(row, row).parts().0 > 0.0 && rows.range(row).all(|k| mirrored(row, k));
            fails.host_mut()?[0] =
                (!(0..maxima.len()).into_par_iter().with_min_len(JOB_ROWS).all(passes)).into();
            Ok(())
        };
        // SAFETY: the matrix is square, and there is a maximum for each row.
        unsafe { self.twin(queue, "test_hermitian", arguments, rust)? };
        Ok(fails.to_vec()?[0] == 0)
    }

    fn map_rows<U: Element>(
        &self,
        queue: &Queue,
        name: &'static str,
        results: ViewMut<U>,
        of_row: impl Fn(usize) -> U + Send + Sync,
    ) -> Result<()> {
        self.expect_on(queue)?;
        expect_vector(queue, "the result", results.view(), self.rows())?;
        let arguments = words![results];
        let rust = || map_rows(results.host_mut()?, self.layout.rows(), of_row);
        // SAFETY: these kernels write one `U` for each row.
        unsafe { self.twin(queue, name, arguments, rust) }
    }

    /// # Safety
    /// The matrix is on the queue's device, and `arguments` are the kernel's after the pattern and the values.
    unsafe fn twin(
        &self,
        queue: &Queue,
        name: &'static str,
        arguments: Vec<u64>,
        rust: impl FnOnce() -> Result<()> + Send,
    ) -> Result<()> {
        let twin = Twin {
            source: &[PATTERN_SOURCE, include_str!("inspect.cu")],
            name,
            kind: T::KIND,
            threads: self.rows().max(entry_threads(&self.layout)),
        };
        // SAFETY: the caller's promise.
        unsafe { queue.twin(twin, &words![self.layout, self.values, arguments], rust) }
    }
}
