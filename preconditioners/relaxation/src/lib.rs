//! Relaxation preconditioners.

mod jacobi;

pub use jacobi::Jacobi;
