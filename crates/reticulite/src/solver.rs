//! The solver that users hold.

use std::ops::ControlFlow;

use crate::automatic::Automatic;
use crate::built_in::Given;
use crate::distributed::{check_options, expect_same, read_own};
use crate::job::{Job, column, is_final};
use crate::krylov::Monitor;
use crate::ladder::ladder;
use crate::matrix::Device;
use crate::matrix::twin::among_workers;
use crate::queue::{self, View, ViewMut, ensure};
use crate::setup::{Change, Setup, Source};
use crate::{
    Csr, Distributed, Element, Error, Form, NullspaceChoice, Operator, Options, Part, PrecondChoice, Queue,
    Ranks, Report, Request, Result, Times, together,
};

/// A matrix set up for solving, again and again. It is `Send`, and does not borrow the matrix.
///
/// ```
/// use reticulite::{Options, Queue, Solver, gallery};
///
/// let a = gallery::laplacian::<f64>(1, 3)?;
/// let mut solver = Solver::new(&Queue::cpu(), &a, &Options::default())?;
/// let mut x = [0.0; 3];
/// std::thread::scope(|scope| scope.spawn(|| solver.solve(&[1.0, 0.0, 1.0], &mut x)).join().unwrap())?;
/// assert!(x.iter().all(|x| (x - 1.0).abs() < 1e-8));
/// # Ok::<(), reticulite::Error>(())
/// ```
pub struct Solver<T: Element> {
    queue: Queue,
    options: Options,
    rows: usize,
    engine: Engine<T>,
    /// The matrix with its latest values.
    a: Option<Csr<T, Device>>,
    /// What stands for it, if a new approximation may have to be recorded with that.
    operator: Option<Box<dyn Operator + Send>>,
    approximation: Option<Csr<T, Device>>,
    /// Whether the caller gave the preconditioner, or its factors.
    is_given: bool,
    /// For Aᵀ and Aᴴ, once asked for.
    transposes: [Option<Box<Transpose<T>>>; 2],
    /// Of the last set-up or update.
    times: Times,
}

enum Engine<T: Element> {
    Named(Box<Setup<T>>),
    Automatic(Box<Automatic<T>>),
}

impl<T: Element> Engine<T> {
    fn solve(&mut self, mut job: Job<T>, options: &Options, monitor: Monitor) -> queue::Result<Report> {
        match self {
            Self::Named(setup) => job.attempt(setup, None, f64::INFINITY, monitor),
            Self::Automatic(automatic) => automatic.solve(job, options, monitor),
        }
    }

    fn together(&mut self, job: &mut Job<T>, monitor: Monitor) -> queue::Result<Vec<Option<Report>>> {
        match self {
            Self::Named(setup) => {
                let is_mixed = setup.is_mixed();
                job.together(setup, None, |outcome| !is_mixed || is_final(outcome), monitor)
            }
            Self::Automatic(automatic) => automatic.together(job, monitor),
        }
    }
}

struct Transpose<T: Element> {
    solver: Solver<T>,
    /// The updates that it has yet to follow.
    missed: Vec<Part>,
}

/// Makes the matrix with new values from the one with the old.
type Renew<'a, T> = &'a dyn Fn(&Queue, &Csr<T, Device>) -> queue::Result<Csr<T, Device>>;

/// On one of the queue's threads, if MPI allows.
fn set_up_on<T: Element, R: Send>(queue: &Queue, a: &Csr<T, Device>, work: impl FnOnce() -> R + Send) -> R {
    if a.ranks().takes_any_thread() { among_workers(queue, a.rows(), work) } else { work() }
}

fn refusal(cause: &str) -> Error {
    queue::Error::Invalid(cause.into()).into()
}

impl<T: Element> Solver<T> {
    /// Sets up on the queue's device. The matrix is copied there if it lives elsewhere.
    pub fn new<L>(queue: &Queue, a: &Csr<T, L>, options: &Options) -> Result<Self> {
        let given =
            if a.distribution().is_some() { Given::Nothing } else { Given::from_files(queue, options)? };
        Self::for_matrix(queue, a, given, options)
    }

