//! Sparse and dense matrices on the host or a GPU: formats, conversion, transfer and products.

mod assembly;

pub use assembly::{CsrArrays, MAX_DIMENSION, Symmetry};
