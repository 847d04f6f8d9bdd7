//! A solver of any element type.

use reticulite::krylov::Monitor;
use reticulite::matrix::Form;
use reticulite::queue::{self, Kind, View, ensure, with_kind};
use reticulite::{Element, Options, Part, Queue, Ranks, Report, Result};

use crate::exclusive::Exclusive;
use crate::{Array, Matrix, Stream};

/// The matrices that a solver can take besides the system's.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    /// A preconditioner of the caller's, which approximates the inverse.
    pub inverse: Option<&'a Matrix>,
    /// The matrix to build the options' preconditioner from, in place of the system's.
    pub approximation: Option<&'a Matrix>,
}

/// Gets each iterate.
pub type Observer<'a> = &'a mut dyn FnMut(&Array) -> queue::Result<()>;

/// A [`reticulite::Request`] for any element type.
#[expect(missing_docs)]
pub struct Request<'a> {
    /// How many systems b and x hold.
    pub columns: usize,
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
    pub maxiter: Option<usize>,
    pub form: Form,
    pub monitor: Monitor<'a>,
    pub observer: Option<Observer<'a>>,
    /// Whether to start from zero, whatever x holds.
    pub from_zero: bool,
}

/// Calls from several threads take turns.
pub struct Solver {
    queue: Queue,
    kind: Kind,
    /// Those that share its matrix.
    pub ranks: Ranks,
    engine: Exclusive,
}

fn set_up<T: Element>(
    queue: &Queue,
    a: &Matrix,
    extras: Extras,
    options: &Options,
) -> Result<reticulite::Solver<T>> {
    let rows = a.shape.0;
    let m = extras.inverse.map(|m| m.operator::<T>("the preconditioner", queue, rows)).transpose()?;
    let p = extras.approximation.map(|p| p.csr::<T>("the approximation")).transpose()?;
    ensure!(m.is_none() || p.is_none(), "a preconditioner is given, and also a matrix to build one from");
    let m = m.as_deref().map(|m| m as _);
    match (a.as_csr::<T>(), m, p) {
        (Some(a), _, Some(p)) => reticulite::Solver::with_approximation(queue, a, p, options),
        (Some(a), None, _) => reticulite::Solver::new(queue, a, options),
        (Some(a), Some(m), _) => reticulite::Solver::with_preconditioner(queue, a, m, options),
        (None, _, Some(p)) => reticulite::Solver::with_approximated_operator(
            queue,
            a.operator::<T>("a", queue, p.rows())?,
            p,
            options,
        ),
        (None, m, _) => {
            reticulite::Solver::with_operator(queue, rows, &*a.operator::<T>("a", queue, rows)?, m, options)
        }
    }
}

impl Solver {
    /// Sets up where the options say, or else where the matrix suggests.
    pub fn new(a: &Matrix, extras: Extras, options: &Options) -> Result<Self> {
        let queue = a.queue_for(options)?;
        let engine = with_kind!(a.kind, T => Exclusive::new(set_up::<T>(&queue, a, extras, options)?));
        Ok(Self { queue, kind: a.kind, ranks: a.ranks(), engine })
    }

    /// As [`reticulite::Solver::solve_columns`].
    pub fn solve(
        &self,
        stream: Stream,
        b: &Array,
        x: &mut Array,
        request: Request,
    ) -> Result<Vec<Result<Report>>> {
        x.expect_apart(b)?;
        stream.run(
            &[&b.home, &x.home.clone(), &self.queue],
            || with_kind!(self.kind, T => self.solve_in::<T>(b, x, request)),
        )
    }

    fn solve_in<T: Element>(
        &self,
        b: &Array,
        x: &mut Array,
        request: Request,
    ) -> Result<Vec<Result<Report>>> {
        let Request { columns, rtol, atol, maxiter, form, monitor, observer, from_zero } = request;
        let (b, mut x) = (b.view()?, x.view_mut::<T>()?);
        if from_zero {
            x.clear()?;
        }
        let mut observer =
            observer.map(|observer| move |x: View<T>| observer(&Array::lent("x", &self.queue, x)));
        let observer = observer.as_mut().map(|observer| observer as _);
        let request =
            reticulite::Request { rtol, atol, maxiter, form, monitor: Some(&mut *monitor), observer };
        self.engine.with(|solver: &mut reticulite::Solver<T>| solver.solve_columns(columns, b, x, request))
    }

    /// As [`reticulite::Solver::update`].
    pub fn update(&self, stream: Stream, part: Part, values: &Array) -> Result<()> {
        stream.run(&[&values.home, &self.queue], || {
            with_kind!(self.kind, T => self.engine.with(|solver: &mut reticulite::Solver<T>| {
                solver.update(part, values.view()?)
            }))
        })
    }

    /// As [`reticulite::Solver::update_from`].
    pub fn update_from(&self, part: Part, a: &Matrix) -> Result<()> {
        with_kind!(self.kind, T => self.engine.with(|solver: &mut reticulite::Solver<T>| {
            solver.update_from(part, a.csr::<T>("the new matrix")?)
        }))
    }
}
