//! Hermitian and symmetric updates of rank k and 2k.

use reticulite_matrix::{DenseView, DenseViewMut, Form};
use reticulite_queue::{Complex64, Element, Queue, ensure};

use crate::Result;
use crate::block::{Block, Triangle};
use crate::library::with_library;

/// C = αAAᴴ + βC (herk), or C = αABᴴ + ᾱBAᴴ + βC (her2k), in one triangle of C.
#[derive(Clone, Copy, Debug)]
pub struct RankUpdate {
    /// The triangle that is read and written.
    pub triangle: Triangle,
    /// If not, nothing is conjugated (syrk, syr2k).
    pub hermitian: bool,
    /// Whether A and B are stored with a column, and not a row, for each row of C: αAᴴA + βC.
    pub transposed: bool,
    /// It is real for real matrices, and for a Hermitian update of rank k.
    pub alpha: Complex64,
    /// It is real for real matrices, and for a Hermitian update. If it is 0, C is not read.
    pub beta: Complex64,
}

/// The lower triangle of C = AAᴴ.
impl Default for RankUpdate {
    fn default() -> Self {
        let (alpha, beta) = (Complex64::ONE, Complex64::ZERO);
        Self { triangle: Triangle::Lower, hermitian: true, transposed: false, alpha, beta }
    }
}

impl RankUpdate {
    /// Updates C by A alone, or by A and B. As in BLAS, a NaN is not looked for, and spreads.
    pub fn apply<T: Element>(
        &self,
        queue: &Queue,
        a: DenseView<T>,
        b: Option<DenseView<T>>,
        c: DenseViewMut<T>,
    ) -> Result<()> {
        let b = b.map(|b| Block::to_read(queue, "B", b)).transpose()?;
        self.apply_to(queue, Block::to_read(queue, "A", a)?, b, Block::to_write(queue, "C", c)?)
    }

    fn apply_to(&self, queue: &Queue, a: Block, b: Option<Block>, c: Block) -> Result<()> {
        let (n, is_real) = (c.order("C")?, !c.kind.is_complex());
        ensure!(
            self.operand(a).rows == n,
            "A is {} × {}, which does not fit a C of order {n}",
            a.rows,
            a.cols
        );
        ensure!(b.is_none_or(|b| (b.rows, b.cols) == (a.rows, a.cols)), "A and B differ in shape");
        ensure!(self.alpha.im == 0.0 || !(is_real || self.hermitian && b.is_none()), "α must be real here");
        ensure!(self.beta.im == 0.0 || !(is_real || self.hermitian), "β must be real here");
        with_library(queue, c, |on| on.rank_update(self, a, b, c))
    }

    pub(crate) fn mirror(&self) -> Form {
        if self.hermitian { Form::Adjoint } else { Form::Transposed }
    }

    /// A or B, with a row for each row of C.
    pub(crate) fn operand<'a>(&self, stored: Block<'a>) -> Block<'a> {
        if self.transposed { stored.in_form(self.mirror()) } else { stored }
    }
}
