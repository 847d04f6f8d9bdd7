//! Records vector programs, fuses them, and runs them on CPUs and CUDA GPUs.

mod element;
mod error;
mod host_memory;

pub use element::{Complex32, Complex64, Element, Kind};
pub use error::{Error, Result};
pub use host_memory::check_host_memory;
