//! The C interface. `include/reticulite.h` is generated from this crate, comments included.
//!
//! # Safety
//! Every function makes the same demands, which the header's preamble states: a pointer is null or valid for
//! its type, an array describes memory that the caller holds, and a handle has not been destroyed.

#![allow(non_camel_case_types, clippy::missing_safety_doc)]

pub mod arguments;
pub mod dense;
pub mod eigenpairs;
pub mod inverse;
pub mod matrix;
pub mod operations;
pub mod queue;
pub mod solver;
pub mod status;
mod traps;
