//! The ranks of an mpi4py communicator.

use std::ffi::c_int;

use pyo3::prelude::*;
use reticulite::queue::Error;
use reticulite_dynamic as dynamic;

use crate::calls::{Lent, run, stream_of};
use crate::matrix::Matrix;

#[pyclass(frozen, module = "reticulite._native")]
pub struct Ranks(reticulite::Ranks);

#[pymethods]
impl Ranks {
    #[new]
    fn new(py: Python, handle: c_int) -> PyResult<Self> {
        // SAFETY: the package passes the handle of a communicator that it holds.
        run(py, || unsafe { dynamic::ranks_of_handle(handle) }.map(Self))
    }

    fn begin(&self) {
        self.0.begin();
    }

    fn check(&self, py: Python, failure: Option<String>) -> PyResult<()> {
        run(py, || Ok(self.0.check(failure.map(Error::Invalid).as_ref())?))
    }

    /// From this rank's offsets, columns and values.
    fn matrix(&self, py: Python, arrays: [Lent; 3], stream: Option<usize>) -> PyResult<Matrix> {
        run(py, || {
            let arrays = [arrays[0].named("indptr")?, arrays[1].named("indices")?, arrays[2].named("data")?];
            dynamic::Matrix::from_rows(&self.0, None, stream_of(stream), false, &arrays).map(Matrix)
        })
    }
}