    /// As [`new`](Self::new), for a matrix that is spread over ranks. This and every later call are collective, and
    /// take this rank's part of each vector and of the values. An error on one rank comes back on all.
    pub fn distributed(queue: &Queue, a: &Distributed<T>, options: &Options) -> Result<Self> {
        Self::new(queue, a.rows(), options)
    }

    /// As [`new`](Self::new), with the caller's preconditioner, which approximates the matrix's inverse.
    /// The method `auto` is then flexible GMRES.
    pub fn with_preconditioner<L>(
        queue: &Queue,
        a: &Csr<T, L>,
        m: &dyn Operator,
        options: &Options,
    ) -> Result<Self> {
        Self::for_matrix(queue, a, Given::Operator(m), options)
    }

    /// As [`new`](Self::new), preconditioned by the caller's triangular factors, with A ≈ `lower`·`upper`.
    /// A factor whose diagonal is all zero or absent has a unit diagonal. The method `auto` is then GMRES.
    pub fn with_factors<L, M>(
        queue: &Queue,
        a: &Csr<T, L>,
        lower: &Csr<T, M>,
        upper: &Csr<T, M>,
        options: &Options,
    ) -> Result<Self> {
        Self::for_matrix(
            queue,
            a,
            Given::Factors([lower.to_device(queue)?, upper.to_device(queue)?].into()),
            options,
        )
    }

    /// As [`new`](Self::new), building the options' preconditioner from an approximation of the matrix, whose
    /// pattern may differ. The preconditioner `auto` is then the first iterative one that the automatic choice
    /// would try on the approximation.
    pub fn with_approximation<L, M>(
        queue: &Queue,
        a: &Csr<T, L>,
        approximation: &Csr<T, M>,
        options: &Options,
    ) -> Result<Self> {
        Self::for_matrix(queue, a, Given::Approximation(approximation.to_device(queue)?), options)
    }

    /// Sets up for an operator on `rows` unknowns. The method `auto` is then flexible GMRES, and as the
    /// rows' sizes are unknown, the criterion is `plain`.
    pub fn with_operator(
        queue: &Queue,
        rows: usize,
        a: &dyn Operator,
        m: Option<&dyn Operator>,
        options: &Options,
    ) -> Result<Self> {
        Self::set_up(
            queue,
            Source::Operator(a, rows),
            m.map_or(Given::Nothing, Given::Operator),
            options,
            Times::default(),
        )
    }

    /// As [`with_approximation`](Self::with_approximation), for an operator. The method `auto` is then GMRES.
    pub fn with_approximated_operator<L>(
        queue: &Queue,
        a: Box<dyn Operator + Send>,
        approximation: &Csr<T, L>,
        options: &Options,
    ) -> Result<Self> {
        let (source, m) = (
            Source::Operator(&*a, approximation.rows()),
            Given::Approximation(approximation.to_device(queue)?),
        );
        let solver = Self::set_up(queue, source, m, options, Times::default())?;
        Ok(Self { operator: Some(a), ..solver })
    }

    fn for_matrix<L>(queue: &Queue, a: &Csr<T, L>, m: Given<T>, options: &Options) -> Result<Self> {
        let (ranks, mut times) = (a.ranks(), Times::default());
        together(&ranks, || {
            let a = times.measure(queue, |times| &mut times.transfer, || a.to_device(queue))?;
            check_options::<T>(&ranks, queue, options)?;
            ensure!(
                ranks.is_alone() || matches!(m, Given::Nothing | Given::Operator(_)),
                "a distributed matrix takes no factors and no approximation"
            );
            Self::set_up(queue, Source::Matrix(&a), m, options, times)
        })
    }

    /// The ranks that share its matrix.
    pub fn ranks(&self) -> Ranks {
        self.a.as_ref().map(Csr::ranks).unwrap_or_default()
    }

