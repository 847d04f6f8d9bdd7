//! The null space that a driver keeps out of the iteration.
//!
//! With P the orthogonal projection off it, the method solves PAx = Pb, which leaves b = Ax + (a null vector).
//! That has a solution whenever range and null space share no direction, so the left null space, which a
//! nonsymmetric matrix does not reveal, is never needed. For a Hermitian matrix x is the least-squares solution.

use reticulite_queue::{Block, Expr, Recorder, Vector, dot};

/// Vectors that the matrix takes to zero.
#[derive(Clone, Copy, Debug)]
pub struct Nullspace {
    /// Orthonormal columns in double precision, and their number. None stands for the constant vectors.
    pub basis: Option<(Block, usize)>,
    /// The length of a vector, over all ranks.
    pub rows: usize,
    /// Whether the caller named it, and so asks for the projected system's solution alone.
    pub named: bool,
}

impl Nullspace {
    /// Records `v` without its part in the null space.
    pub(crate) fn remove(self, q: &Recorder, v: Vector) -> Vector {
        self.remove_if(q, 1.0.into(), v)
    }

    /// The same if the condition holds, and otherwise `v`.
    pub(crate) fn remove_if(self, q: &Recorder, condition: Expr, v: Vector) -> Vector {
        let Some((basis, count)) = self.basis else {
            return q.value(v - condition * dot(1.0, v) / q.scalar(self.rows as f64));
        };
        let (weights, count) = (q.vector(v.kind().wide(), count), count as f64);
        q.project(weights, basis, count, widened(q, v));
        q.value((v - q.combine(basis, condition * count, weights)).cast(v.kind()))
    }
}

/// `v` in double precision.
pub(crate) fn widened(q: &Recorder, v: Vector) -> Vector {
    if v.kind().is_double() { v } else { q.value(v.cast(v.kind().wide())) }
}
