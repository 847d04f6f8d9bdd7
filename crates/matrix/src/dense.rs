//! Dense matrices, stored by columns.

use std::sync::Arc;

use reticulite_queue::{
    Buffer, Columns, Element, Location, Product, Queue, Recorder, Result, Vector, View, ViewMut, ensure,
};

use crate::block::BLOCK_SOURCE;
use crate::convert::{self, Addressable, CONVERT_SOURCE};
use crate::csr::PATTERN_SOURCE;
use crate::layout::on_host;
use crate::{
    Convertible, CsrLayout, Dense, DenseView, DenseViewMut, Device, Layout, MAX_DIMENSION, Matrix, Portable,
};

/// The shape of a [`Dense`] matrix.
#[derive(Clone, Copy)]
pub struct DenseLayout {
    rows: usize,
    cols: usize,
}

impl DenseLayout {
    pub(crate) fn new((rows, cols): (usize, usize)) -> Self {
        Self { rows, cols }
    }

    fn checked((rows, cols): (usize, usize)) -> Result<Arc<Self>> {
        ensure!(rows.max(cols) <= MAX_DIMENSION, "a matrix has at most {MAX_DIMENSION} rows and columns");
        Ok(Arc::new(Self { rows, cols }))
    }
}

/// A queue that reaches memory in this location.
pub(crate) fn queue_at(location: Location) -> Result<Queue> {
    if let Location::Cuda(ordinal) = location { Queue::cuda(ordinal) } else { Ok(Queue::cpu()) }
}

impl<T: Element> Dense<T, Device> {
    /// Zeros on the queue's device.
    pub fn zeros(queue: &Queue, shape: (usize, usize)) -> Result<Self> {
        let layout = DenseLayout::checked(shape)?;
        let values = crate::matrix::values_for(queue, &*layout)?;
        Ok(Self::from_parts(layout, Arc::new(values), None))
    }
}

impl<T: Element, L> Dense<T, L> {
    /// Borrows the entries.
    pub fn view(&self) -> DenseView<'_, T> {
        DenseView::new(self.values.view(), self.layout.shape(), self.rows())
            .expect("the values fit the layout")
    }

    /// Borrows the entries to change them. If a clone shares them, they are copied first.
    pub fn view_mut(&mut self) -> Result<DenseViewMut<'_, T>> {
        // This drops what was derived from the old values.
        *self = self.clone();
        if Arc::get_mut(&mut self.values).is_none() {
            self.values = Arc::new(Buffer::copy_of(&queue_at(self.location())?, self.values.view())?);
        }
        let values = Arc::get_mut(&mut self.values).expect("nothing shares a new buffer");
        DenseViewMut::new(values, self.layout.shape(), self.layout.rows)
    }
}

impl<T: Element> Dense<T> {
    /// From values listed column by column.
    pub fn from_columns((rows, cols): (usize, usize), values: Vec<T>) -> Result<Self> {
        let layout = DenseLayout::checked((rows, cols))?;
        ensure!(values.len() == rows * cols, "a {rows} × {cols} matrix cannot have {} values", values.len());
        Ok(Self::from_parts(layout, Arc::new(values.into()), None))
    }

    /// The values, column by column.
    pub fn values(&self) -> &[T] {
        on_host(&self.values)
    }
}

impl Layout for DenseLayout {
    fn name(&self) -> &'static str {
        "dense"
    }

    fn shape(&self) -> (usize, usize) {
        (self.rows, self.cols)
    }

    fn slots(&self) -> usize {
        self.rows * self.cols
    }

    fn index_bytes(&self) -> usize {
        0
    }

    fn product(self: Arc<Self>, q: &Recorder, values: Vector, x: Vector) -> Vector {
        q.product(
            Arc::new(Columns { rows: self.rows, cols: self.cols, stride: self.rows }),
            Product::new(values, x),
        )
    }

    unsafe fn fill<T: Element>(
        &self,
        queue: &Queue,
        csr: &CsrLayout,
        from: View<T>,
        to: ViewMut<T>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { convert::fill(self, queue, csr, from, to) }
    }
}

impl Portable for DenseLayout {
    fn transfer(&self, _: &Queue) -> Result<Self> {
        Ok(*self)
    }
}

impl Convertible for DenseLayout {
    fn transposed<T: Element, L>(
        a: &Matrix<T, Self, L>,
        queue: &Queue,
        conjugate: bool,
    ) -> Result<Matrix<T, Self, L>> {
        crate::transpose::dense(a, queue, conjugate)
    }

    convert::by_walking_rows!();
}

impl Addressable for DenseLayout {
    const TWINS: &'static [&'static str] = &[PATTERN_SOURCE, include_str!("dense.cu"), CONVERT_SOURCE];
    const BLOCK_TWINS: &'static [&'static str] = &[PATTERN_SOURCE, include_str!("dense.cu"), BLOCK_SOURCE];
    const DROPS_ZEROS: bool = true;

    fn fields(&self) -> Vec<u64> {
        vec![self.rows as u64, self.cols as u64]
    }

    fn slot(&self, row: usize, _: usize, column: usize) -> usize {
        column * self.rows + row
    }

    #[inline(always)]
    fn each(&self, row: usize, mut visit: impl FnMut(usize, usize)) {
        for column in 0..self.cols {
            visit(column, self.slot(row, 0, column));
        }
    }
}
