//! The Jacobi preconditioner: division by the diagonal.

use reticulite_matrix::{Csr, Operator};
use reticulite_queue::{Element, Kind, Machine, Program, Recorder, Result, Scalar, Vector, dot, select};

/// Divides by the diagonal. An entry that is absent, zero or too small to invert counts as 1.
#[derive(Clone, Copy, Debug)]
pub struct Jacobi {
    inverse: Vector,
    repaired: Scalar,
    invert: Program,
}

impl Jacobi {
    /// Declares it for a matrix with this many rows. It is zero until [`load`](Self::load).
    pub fn new(q: &Recorder, kind: Kind, rows: usize) -> Self {
        let (inverse, repaired) = (q.vector(kind, rows), q.variable(Kind::F64));
        let invert = q.program(|| {
            let reciprocal = q.value(1.0 / inverse);
            q.assign(repaired, dot(1.0 - reciprocal.is_finite(), inverse.is_finite()));
            q.set(inverse, select(reciprocal.is_finite(), reciprocal, 1.0));
        });
        Self { inverse, repaired, invert }
    }

    /// Takes the matrix's diagonal, and returns how many of its entries were replaced by 1.
    pub fn load<T: Element, L>(&self, machine: &mut Machine, a: &Csr<T, L>) -> Result<usize> {
        a.diagonal(&machine.memory().queue().clone(), machine.memory().view_mut(self.inverse)?)?;
        machine.run(self.invert)?;
        Ok(machine.memory().get(self.repaired)?.re as usize)
    }
}

impl Operator for Jacobi {
    fn apply(&self, q: &Recorder, x: Vector) -> Vector {
        q.value(self.inverse * x)
    }
}
