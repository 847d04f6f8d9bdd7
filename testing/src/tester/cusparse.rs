//! cuSPARSE's handles, and matrices laid out as it wants them.

use std::ffi::c_void;

use anyhow::{Context, Result};
use cudarc::cusparse::sys::{self, cudaDataType, cusparseIndexBase_t, cusparseIndexType_t};
use reticulite::queue::Kind;
use reticulite::{Buffer, Csr, Element, Queue};

pub const INDEX: cusparseIndexType_t = cusparseIndexType_t::CUSPARSE_INDEX_32I;
pub const BASE: cusparseIndexBase_t = cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO;

/// Calls cuSPARSE, and turns a failure into an error that names the call.
macro_rules! cusparse {
    ($function:ident($($argument:expr),* $(,)?)) => {
        match cudarc::cusparse::sys::$function($($argument),*) {
            cudarc::cusparse::sys::cusparseStatus_t::CUSPARSE_STATUS_SUCCESS => Ok(()),
            status => Err(anyhow::anyhow!("{} gives {status:?}", stringify!($function))),
        }
    };
}
pub(super) use cusparse;

pub fn data_type<T: Element>() -> cudaDataType {
    match T::KIND {
        Kind::F32 => cudaDataType::CUDA_R_32F,
        Kind::F64 => cudaDataType::CUDA_R_64F,
        Kind::C32 => cudaDataType::CUDA_C_32F,
        Kind::C64 => cudaDataType::CUDA_C_64F,
    }
}

pub fn pointer<T>(buffer: &Buffer<T>) -> *mut c_void {
    buffer.address() as *mut c_void
}

/// One of cuSPARSE's objects, destroyed on drop.
pub struct Handle<H>(pub *mut H, Box<dyn Fn(*mut H)>);

impl<H> Handle<H> {
    pub fn new(
        create: impl FnOnce(*mut *mut H) -> Result<()>,
        destroy: impl Fn(*mut H) + 'static,
    ) -> Result<Self> {
        let mut handle = std::ptr::null_mut();
        create(&mut handle).map(|()| Self(handle, Box::new(destroy)))
    }
}

impl<H> Drop for Handle<H> {
    fn drop(&mut self) {
        (self.1)(self.0);
    }
}

/// Makes a `Handle` from a call that creates one and the call that destroys it.
macro_rules! handle {
    ($create:ident($($argument:expr),* $(,)?), $destroy:ident) => {
        $crate::tester::cusparse::Handle::new(|handle| cusparse!($create(handle, $($argument),*)), |handle| _ = cudarc::cusparse::sys::$destroy(handle))
    };
}
pub(super) use handle;

/// A matrix on the device, with 32-bit indices.
pub struct Sparse<T> {
    pub descriptor: Handle<sys::cusparseSpMatDescr>,
    pub offsets: Buffer<i32>,
    pub columns: Buffer<i32>,
    pub values: Buffer<T>,
    pub bytes: usize,
    pub stored: usize,
}

type Describe<'a> = &'a dyn Fn([*mut c_void; 3]) -> Result<Handle<sys::cusparseSpMatDescr>>;

impl<T: Element> Sparse<T> {
    fn upload(
        queue: &Queue,
        offsets: &[usize],
        columns: &[i32],
        values: &[T],
        describe: Describe,
    ) -> Result<Self> {
        let offsets = offsets.iter().map(|&offset| i32::try_from(offset)).collect::<Result<Vec<_>, _>>();
        let offsets = Buffer::copy_of(queue, &offsets.context("its indices have 32 bits")?)?;
        Self::new(offsets, Buffer::copy_of(queue, columns)?, Buffer::copy_of(queue, values)?, describe)
    }

    fn new(
        offsets: Buffer<i32>,
        columns: Buffer<i32>,
        values: Buffer<T>,
        describe: Describe,
    ) -> Result<Self> {
        let (stored, descriptor) =
            (values.len(), describe([pointer(&offsets), pointer(&columns), pointer(&values)])?);
        let bytes = 4 * (offsets.len() + columns.len()) + stored * size_of::<T>();
        Ok(Self { descriptor, offsets, columns, values, bytes, stored })
    }

    fn describe_csr(
        [rows, cols, entries]: [usize; 3],
        [offsets, columns, values]: [*mut c_void; 3],
    ) -> Result<Handle<sys::cusparseSpMatDescr>> {
        let kind = data_type::<T>();
        // SAFETY: the arrays have these sizes, and are kept with the descriptor.
        unsafe {
            handle!(
                cusparseCreateCsr(
                    rows as i64,
                    cols as i64,
                    entries as i64,
                    offsets,
                    columns,
                    values,
                    INDEX,
                    INDEX,
                    BASE,
                    kind
                ),
                cusparseDestroySpMat
            )
        }
    }