    fn set_up(
        queue: &Queue,
        source: Source<T>,
        m: Given<T>,
        options: &Options,
        mut times: Times,
    ) -> Result<Self> {
        options.validate()?;
        let shape = (source.rows(), source.matrix().map_or(source.rows(), Csr::own_cols));
        ensure!(
            shape.0 == shape.1 || matches!(m, Given::Nothing),
            "only a square matrix takes a preconditioner of yours"
        );
        let options = &crate::adjoint::for_shape(shape, options)?;
        let (rows, is_given, approximation) = (source.rows(), m.is_callers(), m.approximation().cloned());
        let nullspace = match &options.nullspace {
            NullspaceChoice::File(path) => {
                NullspaceChoice::Vectors(read_own(path, &source.owners(), 1)?.into())
            }
            // New values could change the answer, and a preconditioner of the caller's cannot be recorded again.
            NullspaceChoice::Auto if is_given => NullspaceChoice::None,
            other => other.clone(),
        };
        let mut options = Options { nullspace, ..crate::amg::with_files_read(&source.owners(), options)? };
        if let Some(p) = &approximation {
            let shape = (p.rows(), p.cols());
            ensure!(
                shape == (rows, rows),
                "the approximation is {} × {}, not {rows} × {rows}",
                shape.0,
                shape.1
            );
            if options.chosen() == PrecondChoice::Auto {
                let rungs = ladder(queue, p, p.character(queue)?, &options)?;
                options.precond = rungs.iter().find(|rung| !rung.factorises()).map(|rung| rung.precond);
            }
        }
        let engine = times.measure(
            queue,
            |times| &mut times.setup,
            || match source {
                Source::Matrix(a) if !is_given => set_up_on(queue, a, || {
                    let m = approximation.clone().map_or(Given::Nothing, Given::Approximation);
                    Ok(match options.chosen() {
                        PrecondChoice::Auto => Engine::Automatic(Automatic::new(queue, a, &options)?.into()),
                        _ => Engine::Named(Setup::new(queue, Source::Matrix(a), m, &options)?.into()),
                    })
                }),
                _ => Ok(Engine::Named(Setup::new(queue, source, m, &options)?.into())),
            },
        )?;
        Ok(Self {
            queue: queue.clone(),
            options,
            rows,
            engine,
            a: source.matrix().cloned(),
            operator: None,
            approximation,
            is_given,
            transposes: [None, None],
            times,
        })
    }

