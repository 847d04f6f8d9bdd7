//! Why a dense routine fails.

/// A failure of a dense routine. Its indices count from 0, so LAPACK's `info` is one more.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A pivot of the LU factorisation is exactly zero.
    #[error("the matrix is singular: the pivot in column {column} is zero (LAPACK's info = {})", .column + 1)]
    Singular {
        /// The first such column.
        column: usize,
    },
    /// A pivot of the Cholesky factorisation is not positive.
    #[error("{name} is not positive definite: its leading minor of order {} is not positive", .column + 1)]
    NotPositiveDefinite {
        /// The matrix.
        name: &'static str,
        /// The pivot's column.
        column: usize,
    },
    /// The input holds a NaN or an infinity, or the routine overflowed.
    #[error("{name} has a NaN or an infinity in row {row}, column {column} (counting from 0)")]
    NotFinite {
        /// The matrix.
        name: &'static str,
        /// The row of the first such entry.
        row: usize,
        /// Its column.
        column: usize,
    },
    /// The library's eigenvalue iteration gave up.
    #[error("the eigenvalue iteration did not converge")]
    NotConverged,
    /// The arguments are wrong, a device or a library is missing or failed, or memory ran out.
    #[error(transparent)]
    Queue(#[from] reticulite_queue::Error),
}

/// The result of a dense routine.
pub type Result<T, E = Error> = std::result::Result<T, E>;
