//! The same operations through cuSPARSE. Each is timed with its best algorithm and its work space at hand.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::time::Duration;

use anyhow::{Result, ensure};
use cudarc::cusparse::sys::{
    self, cusparseOrder_t, cusparseSpGEMMAlg_t, cusparseSpMMAlg_t::*, cusparseSpMVAlg_t,
};
use reticulite::matrix::Vectors;
use reticulite::{Buffer, Csr, Element, Queue};

use super::cusparse::{BASE, Handle, Sparse, cusparse, data_type, handle, pointer};
use super::{Format, fastest};

const PLAIN: sys::cusparseOperation_t = sys::cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE;

pub struct Peer<'a, T> {
    queue: &'a Queue,
    host: &'a Csr<T>,
    library: Handle<sys::cusparseContext>,
    /// One and zero.
    factors: [T; 2],
}

impl<'a, T: Element> Peer<'a, T> {
    pub fn new(queue: &'a Queue, host: &'a Csr<T>) -> Result<Self> {
        // SAFETY: nothing is called unless the library loads, and the queue's stream is never destroyed.
        let library = queue.with_stream(|stream| unsafe {
            ensure!(sys::is_culib_present(), "libcusparse does not load");
            let library = handle!(cusparseCreate(), cusparseDestroy)?;
            cusparse!(cusparseSetStream(library.0, stream as _)).map(|()| library)
        })??;
        Ok(Self { queue, host, library, factors: [T::one(), T::zero()] })
    }

    pub fn matrix(&self, format: Format, size: Option<usize>, alignment: usize) -> Result<Sparse<T>> {
        match format {
            Format::Sellp => Sparse::sliced(self.queue, self.host, size.unwrap_or(32), alignment),
            Format::Bcsr => Sparse::blocked(self.queue, self.host, size.unwrap_or(3)),
            _ => Sparse::csr(self.queue, self.host),
        }
    }

    fn factors(&self) -> [*const c_void; 2] {
        self.factors.each_ref().map(|factor| std::ptr::from_ref(factor).cast())
    }

    /// Work space of the size that `ask` reports.
    fn space(&self, ask: impl FnOnce(*mut usize) -> Result<()>) -> Result<Buffer<u8>> {
        let mut bytes = 0;
        ask(&mut bytes)?;
        Ok(Buffer::zeros(self.queue, "cuSPARSE's work space", bytes)?)
    }

    /// Overwrites `y`. Both blocks fit the matrix.
    pub fn time_product(
        &self,
        a: &Sparse<T>,
        vectors: Vectors,
        x: &Buffer<T>,
        y: &Buffer<T>,
    ) -> Result<Duration> {
        let (library, a, [one, zero], kind) =
            (self.library.0, a.descriptor.0, self.factors(), data_type::<T>());
        let (rows, cols, count) = (self.host.rows() as i64, self.host.cols() as i64, vectors.count() as i64);
        // SAFETY: each descriptor is made from a buffer of its size, and all outlive the calls.
        self.queue.with_stream(|_| unsafe {
            if count == 1 {
                let vector = |len, buffer| {
                    handle!(cusparseCreateDnVec(len, pointer(buffer), kind), cusparseDestroyDnVec)
                };
                let (x, y, algorithm) =
                    (vector(cols, x)?, vector(rows, y)?, cusparseSpMVAlg_t::CUSPARSE_SPMV_ALG_DEFAULT);
                macro_rules! call {
                    ($function:ident, $last:expr) => {
                        cusparse!($function(library, PLAIN, one, a, x.0, zero, y.0, kind, algorithm, $last))
                    };
                }
                let space = self.space(|bytes| call!(cusparseSpMV_bufferSize, bytes))?;
                // Only some formats have anything to prepare.
                let _ = call!(cusparseSpMV_preprocess, pointer(&space));
                return Ok(fastest(self.queue, || call!(cusparseSpMV, pointer(&space)))?.0);
            }
            let block = |rows: i64, buffer| {
                let (step, order) = match vectors {
                    Vectors::RowMajor(_) => (count, cusparseOrder_t::CUSPARSE_ORDER_ROW),
                    Vectors::ColumnMajor(_) => (rows, cusparseOrder_t::CUSPARSE_ORDER_COL),
                };
                handle!(
                    cusparseCreateDnMat(rows, count, step, pointer(buffer), kind, order),
                    cusparseDestroyDnMat
                )
            };
            let (x, y) = (block(cols, x)?, block(rows, y)?);
            let time = |algorithm| {
                macro_rules! call {
                    ($function:ident, $last:expr) => {
                        cusparse!($function(
                            library, PLAIN, PLAIN, one, a, x.0, zero, y.0, kind, algorithm, $last
                        ))
                    };
                }
                let space = self.space(|bytes| call!(cusparseSpMM_bufferSize, bytes))?;
                call!(cusparseSpMM_preprocess, pointer(&space))?;
                Ok(fastest(self.queue, || call!(cusparseSpMM, pointer(&space)))?.0)
            };
            let times = [CUSPARSE_SPMM_CSR_ALG3, CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG1].map(time);
            times
                .into_iter()
                .min_by_key(|time: &Result<_>| *time.as_ref().unwrap_or(&Duration::MAX))
                .expect("there are three")
        })?
    }

