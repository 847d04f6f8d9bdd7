//! The programs around every method: scaling, the loop, and the true residual.

mod solve;
mod verdict;

use reticulite_matrix::Operator;
use reticulite_queue::{Expr, Kind, Location, Program, Recorder, Scalar, Vector, dot, largest, norm, select};

use crate::{MAX_STEP_ITERATIONS, Method, Progress, System};
pub use solve::{Monitor, Outcome, Tolerances};

/// The most iterations between two visits of the host.
const LONGEST_SLICE: usize = 2048;

/// What a driver is recorded for.
pub struct Problem<'a> {
    /// The matrix.
    pub a: &'a dyn Operator,
    /// The preconditioner.
    pub m: &'a dyn Operator,
    /// The type of b and x.
    pub kind: Kind,
    /// The number of unknowns.
    pub rows: usize,
    /// About how many numbers an iteration reads. It sets how often the monitor is called.
    pub work: usize,
    /// The largest entry of each row, in `f64`, if the row-equilibrated residual is to be tested too.
    pub row_maxima: Option<Vector>,
}

/// A method recorded with the programs around it. It solves for [`b`](Self::b) from [`x`](Self::x).
#[derive(Clone, Copy, Debug)]
pub struct Driver {
    /// The right-hand side. A solve overwrites it.
    pub b: Vector,
    /// The initial guess, and then the solution.
    pub x: Vector,
    /// The loop over the method's steps.
    pub advance: Program,
    survey: Program,
    scale: Program,
    check: Program,
    start: Program,
    unscale: Program,
    progress: Progress,
    numbers: Numbers,
    /// The iterations between two visits of the host.
    slice: usize,
}

#[derive(Clone, Copy, Debug)]
struct Numbers {
    b_largest: Scalar,
    x_largest: Scalar,
    /// The power of two that b and x are multiplied by, so that squares stay in range.
    factor: Scalar,
    b_norm: Scalar,
    plain: Scalar,
    equilibrated: Scalar,
    /// Whether a check also replaces the method's residual.
    replace: Scalar,
    slice: Scalar,
    products: Scalar,
}

impl Driver {
    /// Records `method` and the programs around it.
    pub fn new(
        q: &Recorder,
        problem: Problem,
        method: impl for<'a> FnOnce(&'a Recorder, System<'a>) -> Method<'a>,
    ) -> Self {
        let Problem { a, m, kind, rows, work, row_maxima } = problem;
        let [b, x, correction, r] = [(); 4].map(|()| q.vector(kind, rows));
        let [
            b_largest,
            x_largest,
            factor,
            b_norm,
            plain,
            equilibrated,
            replace,
            unit,
            weighted_b,
            pause,
            products,
        ] = [(); 11].map(|()| q.variable(Kind::F64));
        // About 50 ms of iterations. The clock has no say, so that every run gives the same bits.
        let budget: u64 = if q.queue().location() == Location::Host { 200_000_000 } else { 10_000_000_000 };
        let slice = (budget / work.max(1) as u64).clamp(1, LONGEST_SLICE as u64) as usize;
        let progress = Progress::new(q, slice + MAX_STEP_ITERATIONS);
        let counted = |q: &Recorder, x| {
            q.assign(products, products + 1.0);
            a.apply(q, x)
        };
        let method = method(q, System { a: &counted, m, x: correction, r, progress });
        let weighted = |v: Vector| row_maxima.map(|maxima| select(maxima, v / maxima, 0.0));
        let weighted_norm = |v: Vector| weighted(v).map_or(Expr::from(0.0), |v| norm(q.value(v / unit)));
        let survey = q.program(|| {
            q.assign(b_largest, largest(b));
            q.assign(x_largest, largest(x));
        });
        let scale = q.program(|| {
            q.set(b, factor * b);
            q.set(x, select(x_largest, factor * x, 0.0));
            q.set(correction, 0.0);
            q.assign(b_norm, dot(b, b).sqrt());
            q.assign(unit, weighted(b).map_or(Expr::from(0.0), largest));
            q.assign(weighted_b, weighted_norm(b));
            q.assign(progress.iterations, 0.0);
            q.assign(products, 0.0);
            q.assign(progress.estimate, 0.0);
        });
        let check = q.program(|| {
            // The caller's x is this one unscaled, so judge what survives the way there and back.
            let candidate = || (x + correction) * (1.0 / factor) * factor;
            let sane = largest(candidate()).is_finite().and(progress.estimate.below(progress.ceiling));
            q.when(sane, || q.set(x, candidate()));
            q.set(correction, 0.0);
            let residual =
                q.value(b - a.apply(q, if kind.is_double() { x } else { q.value(x.cast(kind.wide())) }));
            q.when(replace, || q.set(r, residual));
            q.assign(plain, norm(residual));
            q.assign(equilibrated, select(unit, weighted_norm(residual) / weighted_b, 0.0));
        });
        let start = q.program(|| {
            q.assign(progress.estimate, plain);
            (method.start)();
        });
        let advance = q.program(|| {
            q.assign(progress.first, progress.iterations);
            let in_slice = (progress.iterations - progress.first).below(pause);
            q.repeat(usize::MAX, progress.unfinished().and(in_slice), |_| (method.step)());
        });
        let unscale = q.program(|| q.set(x, x * (1.0 / factor)));
        let numbers = Numbers {
            b_largest,
            x_largest,
            factor,
            b_norm,
            plain,
            equilibrated,
            replace,
            slice: pause,
            products,
        };
        Self { b, x, advance, survey, scale, check, start, unscale, progress, numbers, slice }
    }
}