    /// Replaces the matrix's values, and refreshes a preconditioner that was built from it. They come in the order
    /// in which they were first supplied, duplicates and stored zeros included, from the host or from a device.
    pub fn update_values<'a>(&mut self, values: impl Into<View<'a, T>>) -> Result<()> {
        self.update(Part::Both, values)
    }

    /// As [`update_values`](Self::update_values), for a part of the solver.
    pub fn update<'a>(&mut self, part: Part, values: impl Into<View<'a, T>>) -> Result<()> {
        let values = values.into();
        together(&self.ranks(), || self.replace(part, &|queue, old| old.pattern().with_values(queue, values)))
    }

    /// As [`update`](Self::update), with the values of a matrix whose entries lie within the first one's pattern.
    pub fn update_from<L>(&mut self, part: Part, a: &Csr<T, L>) -> Result<()> {
        ensure!(
            self.ranks().is_alone(),
            "a distributed matrix takes new values only in the order first supplied"
        );
        self.replace(part, &|queue, old| a.to_device(queue)?.in_pattern_of(queue, old))
    }

    fn replace(&mut self, part: Part, renew: Renew<T>) -> Result<()> {
        let Self { queue, options, rows, engine, a, operator, approximation, .. } = self;
        let old = match part {
            Part::Preconditioner => approximation
                .as_ref()
                .ok_or_else(|| refusal("the solver was given no approximation to update")),
            _ => a.as_ref().ok_or_else(|| refusal("a solver made from an operator has no values to update")),
        }?;
        let mut times = Times::default();
        let new = times.measure(queue, |times| &mut times.transfer, || renew(queue, old))?;
        // No rank changes unless all have their values.
        expect_same(&new.ranks(), "the part to update", || format!("{part:?}"))?;
        if new.distribution().is_some() {
            self.transposes = [None, None];
        }
        let (matrix, change) = match part {
            Part::Preconditioner => (a.as_ref(), Change::Preconditioner(&new)),
            Part::Both if approximation.is_none() => (Some(&new), Change::Both),
            _ => (Some(&new), Change::Matrix { old }),
        };
        let update = || match (matrix, operator.as_deref(), engine) {
            (Some(a), _, engine) => set_up_on(queue, a, || match engine {
                Engine::Named(setup) => setup.update(queue, Source::Matrix(a), change, options),
                Engine::Automatic(automatic) => automatic.update(queue, a, change, options),
            }),
            (None, Some(a), Engine::Named(setup)) => {
                setup.update(queue, Source::Operator(a, *rows), change, options)
            }
            _ => unreachable!("an approximation comes with a matrix or an operator, and a named method"),
        };
        times.measure(queue, |times| &mut times.setup, update)?;
        *(if part == Part::Preconditioner { approximation } else { a }) = Some(new);
        for transpose in self.transposes.iter_mut().flatten() {
            transpose.missed.retain(|&missed| missed != part);
            transpose.missed.push(part);
        }
        self.times = times;
        Ok(())
    }

    /// Solves Ax = b, starting from `x`. Both may be on the host or on a device.
    ///
    /// Success means that the true residual meets the tolerance. Otherwise the error is
    /// [`Error::NotConverged`], and `x` is the last finite iterate, or the automatic choice's best.
    pub fn solve<'a>(&mut self, b: impl Into<View<'a, T>>, x: impl Into<ViewMut<'a, T>>) -> Result<Report> {
        self.solve_with(b, x, Request::default())
    }

    /// As [`solve`](Self::solve). Several times a second, `monitor` gets the iterations so far and the
    /// method's own relative residual, and may stop the solve.
    pub fn solve_monitored<'a>(
        &mut self,
        b: impl Into<View<'a, T>>,
        x: impl Into<ViewMut<'a, T>>,
        mut monitor: impl FnMut(usize, f64) -> ControlFlow<()>,
    ) -> Result<Report> {
        self.solve_with(b, x, Request { monitor: Some(&mut monitor), ..Request::default() })
    }

    /// As [`solve`](Self::solve), with settings for this solve alone.
    pub fn solve_with<'a>(
        &mut self,
        b: impl Into<View<'a, T>>,
        x: impl Into<ViewMut<'a, T>>,
        request: Request<T>,
    ) -> Result<Report> {
        self.solve_columns(1, b, x, request)?.remove(0)
    }

    /// Solves for `count` columns of `b` and `x`, which follow one another, as many at once as the options' `systems`.
    /// Each column stops by itself, and has the outcome that [`solve`](Self::solve) describes. A report's times
    /// include those of the columns before it and beside it.
    ///
    /// ```
    /// use reticulite::{Queue, Request, Solver, gallery};
    ///
    /// let options = "--solver cg --systems 2".parse()?;
    /// let mut solver = Solver::new(&Queue::cpu(), &gallery::laplacian(1, 3)?, &options)?;
    /// let (b, mut x) = ([1.0, 0.0, 1.0, 0.0, 0.0, 0.0], [0.0; 6]);
    /// let reports = solver.solve_columns(2, &b, &mut x, Request::default())?;
    /// assert_eq!(reports.into_iter().flatten().map(|it| it.iterations).collect::<Vec<_>>(), [2, 0]);
    /// # Ok::<(), reticulite::Error>(())
    /// ```
    pub fn solve_columns<'a>(
        &mut self,
        count: usize,
        b: impl Into<View<'a, T>>,
        x: impl Into<ViewMut<'a, T>>,
        request: Request<T>,
    ) -> Result<Vec<Result<Report>>> {
        let ranks = &self.ranks();
        together(ranks, || self.solve_among(ranks, count, (b.into(), x.into()), request))
    }

    fn solve_among(
        &mut self,
        ranks: &Ranks,
        count: usize,
        (b, mut x): (View<T>, ViewMut<T>),
        request: Request<T>,
    ) -> Result<Vec<Result<Report>>> {
        let tolerances = request.tolerances(self.options.tolerances(T::KIND))?;
        let asked = (count, tolerances, request.form, request.observer.is_some());
        expect_same(ranks, "what they ask of a solve", || format!("{asked:?}"))?;
        let solver = self.in_form(request.form)?;
        let (rows, cols) = solver.expect_columns(count, b.len(), x.len())?;
        let (Self { queue, options, engine, times, .. }, mut observer) = (solver, request.observer);
        let (mut own, mut times, mut reports) = (request.monitor, *times, Vec::new());
        // One rank stops all. If another has failed, the next program returns its error.
        let monitor: Monitor = &mut |iterations, residual| {
            let stops = own.as_mut().is_some_and(|monitor| monitor(iterations, residual).is_break());
            if ranks.any(stops).unwrap_or(true) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let at_once = if observer.is_some() { 1 } else { options.systems.unwrap_or(1) };
        while reports.len() < count {
            let (first, systems, mut together) =
                (reports.len(), at_once.min(count - reports.len()), vec![None]);
            if systems > 1 {
                let part = |len| first * len..(first + systems) * len;
                let (b, x) = (b.slice(part(rows))?, x.reborrow().slice(part(cols))?);
                let mut job = Job { queue, b, x, systems, tolerances, times, observer: None };
                together = engine.together(&mut job, monitor)?;
                times = job.times;
            }
            // What failed there takes the way of a single solve, to double precision or to a stronger method.
            for (index, report) in (first..).zip(together) {
                let (b, x) = (b.slice(column(index, rows))?, x.reborrow().slice(column(index, cols))?);
                let observer = observer.as_mut().map(|observer| &mut **observer as _);
                let job = Job { queue, b, x, systems: 1, tolerances, times, observer };
                let report = report
                    .map_or_else(|| engine.solve(job, options, monitor), |it| Ok(Report { times, ..it }))?;
                times = report.times;
                reports.push(report.checked());
            }
        }
        Ok(reports)
    }

    /// Returns the matrix's shape, if b and x have so many columns.
    fn expect_columns(&self, count: usize, b: usize, x: usize) -> Result<(usize, usize)> {
        let (rows, cols) = (self.rows, self.a.as_ref().map_or(self.rows, Csr::own_cols));
        let systems = if count == 1 { String::new() } else { format!(", and there are {count} systems") };
        for (name, len, wanted) in [("b", b, rows), ("x", x, cols)] {
            let side = if wanted == rows { "rows" } else { "columns" };
            ensure!(
                Some(len) == wanted.checked_mul(count),
                "{name} has {len} elements, but the matrix has {wanted} {side}{systems}"
            );
        }
        Ok((rows, cols))
    }

    /// The solver of a form of the matrix, with the latest values.
    fn in_form(&mut self, form: Form) -> Result<&mut Self> {
        if form == Form::Plain {
            return Ok(self);
        }
        let (queue, conjugate) = (&self.queue, form == Form::Adjoint && T::KIND.is_complex());
        let a = self.a.as_ref().filter(|_| !self.is_given).ok_or_else(|| {
            refusal("a transposed solve needs a matrix and a preconditioner of the library's, whose transposes are known")
        })?;
        let turned = |a: &Csr<T, Device>| if conjugate { a.adjoint(queue) } else { a.transpose(queue) };
        let slot = &mut self.transposes[usize::from(conjugate)];
        // After a failure the slot stays empty, and the next call starts afresh.
        let mut transpose = match slot.take() {
            Some(transpose) => transpose,
            None => {
                let m = self.approximation.as_ref().map(turned).transpose()?;
                let m = m.map_or(Given::Nothing, Given::Approximation);
                Transpose {
                    solver: Self::for_matrix(queue, &turned(a)?, m, &self.options)?,
                    missed: Vec::new(),
                }
                .into()
            }
        };
        for part in std::mem::take(&mut transpose.missed) {
            let latest = self.approximation.as_ref().filter(|_| part == Part::Preconditioner).unwrap_or(a);
            transpose.solver.update_from(part, &turned(latest)?)?;
        }
        Ok(&mut slot.insert(transpose).solver)
    }

    /// The times of the last set-up or update, which each report includes.
    pub fn setup_times(&self) -> Times {
        self.times
    }

    /// The fused stages of the solver's loop, as text.
    pub fn plan(&self) -> Result<String> {
        let setup = match &self.engine {
            Engine::Named(setup) => Some(&**setup),
            Engine::Automatic(automatic) => automatic.setup.as_ref(),
        };
        Ok(setup.map_or(Ok(String::new()), |setup| setup.machine.describe(setup.driver.advance))?)
    }
}
