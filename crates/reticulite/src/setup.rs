//! From options to a machine: chooses the method and the preconditioner, and records them.

use crate::krylov::{self, Driver, Problem};
use crate::matrix::{Device, Identity, Pattern, Stored};
use crate::queue::{Kind, Machine, Recorder, Result, Vector, ensure};
use crate::relaxation::{Divisor, Jacobi};
use crate::{
    Criterion, Csr, DeviceChoice, Element, Operator, Options, PrecondChoice, Queue, Scaling, SolverChoice,
};

/// The A of Ax = b.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a, T> {
    Matrix(&'a Csr<T, Device>),
    Operator(&'a dyn Operator, usize),
}

/// A recorded solver, with what it takes to give it new values.
pub(crate) struct Setup<T> {
    pub machine: Machine,
    pub driver: Driver,
    pub method: SolverChoice,
    pub preconditioner: &'static str,
    pub fill: f64,
    pub notes: Vec<String>,
    pub matrix: Option<(Pattern, Stored<T>)>,
    /// Whether the method was picked from the values, so that new ones may call for another.
    picked: bool,
    jacobi: Option<Jacobi>,
    row_maxima: Option<Vector>,
}

fn method_for<T: Element>(queue: &Queue, a: &Csr<T, Device>) -> Result<SolverChoice> {
    Ok(if a.is_hermitian_with_positive_diagonal(queue)? { SolverChoice::Cg } else { SolverChoice::Gmres })
}

impl<T: Element> Setup<T> {
    pub fn new(
        queue: &Queue,
        source: Source<T>,
        custom: Option<&dyn Operator>,
        options: &Options,
    ) -> Result<Self> {
        let (csr, rows) = match source {
            Source::Matrix(a) => (Some(a), a.rows()),
            Source::Operator(_, rows) => (None, rows),
        };
        let cols = csr.map_or(rows, Csr::cols);
        ensure!(rows == cols, "the matrix is {rows} × {cols}, but these solvers need a square one");
        check_agreement(queue, T::KIND, options)?;
        let automatic = options.solver == SolverChoice::Auto;
        let picked = csr.filter(|_| automatic && custom.is_none());
        // Nothing is known about a user's operator, and only flexible GMRES needs to know nothing.
        let method = picked
            .map_or(Ok(if automatic { SolverChoice::Fgmres } else { options.solver }), |a| {
                method_for(queue, a)
            })?;
        let wants_jacobi = match options.precond.unwrap_or(if automatic {
            PrecondChoice::Auto
        } else {
            PrecondChoice::None
        }) {
            PrecondChoice::Auto => csr.is_some() && custom.is_none(),
            choice => choice == PrecondChoice::Jacobi,
        };
        ensure!(!wants_jacobi || csr.is_some(), "Jacobi needs a matrix's diagonal, which an operator lacks");
        ensure!(
            !wants_jacobi || custom.is_none(),
            "the options name Jacobi, and a preconditioner is given too"
        );

        let scales = options.mscale != Scaling::Noscale;
        ensure!(
            !scales || (csr.is_some() && custom.is_none()),
            "--mscale cannot scale an operator or a preconditioner of the caller's"
        );
        // A method on DAD with the preconditioner M is the method on A with DMD, and for Jacobi that is Jacobi.
        let divisor = match options.mscale {
            _ if wants_jacobi => Some(Divisor::Diagonal),
            Scaling::Noscale => None,
            Scaling::Unitdiag => Some(Divisor::AbsoluteDiagonal),
            Scaling::Unitrow => Some(Divisor::RowNorms),
        };

        let q = Recorder::new(queue);
        let mut stored = None;
        let a: &dyn Operator = match source {
            Source::Matrix(a) => stored.insert(Stored::new(&q, a, options.storage())?),
            Source::Operator(a, _) => a,
        };
        let jacobi = divisor.map(|divisor| Jacobi::new(&q, T::KIND, rows, divisor));
        let (m, preconditioner): (&dyn Operator, _) = match (custom, &jacobi) {
            (Some(custom), _) => (custom, "custom"),
            (None, Some(jacobi)) => (jacobi, if wants_jacobi { "jacobi" } else { "none" }),
            (None, None) => (&Identity, "none"),
        };
        let row_maxima =
            (csr.is_some() && options.criterion == Criterion::Safe).then(|| q.vector(Kind::F64, rows));
        let entries = csr.map_or(0, Csr::entries);
        let problem = Problem { a, m, kind: T::KIND, rows, work: entries + 12 * rows, row_maxima };
        let restart = options.restart.min(options.maxiter);
        let driver = Driver::new(&q, problem, |q, system| match method {
            SolverChoice::Cg => krylov::cg(q, system),
            SolverChoice::Bicgstab => krylov::bicgstab(q, system),
            SolverChoice::Gmres => krylov::gmres(q, system, restart),
            SolverChoice::Fgmres | SolverChoice::Auto => krylov::fgmres(q, system, restart),
        });
        let machine = if options.basic { q.finish_unfused() } else { q.finish() }?;
        if log::log_enabled!(log::Level::Trace) {
            log::trace!("the plan of the loop:\n{}", machine.describe(driver.advance)?);
        }
        let fill = if wants_jacobi { rows as f64 / entries.max(1) as f64 } else { 0.0 };
        let matrix = csr.map(Csr::pattern).zip(stored);
        let (notes, picked) = (Vec::new(), picked.is_some());
        let mut setup =
            Self { machine, driver, method, preconditioner, fill, notes, matrix, picked, jacobi, row_maxima };
        csr.map_or(Ok(()), |a| setup.load(queue, a)).map(|()| setup)
    }

    /// Takes new values for the same pattern.
    pub fn update(&mut self, queue: &Queue, a: &Csr<T, Device>, options: &Options) -> Result<()> {
        if self.picked && method_for(queue, a)? != self.method {
            *self = Self::new(queue, Source::Matrix(a), None, options)?;
            return Ok(());
        }
        self.load(queue, a)
    }

    fn load(&mut self, queue: &Queue, a: &Csr<T, Device>) -> Result<()> {
        if let Some((_, stored)) = &self.matrix {
            stored.load(self.machine.memory(), a)?;
        }
        if let Some(maxima) = self.row_maxima {
            a.row_maxima(queue, self.machine.memory().view_mut(maxima)?)?;
        }
        self.notes.clear();
        let repaired = self.jacobi.map_or(Ok(0), |jacobi| jacobi.load(&mut self.machine, a))?;
        if repaired > 0 {
            self.notes.push(format!(
                "the diagonal is zero or absent in {repaired} of {} rows, which are divided by 1 instead",
                a.rows()
            ));
        }
        Ok(())
    }
}

/// The queue and the element type are arguments, so options that name others are a mistake.
fn check_agreement(queue: &Queue, kind: Kind, options: &Options) -> Result<()> {
    if let DeviceChoice::At(named) = options.device {
        ensure!(
            named == queue.location(),
            "the options name {named}, but the queue runs on {}",
            queue.location()
        );
    }
    let named = options.precision.map_or(kind, Kind::from);
    ensure!(named == kind, "the options name {}, but the matrix holds {}", named.name(), kind.name());
    Ok(())
}
