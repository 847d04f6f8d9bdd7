//! Y = α·op(A)·X + β·Y for blocks of vectors.

mod cpu;

use reticulite_queue::{Buffer, Element, Location, Queue, Result, Twin, View, ViewMut, ensure};

use crate::convert::Addressable;
use crate::matrix::expect_vector;
use crate::twin::words;
use crate::{Convertible, Matrix};

/// The kernels that work on any struct with the typedef `Layout`.
pub(crate) const BLOCK_SOURCE: &str = include_str!("block.cu");

/// How a block of vectors lies in one array, and how many vectors it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vectors {
    /// The vectors' elements for one row are together. This is the faster one.
    RowMajor(usize),
    /// One whole vector follows another.
    ColumnMajor(usize),
}

impl Vectors {
    /// How many there are.
    pub fn count(self) -> usize {
        let (Self::RowMajor(count) | Self::ColumnMajor(count)) = self;
        count
    }
}

/// Which form of the matrix a product takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A
    Plain,
    /// Aᵀ
    Transposed,
    /// Aᴴ
    Adjoint,
}

/// A block product whose sizes and locations have been checked against its matrix.
pub struct BlockProduct<'a, T> {
    vectors: Vectors,
    alpha: T,
    x: View<'a, T>,
    beta: T,
    y: ViewMut<'a, T>,
}

impl<T: Element, F: Convertible, L> Matrix<T, F, L> {
    /// Y = α·op(A)·X + β·Y. With β = 0, Y is not read. All three live where the queue runs.
    ///
    /// Scattering along rows would need atomic sums, whose bits vary. So the first product with a transposed
    /// form makes that form in CSR, and the matrix keeps it. A packed matrix also keeps a plain CSR copy.
    pub fn multiply_block<'a>(
        &self,
        queue: &Queue,
        (form, vectors): (Form, Vectors),
        alpha: T,
        x: impl Into<View<'a, T>>,
        beta: T,
        y: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        let (x, y, count) = (x.into(), y.into(), vectors.count());
        let (rows, cols) =
            if form == Form::Plain { (self.rows(), self.cols()) } else { (self.cols(), self.rows()) };
        self.expect_on(queue)?;
        ensure!(count <= crate::MAX_DIMENSION, "a block has at most {} vectors", crate::MAX_DIMENSION);
        expect_vector(queue, "x", x, cols * count)?;
        expect_vector(queue, "y", y.view(), rows * count)?;
        match (form, count) {
            (_, 0) => Ok(()),
            (Form::Plain, 1) => self.multiply(queue, alpha, x, beta, y),
            (_, 1) => self.kept_csr(queue, form)?.multiply(queue, alpha, x, beta, y),
            // SAFETY: the sizes and locations were checked above.
            (Form::Plain, _) => unsafe {
                F::multiply_block(self, queue, BlockProduct { vectors, alpha, x, beta, y })
            },
            _ => self.kept_csr(queue, form)?.multiply_block(queue, (Form::Plain, vectors), alpha, x, beta, y),
        }
    }
}

/// # Safety
/// The product was checked against this matrix and queue.
pub(crate) unsafe fn multiply<T: Element, F: Addressable, L>(
    a: &Matrix<T, F, L>,
    queue: &Queue,
    product: BlockProduct<T>,
) -> Result<()> {
    let BlockProduct { vectors, alpha, x, beta, y } = product;
    let (count, (rows, cols)) = (vectors.count(), a.layout.shape());
    // Long rows gather much from x, and one load serves many vectors only if they lie by rows.
    let by_columns = vectors == Vectors::ColumnMajor(count);
    let rearrange = by_columns && queue.location() != Location::Host && a.entries() > 16 * rows.max(cols);
    let by_rows = rearrange.then(|| crate::transpose::block(queue, (cols, count), x, false)).transpose()?;
    let x = by_rows.as_ref().map_or(x, Buffer::view);
    let packet = 16 / size_of::<T>();
    let aligned = count % packet == 0 && (x.address() | y.address()) % 16 == 0;
    let (name, per_thread) = match vectors {
        Vectors::ColumnMajor(_) if !rearrange => ("by_columns", count),
        _ if !aligned => ("by_elements", 2),
        _ if count < 8 * packet => ("by_packets", packet),
        _ => ("by_packet_pairs", 2 * packet),
    };
    let lanes = count.div_ceil(per_thread).min(32);
    let twin =
        Twin { source: F::BLOCK_TWINS, name, kind: T::KIND, threads: rows.div_ceil(256 / lanes) * 256 };
    let words = words![
        a.layout.fields(),
        rows,
        cols,
        count,
        lanes,
        by_columns,
        alpha.parts(),
        beta.parts(),
        a.values,
        x,
        y
    ];
    let rust = || {
        cpu::multiply(queue, &*a.layout, a.values.host()?, vectors, (alpha, x.host()?), (beta, y.host_mut()?))
    };
    // SAFETY: the caller's promise, and the packet kernels get only aligned blocks.
    unsafe { queue.twin(twin, &words, rust) }
}
