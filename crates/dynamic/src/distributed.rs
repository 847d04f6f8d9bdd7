//! Matrices that are spread over the ranks of an MPI communicator.

use std::ffi::c_int;

use reticulite::matrix::Indices;
use reticulite::queue::{self, with_kind};
use reticulite::{Csr, Distributed, Queue, Ranks, Result};

use crate::{Array, Matrix, Stream};

/// The ranks of the communicator with this Fortran handle. It is collective.
///
/// # Safety
/// The handle is that of a live communicator, or of `MPI_COMM_NULL`.
pub unsafe fn ranks_of_handle(handle: c_int) -> Result<Ranks> {
    #[cfg(feature = "mpi")]
    // SAFETY: the caller's promise.
    return unsafe { reticulite::mpi::ranks_of_handle(handle) };
    #[cfg(not(feature = "mpi"))]
    Err(queue::Error::Unavailable(format!(
        "communicator {handle} cannot be used: reticulite was built without the feature `mpi`"
    ))
    .into())
}

/// On the host, and counted from 0.
fn widened(indices: Indices, from_one: bool) -> queue::Result<Vec<i64>> {
    let shift = |index: i64| index.saturating_sub(from_one.into());
    Ok(match indices {
        Indices::I32(view) => view.read()?.iter().map(|&index| shift(index.into())).collect(),
        Indices::I64(view) => view.read()?.iter().copied().map(shift).collect(),
    })
}

impl Matrix {
    /// As [`Distributed::from_rows`], on the queue's device, or without one, where the values are.
    pub fn from_rows(
        ranks: &Ranks,
        queue: Option<&Queue>,
        stream: Stream,
        from_one: bool,
        [offsets, columns, values]: &[Array; 3],
    ) -> Result<Self> {
        let home = queue.unwrap_or(&values.home);
        stream.run(&[&values.home, &offsets.home, &columns.home, home], || {
            home.synchronize()?;
            let (offsets, columns) = (widened(offsets.indices()?, from_one)?, widened(columns.indices()?, from_one)?);
            with_kind!(values.kind()?, T => {
                let a = Distributed::from_rows(home, ranks, &offsets, &columns, &values.view::<T>()?.read()?)?;
                Ok(Self::stored(home, queue.is_some(), a.rows().clone()))
            })
        })
    }

    /// The ranks that share it.
    pub fn ranks(&self) -> Ranks {
        with_kind!(self.kind, T => self.as_csr::<T>().map(Csr::ranks).unwrap_or_default())
    }
}
