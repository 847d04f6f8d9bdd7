//! To and from the sprs crate's matrices.

use reticulite_queue::{Element, Result};
use sprs::{CsMat, CsMatViewI, SpIndex};

use super::Index;
use crate::{Csr, Symmetry};

impl<T: Element> Csr<T> {
    /// From a full matrix of sprs, by rows or by columns. New values are given in the order of its `data()`.
    pub fn from_sprs<I: SpIndex + Index, P: SpIndex + Index>(matrix: CsMatViewI<T, I, P>) -> Result<Self> {
        let (shape, offsets, indices, values) =
            (matrix.shape(), matrix.proper_indptr(), matrix.indices(), matrix.data());
        if matrix.is_csr() {
            Self::from_csr(shape, &offsets, indices, values, Symmetry::Full)
        } else {
            Self::from_csc(shape, &offsets, indices, values, Symmetry::Full)
        }
    }

    /// The matrix as sprs sees it, without a copy.
    pub fn as_sprs(&self) -> CsMatViewI<'_, T, u32, u64> {
        let (offsets, columns, values) = self.arrays();
        CsMatViewI::new((self.rows(), self.cols()), offsets, columns, values)
    }

    /// A copy with sprs's usual index type.
    pub fn to_sprs(&self) -> CsMat<T> {
        self.as_sprs().to_other_types()
    }
}
