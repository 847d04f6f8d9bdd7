//! Smoothers that need no eigenvalue estimate: rows' 1-norms bound A (Baker, Falgout, Kolev and Yang, 2011), and the
//! polynomials are those of Lottes, "Optimal polynomial smoothers for multigrid V-cycles", 2023.

use reticulite_incomplete::{Factorisation, Incomplete, Ordering, Trisolver};
use reticulite_matrix::twin::{map_rows, words};
use reticulite_matrix::{Csr, Device, Loadable, Operator};
use reticulite_queue::{Element, Machine, Recorder, Result, Vector};
use reticulite_relaxation::Schwarz;

use crate::{Settings, Smoother, twin};

/// For one step alone. On a Laplacian it is Jacobi damped by 0.8.
const SINGLE_WEIGHT: f64 = 1.6;

pub(crate) struct Smoothing<T: Element> {
    divisor: Divisor<T>,
    /// For each step, how much it takes of the step before, and of the divided residual.
    weights: Vec<[f64; 2]>,
}

enum Divisor<T: Element> {
    Norms(Vector),
    Sweeps(Box<dyn Loadable<T>>),
}

impl<T: Element> Smoothing<T> {
    pub fn new(
        q: &Recorder,
        a: &Csr<T, Device>,
        Settings { smoother, steps, hermitian, .. }: Settings,
    ) -> Result<Self> {
        let weight = |step: f64| match smoother {
            Smoother::Chebyshev if steps == 1 => [0.0, SINGLE_WEIGHT],
            Smoother::Chebyshev => {
                [(2.0 * step - 1.0).max(0.0), 8.0 * step + 4.0].map(|weight| weight / (2.0 * step + 3.0))
            }
            _ => [0.0, 1.0],
        };
        let divisor = if smoother == Smoother::GaussSeidel {
            let (factorisation, ordering, trisolver) =
                (Factorisation::Ssor(1.0), Ordering::Auto, Trisolver::Syncfree);
            let settings = reticulite_incomplete::Settings { factorisation, hermitian, ordering, trisolver };
            Divisor::Sweeps(Schwarz::around(q.queue(), a, 0, |a| {
                Ok(Box::new(Incomplete::new(q, a, settings)?))
            })?)
        } else {
            Divisor::Norms(q.vector(T::KIND, a.rows()))
        };
        Ok(Self { divisor, weights: (0..steps.max(1)).map(|step| weight(step as f64)).collect() })
    }

    pub fn bytes(&self) -> usize {
        match &self.divisor {
            Divisor::Norms(inverse) => inverse.rows() * size_of::<T>(),
            Divisor::Sweeps(sweeps) => sweeps.entries() * (size_of::<T>() + size_of::<u32>()),
        }
    }

    pub fn load(&mut self, machine: &mut Machine, a: &Csr<T, Device>) -> Result<()> {
        let (queue, vector) = match &mut self.divisor {
            Divisor::Sweeps(sweeps) => return sweeps.load(machine, a).map(drop),
            Divisor::Norms(vector) => (machine.memory().queue().clone(), *vector),
        };
        let inverse = machine.memory().view_mut::<T>(vector)?;
        let words = words![a.layout(), a.stored_values(), inverse];
        let rust = || {
            let (rows, values) = (a.layout().host(), a.stored_values().host()?);
            map_rows(inverse.host_mut()?, a.rows(), |row| {
                let diagonal = rows
                    .find(row, row)
                    .map(|entry| values[entry])
                    .filter(|value| !value.is_zero())
                    .unwrap_or(T::one());
                let sum: f64 = values[rows.range(row)].iter().map(|value| value.modulus()).sum();
                let inverse =
                    T::from_parts(diagonal.modulus(), 0.0).over(diagonal) * T::from_parts(1.0 / sum, 0.0);
                if inverse.finite() { inverse } else { T::one() }
            })
        };
        // SAFETY: the hierarchy loads a matrix of the size that this was made for, on this device.
        unsafe { queue.twin(twin::<T>("inverse_norms", 8 * a.rows()), &words, rust) }
    }

    /// Improves `x`, or else zero, as a solution for `b`.
    pub fn apply(&self, q: &Recorder, a: &dyn Operator, b: Vector, mut x: Option<Vector>) -> Vector {
        let mut step = None;
        for &[momentum, weight] in &self.weights {
            let r = x.map_or(b, |x| q.value(b - a.apply(q, x)));
            let push = q.scalar(weight)
                * match &self.divisor {
                    Divisor::Norms(inverse) => *inverse * r,
                    Divisor::Sweeps(sweeps) => sweeps.apply(q, r).into(),
                };
            let next = q.value(
                step.filter(|_| momentum > 0.0).map_or(push.clone(), |step| q.scalar(momentum) * step + push),
            );
            (x, step) = (Some(x.map_or(next, |x| q.value(x + next))), Some(next));
        }
        x.unwrap_or(b)
    }
}
