//! The Chebyshev polynomial of D⁻¹A (Saad, "Iterative methods for sparse linear systems", 2003, section 12.3).

use reticulite_matrix::{Csr, Device, Loadable, Operator, Stored};
use reticulite_queue::{Element, Kind, Machine, Program, Recorder, Result, Scalar, Vector, norm, select};

use crate::{Divisor, Jacobi};

/// The power method approaches the largest eigenvalue from below, so its result is raised.
const POWER_STEPS: usize = 16;
const SAFETY: f64 = 1.15;

/// A polynomial approximation of A⁻¹, for a matrix whose eigenvalues are real and of its diagonal's sign.
pub struct Chebyshev<T> {
    a: Stored<T>,
    jacobi: Jacobi,
    steps: usize,
    /// A bound on the eigenvalues of D⁻¹A, and the program that finds it.
    largest: Scalar,
    estimate: Program,
}

impl<T: Element> Chebyshev<T> {
    /// An application takes `steps` steps of the iteration from zero, and one product fewer.
    /// `a` is loaded before this is.
    pub fn new(q: &Recorder, a: &Stored<T>, steps: usize) -> Self {
        let rows = a.layout().shape().0;
        let (jacobi, largest, v) = (
            Jacobi::new(q, T::KIND, rows, Divisor::Diagonal),
            q.variable(Kind::F64),
            q.across(&a.row_owners(), |rows| q.vector(T::KIND, rows)),
        );
        let estimate = q.program(|| {
            q.set(v, q.across(&a.row_owners(), |rows| q.noise(T::KIND, rows, 0.0)));
            q.assign(largest, norm(v));
            q.repeat(POWER_STEPS, largest.above(0.0), |_| {
                q.set(v, jacobi.apply(q, a.apply(q, v)) * (1.0 / largest));
                q.assign(largest, norm(v));
            });
            q.assign(largest, select(largest.above(0.0).and(largest.is_finite()), SAFETY * largest, 1.0));
        });
        Self { a: a.clone(), jacobi, steps: steps.max(1), largest, estimate }
    }
}

impl<T: Element> Operator for Chebyshev<T> {
    fn apply(&self, q: &Recorder, b: Vector) -> Vector {
        // The interval reaches as far down as this many steps can still damp.
        let lowest = 1.0 / (2 * self.steps * self.steps) as f64;
        let (centre, radius) = ((1.0 + lowest) / 2.0, (1.0 - lowest) / 2.0);
        let mut step = q.value(self.jacobi.apply(q, b) * (1.0 / centre / self.largest));
        let (mut x, mut rho) = (step, radius / centre);
        for _ in 1..self.steps {
            let (z, next) =
                (self.jacobi.apply(q, q.value(b - self.a.apply(q, x))), 1.0 / (2.0 * centre / radius - rho));
            // As scalars, the coefficients leave all steps one kernel.
            step = q.value(q.scalar(next * rho) * step + q.scalar(2.0 * next / radius) / self.largest * z);
            (x, rho) = (q.value(x + step), next);
        }
        x
    }
}

impl<T: Element> Loadable<T> for Chebyshev<T> {
    fn load(&mut self, machine: &mut Machine, a: &Csr<T, Device>) -> Result<Option<Vec<String>>> {
        let notes = self.jacobi.load(machine, a)?;
        machine.run(self.estimate).map(|_| notes)
    }

    fn entries(&self) -> usize {
        self.a.layout().shape().0
    }

    fn work(&self) -> usize {
        self.steps * (self.a.layout().slots() + 6 * self.entries())
    }
}
