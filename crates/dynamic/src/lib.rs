//! What the bindings share: matrices and solvers whose element type is known only at run time, over arrays that
//! are known only by their address. It is compiled once for all of them, and holds no numerics.

mod array;
mod dense;
mod distributed;
mod eigenpairs;
mod exclusive;
mod inverse;
mod matrix;
mod solver;
mod spaces;

pub use array::{Array, Stream, Type, copy};
pub use dense::Dense;
pub use distributed::ranks_of_handle;
pub use eigenpairs::Spectrum;
pub use inverse::Inverse;
pub use matrix::{Description, Matrix};
pub use solver::{Extras, Observer, Request, Solver};
pub use spaces::Spaces;

/// An error for bad input.
pub fn invalid(message: String) -> reticulite::Error {
    reticulite::queue::Error::Invalid(message).into()
}
