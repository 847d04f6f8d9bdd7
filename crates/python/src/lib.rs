//! The extension module `reticulite._native`, which only the package calls.
//!
//! # Safety
//! Arrays cross as addresses. The package takes each from a contiguous array that it holds for the length of
//! the call, passes as outputs only arrays that it made, and names the stream that their library is using.

mod calls;
mod dense;
mod matrix;
mod options;
mod ranks;
mod solver;

/// The native half of reticulite.
#[pyo3::pymodule]
mod _native {
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::calls::note_fork;
    use crate::calls::{Lent, run, stream_of};
    #[pymodule_export]
    use crate::dense::{dense_eigen, dense_lu, dense_lu_solve};
    #[pymodule_export]
    use crate::matrix::{Inverse, Matrix};
    #[pymodule_export]
    use crate::options::Options;
    #[pymodule_export]
    use crate::ranks::Ranks;
    #[pymodule_export]
    use crate::solver::{Solver, eigenpairs};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn copy(py: Python, source: Lent, target: Lent, stream: Option<usize>) -> PyResult<()> {
        run(py, || {
            reticulite_dynamic::copy(
                stream_of(stream),
                &source.named("source")?,
                &mut target.named("target")?,
            )
        })
    }

    #[pyfunction]
    fn add_library_folders(folders: Vec<PathBuf>) {
        reticulite::queue::add_library_folders(folders);
    }

    #[pyfunction]
    fn nvrtc_version(py: Python) -> Option<(i32, i32)> {
        py.detach(reticulite::queue::nvrtc_version).ok()
    }
}
