//! Borrowed dense matrices whose columns are a leading dimension apart.

use std::ops::Range;

use reticulite_queue::{Element, Location, Result, View, ViewMut, ensure};

use crate::{Dense, MAX_DIMENSION};

/// A borrowed dense matrix in any location, stored by columns.
#[derive(Clone, Copy)]
pub struct DenseView<'a, T> {
    values: View<'a, T>,
    shape: (usize, usize),
    stride: usize,
}

/// As [`DenseView`], to change the entries.
pub struct DenseViewMut<'a, T> {
    values: ViewMut<'a, T>,
    shape: (usize, usize),
    stride: usize,
}

/// The elements from a matrix's first entry to its last.
fn extent((rows, cols): (usize, usize), stride: usize) -> usize {
    if rows.min(cols) == 0 { 0 } else { (cols - 1) * stride + rows }
}

macro_rules! views {
    ($($view:ident: $values:ident),+) => {$(
        impl<'a, T: Element> $view<'a, T> {
            /// A matrix whose columns start `stride` elements apart, which is its leading dimension.
            pub fn new(
                values: impl Into<$values<'a, T>>,
                shape @ (rows, cols): (usize, usize),
                stride: usize,
            ) -> Result<Self> {
                ensure!(
                    rows.max(cols).max(stride) <= MAX_DIMENSION,
                    "a matrix has at most {MAX_DIMENSION} rows and columns, and no larger leading dimension"
                );
                ensure!(stride >= rows, "the leading dimension is {stride}, less than the {rows} rows");
                let (values, needed) = (values.into(), extent(shape, stride));
                ensure!(
                    values.len() >= needed,
                    "a {rows} × {cols} matrix with the leading dimension {stride} needs {needed} values, not {}",
                    values.len()
                );
                Ok(Self { values: values.slice(0..needed)?, shape, stride })
            }

            /// The submatrix in these rows and columns.
            pub fn part(self, rows: Range<usize>, cols: Range<usize>) -> Result<Self> {
                let (height, width) = self.shape;
                ensure!(
                    rows.start <= rows.end && rows.end <= height && cols.start <= cols.end && cols.end <= width,
                    "rows {rows:?} and columns {cols:?} are outside a {height} × {width} matrix"
                );
                let end = self.values.len();
                let first = end.min(rows.start + cols.start * self.stride);
                Self::new(self.values.slice(first..end)?, (rows.len(), cols.len()), self.stride)
            }

            /// The numbers of rows and columns.
            pub fn shape(&self) -> (usize, usize) {
                self.shape
            }

            /// The leading dimension.
            pub fn stride(&self) -> usize {
                self.stride
            }

            /// Where the entries live.
            pub fn location(&self) -> Location {
                self.values.location()
            }

            /// The address of the first entry, as a kernel's argument.
            pub fn address(&self) -> u64 {
                self.values.address()
            }
        }
    )+};
}
views!(DenseView: View, DenseViewMut: ViewMut);

impl<T: Element> DenseView<'_, T> {
    /// A copy on the host, without the gaps between columns.
    pub fn to_host(&self) -> Result<Dense<T>> {
        let values = self.values.read()?;
        let columns = values.chunks(self.stride.max(1)).flat_map(|column| &column[..self.shape.0]);
        Dense::from_columns(self.shape, columns.copied().collect())
    }
}

impl<T: Element> DenseViewMut<'_, T> {
    /// Borrows the entries to read them.
    pub fn view(&self) -> DenseView<'_, T> {
        DenseView { values: self.values.view(), shape: self.shape, stride: self.stride }
    }

    /// Borrows the entries for a shorter time.
    pub fn reborrow(&mut self) -> DenseViewMut<'_, T> {
        DenseViewMut { values: self.values.reborrow(), shape: self.shape, stride: self.stride }
    }
}