    pub fn csr(queue: &Queue, a: &Csr<T>) -> Result<Self> {
        let (offsets, columns, values) = a.arrays();
        let offsets: Vec<_> = offsets.iter().map(|&offset| offset as usize).collect();
        Self::upload(queue, &offsets, bytemuck::cast_slice(columns), values, &|arrays| {
            Self::describe_csr([a.rows(), a.cols(), a.entries()], arrays)
        })
    }

    /// Room for a result in CSR.
    pub fn empty(queue: &Queue, sizes @ [rows, _, entries]: [usize; 3]) -> Result<Self> {
        let what = "cuSPARSE's result";
        let (offsets, columns) =
            (Buffer::zeros(queue, what, rows + 1)?, Buffer::zeros(queue, what, entries)?);
        Self::new(offsets, columns, Buffer::zeros(queue, what, entries)?, &|arrays| {
            Self::describe_csr(sizes, arrays)
        })
    }

    pub fn to_host(&self, cols: usize) -> Result<Csr<T>> {
        let offsets = self.offsets.to_vec()?.into_iter().map(|offset| offset as u64).collect();
        let columns = bytemuck::cast_vec(self.columns.to_vec()?);
        Ok(Csr::from_arrays(reticulite::matrix::CsrArrays {
            cols,
            offsets,
            columns,
            values: self.values.to_vec()?,
        })?)
    }

    pub fn sliced(queue: &Queue, a: &Csr<T>, height: usize, alignment: usize) -> Result<Self> {
        let (rows, mut offsets) = (a.arrays().0, vec![0]);
        for first in (0..a.rows()).step_by(height) {
            let longest = rows[first..]
                .windows(2)
                .take(height)
                .map(|row| (row[1] - row[0]) as usize)
                .max()
                .unwrap_or(0);
            offsets.push(offsets[first / height] + height * longest.next_multiple_of(alignment));
        }
        let size = offsets[offsets.len() - 1];
        anyhow::ensure!(size <= i32::MAX as usize, "its indices have 32 bits");
        let (mut columns, mut values) = (vec![-1; size], vec![T::zero(); size]);
        for (k, (i, j, value)) in a.triplets().enumerate() {
            let slot = offsets[i / height] + (k - rows[i] as usize) * height + i % height;
            (columns[slot], values[slot]) = (j as i32, value);
        }
        let [m, n, entries, size, height] =
            [a.rows(), a.cols(), a.entries(), size, height].map(|size| size as i64);
        // SAFETY: the arrays have these sizes, and are kept with the descriptor.
        Self::upload(queue, &offsets, &columns, &values, &|[offsets, columns, values]| unsafe {
            handle!(
                cusparseCreateSlicedEll(
                    m,
                    n,
                    entries,
                    size,
                    height,
                    offsets,
                    columns,
                    values,
                    INDEX,
                    INDEX,
                    BASE,
                    data_type::<T>()
                ),
                cusparseDestroySpMat
            )
        })
    }

    pub fn blocked(queue: &Queue, a: &Csr<T>, size: usize) -> Result<Self> {
        anyhow::ensure!(
            a.rows().is_multiple_of(size) && a.cols().is_multiple_of(size),
            "its blocks must divide the matrix"
        );
        let blocks = a.to_bcsr(&Queue::cpu(), size)?;
        let (offsets, columns, values) = blocks.arrays();
        let offsets: Vec<_> = offsets.iter().map(|&offset| offset as usize).collect();
        let [m, n, count, size] =
            [a.rows() / size, a.cols() / size, columns.len(), size].map(|size| size as i64);
        let order = sys::cusparseOrder_t::CUSPARSE_ORDER_ROW;
        // SAFETY: the arrays have these sizes, and are kept with the descriptor.
        Self::upload(
            queue,
            &offsets,
            bytemuck::cast_slice(columns),
            values,
            &|[offsets, columns, values]| unsafe {
                handle!(
                    cusparseCreateBsr(
                        m,
                        n,
                        count,
                        size,
                        size,
                        offsets,
                        columns,
                        values,
                        INDEX,
                        INDEX,
                        BASE,
                        data_type::<T>(),
                        order
                    ),
                    cusparseDestroySpMat
                )
            },
        )
    }
}
