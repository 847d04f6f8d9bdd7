//! For methods that also multiply by Aᴴ: that matrix, its preconditioner, and least-squares problems.

use crate::built_in::Given;
use crate::krylov::{Adjoint, LeastSquares};
use crate::matrix::{Device, Loadable};
use crate::operators::{Facts, Operators};
use crate::queue::{Machine, Recorder, Result, ensure};
use crate::relaxation::{Divisor, Jacobi};
use crate::{Criterion, Csr, Element, Mixed, NullspaceChoice, Options, PrecondChoice, Scaling, SolverChoice};

/// The options for a matrix of this shape, which for one that is not square are those of a least-squares problem.
pub(crate) fn for_shape((rows, cols): (usize, usize), options: &Options) -> Result<Options> {
    if rows == cols {
        return Ok(options.clone());
    }
    let solver = if options.solver == SolverChoice::Auto { SolverChoice::Lsmr } else { options.solver };
    let shape = format!("the matrix is {rows} × {cols}");
    ensure!(solver.is_least_squares(), "{shape}, but {} needs a square one: try lsmr or lsqr", solver.name());
    let precond = match options.chosen() {
        // Scaling the columns would change which of many solutions is the least.
        PrecondChoice::Auto if rows > cols => PrecondChoice::Jacobi,
        PrecondChoice::Auto => PrecondChoice::None,
        named => named,
    };
    ensure!(
        matches!(precond, PrecondChoice::Jacobi | PrecondChoice::None) && options.mscale == Scaling::Noscale,
        "{shape}, and only a square one takes more than --precond jacobi, which scales the columns"
    );
    ensure!(
        matches!(options.nullspace, NullspaceChoice::Auto | NullspaceChoice::None),
        "{shape}, and only a square one takes a null space"
    );
    let (nullspace, criterion) = (NullspaceChoice::None, Criterion::Plain);
    Ok(Options { solver, precond: Some(precond), nullspace, criterion, mixed: Mixed::Off, ..options.clone() })
}

/// Mᴴ is the same kind of preconditioner, made from the adjoint.
pub(crate) struct Adjoints<T> {
    a: Csr<T, Device>,
    approximation: Option<Csr<T, Device>>,
    operators: Operators<T>,
    /// If the matrix is not square: the division by its columns' norms, and whether that is the preconditioner.
    scaling: Option<(Jacobi, bool)>,
}

impl<T: Element> Adjoints<T> {
    /// `square` are the options with no preconditioner if the matrix is not square.
    pub fn new(
        q: &Recorder,
        (a, approximation): (&Csr<T, Device>, Option<&Csr<T, Device>>),
        square: &Options,
        is_scaled: bool,
    ) -> Result<Self> {
        let (a, approximation) =
            (a.adjoint(q.queue())?, approximation.map(|p| p.adjoint(q.queue())).transpose()?);
        let given = approximation.clone().map_or(Given::Nothing, Given::Approximation);
        let operators = Operators::new(q, Some(&a), given, square.solver, square)?.0;
        let scaling = (a.rows() != a.own_cols())
            .then(|| (Jacobi::new(q, T::KIND, a.rows(), Divisor::RowNorms), is_scaled));
        Ok(Self { a, approximation, operators, scaling })
    }

    pub fn operators(&self) -> (Adjoint<'_>, Option<LeastSquares<'_>>) {
        let a = self.operators.stored.as_ref().expect("a matrix has been stored");
        let cols = self.a.rows();
        let least_squares =
            self.scaling.as_ref().map(|&(ref scaling, is_scaled)| LeastSquares { cols, scaling, is_scaled });
        let scaling = least_squares.filter(|problem| problem.is_scaled).map(|problem| problem.scaling);
        (Adjoint { a, m: scaling.unwrap_or(self.operators.preconditioner()) }, least_squares)
    }

    pub fn load(mut self, machine: &mut Machine, facts: &mut Facts) -> Result<()> {
        let basis = self.approximation.as_ref().unwrap_or(&self.a);
        self.operators.load(machine, [Some(&self.a), Some(basis)], &mut Facts::default())?;
        if let Some((scaling, is_scaled)) = &mut self.scaling {
            scaling.load(machine, &self.a)?;
            facts.preconditioner = is_scaled.then_some("jacobi");
        }
        if !matches!(facts.preconditioner, None | Some("none" | "jacobi" | "ssor" | "ilu" | "ic" | "direct"))
        {
            let note = "made from the adjoint, this preconditioner may not be its own adjoint, which slows the method";
            facts.notes.push(note.into());
        }
        Ok(())
    }
}
