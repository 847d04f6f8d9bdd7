//! Reads and writes Matrix Market, Harwell-Boeing, Rutherford-Boeing, PETSc and SciPy matrix files.
//!
//! [`read`] and [`read_columns`] recognise the format and the compression from a file's content.
//! [`write()`] and [`write_columns`] keep every digit and never leave half a file behind.

mod archive;
mod binary;
mod block;
mod contents;
mod destination;
mod error;
mod fortran;
mod harwell_boeing;
mod input;
mod limits;
mod lookalikes;
mod matrix_market;
mod npy;
mod npz;
mod numbers;
mod output;
mod petsc;
mod plain;
mod text;

pub use contents::{Columns, Contents, System, Vectors};
pub use destination::{Destination, discard_drafts};
pub use error::{Error, Result};
pub use input::{read, read_columns, read_rows, read_rows_of_columns};
pub use output::{check_matrix_output, check_output, keeps_rhs, write, write_columns, write_columns_from};
