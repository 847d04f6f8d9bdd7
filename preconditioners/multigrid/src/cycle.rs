//! The cycles. The K-cycle is that of Notay and Vassilevski, "Recursive Krylov-based multigrid cycles", 2008.

use std::sync::Arc;

use reticulite_matrix::Operator;
use reticulite_queue::{Columns, Element, Location, Product, Recorder, Vector, dot};

use crate::{Cycle, Multigrid};

/// A level is visited twice only if it has at most this share of the entries above it, so that a cycle's work stays
/// linear, and only near the top, so that its stages stay few.
const SHRINKS_TO: f64 = 0.4;
const DEEPEST_TWICE: usize = 4;
/// On a GPU, a second visit to fewer rows costs more launches than it saves.
const LAUNCH_BOUND: usize = 2000;

impl<T: Element> Operator for Multigrid<T> {
    fn apply(&self, q: &Recorder, b: Vector) -> Vector {
        self.visit(q, 0, b)
    }
}

impl<T: Element> Multigrid<T> {
    fn visit(&self, q: &Recorder, depth: usize, b: Vector) -> Vector {
        let (level, rows) = (&self.levels[depth], b.own_rows());
        let Some(smoother) = &level.smoother else {
            let dense = Arc::new(Columns { rows, cols: rows, stride: rows });
            return self
                .inverse
                .map_or(b, |inverse| q.product(dense, Product::new(inverse, b)).spread_like(b));
        };
        let mut x = smoother.apply(q, &level.a, b, None);
        if let Some(transfer) = self.transfers.get(depth) {
            let r = transfer.restriction.apply(q, q.value(b - level.a.apply(q, x)));
            x = q.value(x + transfer.prolongation.apply(q, self.correction(q, depth + 1, r)));
        }
        smoother.apply(q, &level.a, b, Some(x))
    }

    fn correction(&self, q: &Recorder, depth: usize, r: Vector) -> Vector {
        let (level, first) = (&self.levels[depth], self.visit(q, depth, r));
        let shrinks = level.slots as f64 <= SHRINKS_TO * self.levels[depth - 1].slots as f64;
        let is_small = level.a.row_owners().total() < LAUNCH_BOUND && q.queue().location() != Location::Host;
        if self.cycle == Cycle::V || level.smoother.is_none() || !shrinks || is_small || depth > DEEPEST_TWICE
        {
            return first;
        }
        let v = level.a.apply(q, first);
        if self.cycle == Cycle::W {
            return q.value(first + self.visit(q, depth, q.value(r - v)));
        }
        // Two steps of flexible CG, or else of GCR.
        let test = if self.hermitian { first } else { v };
        let curvature = q.scalar(dot(test, v));
        let alpha = q.ratio(dot(test, r), curvature);
        let left = q.value(r - alpha * v);
        let second = self.visit(q, depth, left);
        let w = level.a.apply(q, second);
        let next_test = if self.hermitian { second } else { w };
        let [overlap, own, gain] =
            [dot(test, w), dot(next_test, w), dot(next_test, left)].map(|value| q.scalar(value));
        let share = q.ratio(overlap, curvature);
        let beta = q.ratio(gain, own - overlap.conj() * share);
        q.value((alpha - beta * share) * first + beta * second)
    }
}
