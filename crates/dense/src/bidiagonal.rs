//! Reduction to bidiagonal form.

use reticulite_matrix::{Dense, DenseView, DenseViewMut, Device, Form};
use reticulite_queue::{Complex64, Element, Queue, ensure};

use crate::block::{Block, Work};
use crate::householder::phase;
use crate::library::with_library;
use crate::{Reflectors, Result};

/// A = QBPᴴ, with a real B that is upper bidiagonal, or lower if A has more columns than rows.
pub struct Bidiagonal {
    /// B's diagonal.
    pub diagonal: Vec<f64>,
    /// The entries beside it, which are one fewer.
    pub off_diagonal: Vec<f64>,
    /// For the longer and the shorter side of A: the reflectors, and the phases that make B real.
    sides: [(Reflectors, Vec<Complex64>); 2],
}

/// A or Aᴴ, whichever has no more columns than rows.
fn tall(a: Block) -> Block {
    if a.rows < a.cols { a.adjoint() } else { a }
}

/// Reduces A to bidiagonal form (gebrd), and leaves the vectors of Q's and P's reflectors in it.
pub fn bidiagonalize<T: Element>(queue: &Queue, a: DenseViewMut<T>) -> Result<Bidiagonal> {
    reduce(queue, Block::to_write(queue, "A", a)?)
}

fn reduce(queue: &Queue, given: Block) -> Result<Bidiagonal> {
    with_library(queue, given, |on| {
        let scale = on.normalize(given, on.expect_finite("A", given, None)?)?;
        let copy = (given.rows < given.cols).then(|| on.copy_of(given.adjoint())).transpose()?;
        let a = copy.as_ref().map_or(given, Work::all);
        let (left, n) = (Reflectors::for_columns(on, a, 0)?, a.cols);
        let right = Reflectors::for_columns(on, a.adjoint(), 1)?;
        if n > 0 {
            // cuSOLVER writes a τ for the last row too.
            let taus = on.work(a.kind, n, 1)?;
            on.bidiagonalize(a, left.taus.all(), taus.all())?;
            on.copy(right.taus.all(), taus.part(..n - 1, ..))?;
        }
        copy.as_ref().map_or(Ok(()), |copy| on.copy(given, copy.all().adjoint()))?;
        let (diagonal, beside) =
            (on.download(a.diagonal())?, on.download(a.part(.., n.min(1)..).diagonal())?);
        let (mut left_phases, mut right_phases) = (Vec::new(), vec![Complex64::ONE; n]);
        for j in 0..n {
            left_phases.push(phase(phase(diagonal[j]) * right_phases[j]));
            beside
                .get(j)
                .inspect(|&&entry| right_phases[j + 1] = phase(phase(entry).conj() * left_phases[j]));
        }
        let [diagonal, off_diagonal] =
            [diagonal, beside].map(|entries| entries.iter().map(|x| x.norm() / scale).collect());
        Ok(Bidiagonal { diagonal, off_diagonal, sides: [(left, left_phases), (right, right_phases)] })
    })
}

impl Bidiagonal {
    /// Q and P, each with a column for each of B's, where `a` is the matrix as [`bidiagonalize`] left it.
    pub fn factors<T: Element>(&self, queue: &Queue, a: DenseView<T>) -> Result<[Dense<T, Device>; 2]> {
        let (a, n) = (Block::to_read(queue, "A", a)?, self.diagonal.len());
        ensure!(a.rows.min(a.cols) == n, "the matrix is not the one that was reduced");
        let factor = |side: usize, rows| -> Result<_> {
            let mut factor = Dense::zeros(queue, (rows, n))?;
            self.form(queue, a, side, Block::to_write(queue, "a factor", factor.view_mut()?)?)
                .map(|()| factor)
        };
        let is_wide = usize::from(a.rows < a.cols);
        Ok([factor(is_wide, a.rows)?, factor(1 - is_wide, a.cols)?])
    }

    fn form(&self, queue: &Queue, a: Block, side: usize, zeros: Block) -> Result<()> {
        let (reflectors, phases) = &self.sides[side];
        let phases = Work::upload(queue, a.kind, phases.len(), phases)?;
        with_library(queue, a, |on| {
            on.copy(zeros.diagonal(), phases.all())?;
            reflectors.apply_to(on, [tall(a), tall(a).adjoint()][side], Form::Plain, zeros)
        })
    }
}
