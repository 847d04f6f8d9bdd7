//! Relaxation preconditioners.

mod jacobi;

pub use jacobi::{Divisor, Jacobi};
