//! Relaxation preconditioners.

mod block_jacobi;
mod chebyshev;
mod invert;
mod jacobi;
mod local_sweeps;
mod schwarz;

pub use block_jacobi::{BlockJacobi, MAX_BLOCK};
pub use chebyshev::Chebyshev;
pub use invert::invert;
pub use jacobi::{Divisor, Jacobi};
pub use local_sweeps::LocalSweeps;
pub use schwarz::Schwarz;