    pub fn time_transpose(&self) -> Result<(Duration, Csr<T>)> {
        let (a, (rows, cols, entries)) =
            (Sparse::csr(self.queue, self.host)?, (self.host.rows(), self.host.cols(), self.host.entries()));
        let t = Sparse::<T>::empty(self.queue, [cols, rows, entries])?;
        let (action, algorithm) = (
            sys::cusparseAction_t::CUSPARSE_ACTION_NUMERIC,
            sys::cusparseCsr2CscAlg_t::CUSPARSE_CSR2CSC_ALG_DEFAULT,
        );
        macro_rules! call {
            ($function:ident, $last:expr) => {
                cusparse!($function(
                    self.library.0,
                    rows as i32,
                    cols as i32,
                    entries as i32,
                    pointer(&a.values),
                    pointer(&a.offsets).cast(),
                    pointer(&a.columns).cast(),
                    pointer(&t.values),
                    pointer(&t.offsets).cast(),
                    pointer(&t.columns).cast(),
                    data_type::<T>(),
                    action,
                    BASE,
                    algorithm,
                    $last
                ))
            };
        }
        // SAFETY: the arrays have these sizes, which fit 32 bits.
        let (time, ()) = self.queue.with_stream(|_| unsafe {
            let space = self.space(|bytes| call!(cusparseCsr2cscEx2_bufferSize, bytes))?;
            fastest(self.queue, || call!(cusparseCsr2cscEx2, pointer(&space)))
        })??;
        Ok((time, t.to_host(rows)?))
    }

    pub fn time_sparse_product(&self, host_b: &Csr<T>) -> Result<(Duration, Csr<T>)> {
        let (a, b) = (Sparse::csr(self.queue, self.host)?, Sparse::csr(self.queue, host_b)?);
        let ([one, zero], rows, cols) = (self.factors(), self.host.rows(), host_b.cols());
        macro_rules! call {
            ($function:ident, $c:expr, $($last:expr),+) => {
                cusparse!($function(
                    self.library.0, PLAIN, PLAIN, one, a.descriptor.0, b.descriptor.0, zero, $c.descriptor.0,
                    data_type::<T>(), cusparseSpGEMMAlg_t::CUSPARSE_SPGEMM_DEFAULT, $($last),+
                ))
            };
        }
        // The first run finds the sizes of the work spaces. Later ones allocate only the result, as ours do.
        let mut spaces = [None, None];
        // SAFETY: the calls come in the documented order, each with the space that it asked for.
        let multiply = || unsafe {
            let (plan, shell) = (
                handle!(cusparseSpGEMM_createDescr(), cusparseSpGEMM_destroyDescr)?,
                Sparse::<T>::empty(self.queue, [rows, cols, 0])?,
            );
            macro_rules! phase {
                ($function:ident, $space:expr) => {{
                    let mut bytes = 0;
                    call!($function, shell, plan.0, &mut bytes, null_mut())?;
                    let kept = $space.take().filter(|space: &Buffer<u8>| space.len() >= bytes);
                    let space = $space.insert(
                        kept.map_or_else(|| Buffer::zeros(self.queue, "cuSPARSE's work space", bytes), Ok)?,
                    );
                    call!($function, shell, plan.0, &mut bytes, pointer(space))?;
                }};
            }
            phase!(cusparseSpGEMM_workEstimation, spaces[0]);
            phase!(cusparseSpGEMM_compute, spaces[1]);
            let mut entries = 0;
            cusparse!(cusparseSpMatGetSize(shell.descriptor.0, &mut 0, &mut 0, &mut entries))?;
            let mut c = Sparse::<T>::empty(self.queue, [rows, cols, entries as usize])?;
            cusparse!(cusparseCsrSetPointers(
                shell.descriptor.0,
                pointer(&shell.offsets),
                pointer(&c.columns),
                pointer(&c.values)
            ))?;
            call!(cusparseSpGEMM_copy, shell, plan.0)?;
            c.offsets = shell.offsets;
            anyhow::Ok(c)
        };
        let (time, c) = self.queue.with_stream(|_| fastest(self.queue, multiply))??;
        Ok((time, c.to_host(cols)?))
    }
}
