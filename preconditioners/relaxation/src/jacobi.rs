//! The Jacobi preconditioner, and its relatives that divide by another diagonal matrix.

use reticulite_matrix::{Csr, Device, Loadable, Operator};
use reticulite_queue::{Element, Kind, Machine, Program, Recorder, Result, Scalar, Vector, dot, select};

/// What [`Jacobi`] divides each row by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Divisor {
    /// The diagonal.
    Diagonal,
    /// The diagonal's absolute values.
    AbsoluteDiagonal,
    /// The rows' Euclidean norms.
    RowNorms,
}

/// Divides by a diagonal matrix. An entry that is absent, zero or too small to invert counts as 1.
#[derive(Clone, Copy, Debug)]
pub struct Jacobi {
    inverse: Vector,
    norms: Option<Vector>,
    repaired: Scalar,
    invert: Program,
}

impl Jacobi {
    /// Declares it for a matrix with this many rows. It is zero until [`load`](Loadable::load).
    pub fn new(q: &Recorder, kind: Kind, rows: usize, divisor: Divisor) -> Self {
        let (inverse, repaired) = (q.vector(kind, rows), q.variable(Kind::F64));
        let norms = (divisor == Divisor::RowNorms).then(|| q.input(Kind::F64, rows));
        let invert = q.program(|| {
            match norms {
                Some(norms) => q.set(inverse, norms),
                None if divisor == Divisor::AbsoluteDiagonal => q.set(inverse, inverse.abs()),
                None => {}
            }
            let reciprocal = q.value(1.0 / inverse);
            q.assign(repaired, dot(1.0 - reciprocal.is_finite(), inverse.is_finite()));
            q.set(inverse, select(reciprocal.is_finite(), reciprocal, 1.0));
        });
        Self { inverse, norms, repaired, invert }
    }
}

impl<T: Element> Loadable<T> for Jacobi {
    fn load(&mut self, machine: &mut Machine, a: &Csr<T, Device>) -> Result<Option<Vec<String>>> {
        let queue = machine.memory().queue().clone();
        if let Some(norms) = self.norms {
            machine.run_with(self.invert, &[(norms, a.row_norms(&queue)?.view())], &mut [])?;
        } else {
            a.diagonal(&queue, machine.memory().view_mut(self.inverse)?)?;
            machine.run(self.invert)?;
        }
        let repaired = a.ranks().total(machine.memory().get(self.repaired)?.re as usize)?;
        let rows = a.row_owners().total();
        let note = || {
            format!(
                "the diagonal is zero or absent in {repaired} of {rows} rows, which are divided by 1 instead"
            )
        };
        Ok(Some((repaired > 0).then(note).into_iter().collect()))
    }

    fn entries(&self) -> usize {
        self.inverse.rows()
    }
}

impl Operator for Jacobi {
    fn apply(&self, q: &Recorder, x: Vector) -> Vector {
        q.value(self.inverse * x)
    }
}
