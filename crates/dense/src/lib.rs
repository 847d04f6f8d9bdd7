//! Dense factorisations and Hermitian eigensolvers, over faer on the CPU and cuBLAS and cuSOLVER on a GPU.
//!
//! Each routine works in place on a view of a [`Dense`] matrix, or of the caller's array, where its queue runs.
//!
//! ```
//! use reticulite_dense::{Dense, EigenOptions, eigen};
//! use reticulite_queue::Queue;
//!
//! let mut a = Dense::from_columns((2, 2), vec![2.0, 1.0, 1.0, 2.0])?;
//! let found = eigen(&Queue::cpu(), a.view_mut()?, None, &EigenOptions::default())?;
//! assert_eq!(found.values, [1.0, 3.0]);
//! # Ok::<(), reticulite_dense::Error>(())
//! ```

mod band;
mod bidiagonal;
mod block;
mod cholesky;
mod eigen;
mod entries;
mod error;
pub mod generate;
mod householder;
mod lanes;
mod library;
mod lu;
mod qr;
mod rank_update;
mod spread;

pub use band::to_band;
pub use bidiagonal::{Bidiagonal, bidiagonalize};
pub use block::Triangle;
pub use cholesky::{cholesky, cholesky_solve};
pub use eigen::{BAND, EigenOptions, Eigenvalues, Problem, Route, Selection, eigen};
pub use error::{Error, Result};
pub use householder::Reflectors;
pub use library::expect_libraries;
pub use lu::{lu, lu_solve, lu_unpivoted};
pub use qr::{pivoted_qr, qr};
pub use rank_update::RankUpdate;
pub use reticulite_matrix::{Dense, DenseView, DenseViewMut, Form};
pub use spread::Spread;
