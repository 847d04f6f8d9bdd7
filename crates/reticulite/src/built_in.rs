//! From options to a preconditioner.

use crate::direct::Direct;
use crate::incomplete::{self, Factorisation, Incomplete, Ordering, Trisolver, threshold};
use crate::krylov::{Tolerances, inner_solve};
use crate::matrix::{Device, Loadable, Stored};
use crate::methods::Sizes;
use crate::queue::{Machine, Recorder, Result, Vector, ensure};
use crate::relaxation::{BlockJacobi, Chebyshev, Divisor, Jacobi, LocalSweeps};
use crate::{
    Csr, Element, Location, Operator, Options, OrderingChoice, PrecondChoice, Queue, Scaling, SolverChoice,
    TrisolverChoice, distributed,
};

/// What the caller brings besides the options.
pub(crate) enum Given<'a, T> {
    Nothing,
    Operator(&'a dyn Operator),
    Factors(Box<[Csr<T, Device>; 2]>),
    /// The matrix to build the options' preconditioner from, in place of the system's.
    Approximation(Csr<T, Device>),
    /// The ordering that the automatic choice has found already.
    Analysis(Direct<T>),
}

impl<T: Element> Given<'_, T> {
    /// Whether it is a preconditioner that the library did not make, and cannot make again.
    pub fn is_callers(&self) -> bool {
        matches!(self, Self::Operator(_) | Self::Factors(_))
    }

    pub fn approximation(&self) -> Option<&Csr<T, Device>> {
        if let Self::Approximation(approximation) = self { Some(approximation) } else { None }
    }

    pub fn from_files(queue: &Queue, options: &Options) -> crate::Result<Self> {
        let Some(lower) = options.lower.as_ref().filter(|_| options.chosen() == PrecondChoice::Custom) else {
            return Ok(Self::Nothing);
        };
        let lower = crate::read::<T>(lower)?.to_device(queue)?;
        let upper = match &options.upper {
            Some(upper) => crate::read::<T>(upper)?.to_device(queue)?,
            None => lower.adjoint(queue)?,
        };
        Ok(Self::Factors([lower, upper].into()))
    }
}

/// A preconditioner of the library's, which is yet to be loaded.
pub(crate) struct BuiltIn<T> {
    pub operator: Box<dyn Loadable<T>>,
    pub name: &'static str,
    /// Where what runs is not what the options name.
    pub notes: Vec<String>,
    /// Whether it takes the matrix to be Hermitian, because its values were.
    pub found_hermitian: bool,
}

/// What a preconditioner is made for.
pub(crate) struct Target<'a, T> {
    pub a: &'a Csr<T, Device>,
    /// The matrix for products, which is loaded before the preconditioner is.
    pub stored: &'a dyn Fn() -> Result<Stored<T>>,
    /// The method, which may need a Hermitian, definite preconditioner.
    pub method: SolverChoice,
}

impl<T: Element> BuiltIn<T> {
    /// None if there is nothing to apply.
    pub fn new(q: &Recorder, target: Target<T>, given: Given<T>, options: &Options) -> Result<Option<Self>> {
        use PrecondChoice::{Auto, Custom};
        let (factors, analysis) = match given {
            Given::Operator(_) => return Ok(None),
            Given::Factors(factors) => (Some(factors), None),
            Given::Analysis(analysis) => (None, Some(analysis)),
            Given::Nothing | Given::Approximation(_) => (None, None),
        };
        let (a, choice) = (target.a, if factors.is_some() { Custom } else { options.chosen() });
        if let Some(overlap) =
            distributed::overlap(target.method, options).filter(|_| a.distribution().is_some())
        {
            return distributed::by_subdomain(q, a, (target.method, overlap), options).map(Some);
        }
        let jacobi = |divisor| Jacobi::new(q, T::KIND, a.rows(), divisor);
        let diagonal =
            if target.method == SolverChoice::Minres { Divisor::AbsoluteDiagonal } else { Divisor::Diagonal };
        let (operator, name): (Box<dyn Loadable<T>>, _) = match (choice, choice.inner()) {
            // A method on DAD with the preconditioner M is the method on A with DMD. The others undo any D.
            (PrecondChoice::None, _) => match options.mscale {
                Scaling::Noscale => return Ok(None),
                Scaling::Unitdiag => (Box::new(jacobi(Divisor::AbsoluteDiagonal)), "none"),
                Scaling::Unitrow => (Box::new(jacobi(Divisor::RowNorms)), "none"),
            },
            (Auto, _) => (Box::new(jacobi(diagonal)), "jacobi"),
            (PrecondChoice::Jacobi, _) if options.ppattern.unwrap_or(1) == 1 => {
                (Box::new(jacobi(diagonal)), "jacobi")
            }
            (PrecondChoice::Jacobi | PrecondChoice::BlockJacobi, _) => {
                (Box::new(BlockJacobi::new(q, a, options.ppattern.unwrap_or(4))?), "block-jacobi")
            }
            (PrecondChoice::Ba, _) => (Box::new(LocalSweeps::new(q, a, options.piters.unwrap_or(5))?), "ba"),
            (PrecondChoice::Amg, _) => (Box::new(crate::amg::multigrid(q, &target, options)?), "amg"),
            (PrecondChoice::Direct, _) => {
                (Box::new(analysis.map_or_else(|| Direct::new(q, a), Direct::checked)?), "direct")
            }
            (PrecondChoice::Chebyshev, _) => {
                (Box::new(Chebyshev::new(q, &(target.stored)()?, options.piters.unwrap_or(4))), "chebyshev")
            }
            (_, Some(method)) => {
                let tolerances = Tolerances {
                    rtol: options.prtol,
                    atol: options.patol.unwrap_or(0.0),
                    maxiter: options.piters.unwrap_or(10),
                };
                let (a, jacobi) = ((target.stored)()?, jacobi(Divisor::Diagonal));
                let sizes =
                    Sizes { restart: options.prestart.min(tolerances.maxiter), subspace: options.subspace };
                (Box::new(Inner { a, jacobi, method, tolerances, sizes }), method.name())
            }
            _ => return Self::factored(q, target, choice, factors.as_deref(), options).map(Some),
        };
        Ok(Some(Self { operator, name, notes: Vec::new(), found_hermitian: false }))
    }

    fn factored(
        q: &Recorder,
        Target { a, method, .. }: Target<T>,
        choice: PrecondChoice,
        factors: Option<&[Csr<T, Device>; 2]>,
        options: &Options,
    ) -> Result<Self> {
        use PrecondChoice::{Custom, Ic, Ict, Ilut, Isai, Paric, Parict, Parilu, Parilut, Ssor};
        let (mut notes, trisolver) = (Vec::new(), trisolver(options, choice == Isai));
        if trisolver == Trisolver::Cusparse && q.queue().location() == Location::Host {
            notes.push("cuSPARSE needs a GPU, so the CPU's own triangular solves run".into());
        }
        if choice == Custom {
            let Some([lower, upper]) = factors else {
                return Err(crate::queue::Error::Invalid(
                    "--precond custom needs the factors: name their files with --lower and --upper".into(),
                ));
            };
            ensure!(
                lower.rows() == a.rows(),
                "the lower factor has {} rows, but the matrix has {}",
                lower.rows(),
                a.rows()
            );
            return Ok(Self {
                operator: Box::new(Incomplete::from_factors(q, lower, upper, trisolver)?),
                name: "custom",
                notes,
                found_hermitian: false,
            });
        }
        let cholesky = matches!(choice, Ic | Ict | Paric | Parict);
        let hermitian =
            method.is_hermitian() || (cholesky && a.is_hermitian_with_positive_diagonal(q.queue())?);
        if cholesky && !hermitian {
            notes.push(
                "the matrix is not Hermitian with a positive diagonal, so its factors are LU, not Cholesky"
                    .into(),
            );
        }
        let (levels, sweeps, limit) = (options.plevels, options.psweeps, options.fill_limit());
        let (factorisation, names) = match choice {
            Ssor => (Factorisation::Ssor(options.omega), ["ssor"; 2]),
            Ilut | Ict => {
                let fill = limit.unwrap_or(threshold::Settings::default().fill);
                (Factorisation::Threshold(threshold::Settings { fill, drop: options.pdrop }), ["ilut", "ict"])
            }
            Parilu | Paric => (Factorisation::FixedPoint { levels, sweeps }, ["parilu", "paric"]),
            Parilut | Parict => {
                (Factorisation::Adaptive { steps: sweeps, fill: limit.unwrap_or(2.0) }, ["parilut", "parict"])
            }
            Isai => (Factorisation::Levels(levels), ["isai"; 2]),
            _ => (Factorisation::Levels(levels), ["ilu", "ic"]),
        };
        let ordering = match options.ordering {
            OrderingChoice::Auto => Ordering::Auto,
            OrderingChoice::Natural => Ordering::Natural,
            OrderingChoice::Multicolor => Ordering::Multicolor,
            OrderingChoice::Rcm => Ordering::Rcm,
            OrderingChoice::Amd => Ordering::Amd,
        };
        let operator =
            Incomplete::new(q, a, incomplete::Settings { factorisation, hermitian, ordering, trisolver })?;
        Ok(Self {
            operator: Box::new(operator),
            name: names[usize::from(hermitian)],
            notes,
            found_hermitian: hermitian && !options.solver.is_hermitian(),
        })
    }

    /// Returns all notes, or None if it has to be made anew.
    pub fn load(&mut self, machine: &mut Machine, a: &Csr<T, Device>) -> Result<Option<Vec<String>>> {
        Ok(self.operator.load(machine, a)?.map(|repairs| [self.notes.clone(), repairs].concat()))
    }

    /// Whether new values have what it relies on.
    pub fn suits(&self, queue: &Queue, a: &Csr<T, Device>) -> Result<bool> {
        Ok(!self.found_hermitian || a.is_hermitian_with_positive_diagonal(queue)?)
    }

    /// Its entries over the matrix's.
    pub fn fill(&self, a: &Csr<T, Device>) -> Result<f64> {
        let (own, entries) = (a.ranks().total(self.operator.entries())?, a.ranks().total(a.entries())?);
        Ok(if self.name == "none" { 0.0 } else { own as f64 / entries.max(1) as f64 })
    }
}

fn trisolver(options: &Options, inverts: bool) -> Trisolver {
    let isai = Trisolver::Isai { power: options.ppattern.unwrap_or(1), steps: options.piters.unwrap_or(1) };
    match options.trisolver {
        TrisolverChoice::Auto if inverts => isai,
        TrisolverChoice::Auto | TrisolverChoice::Syncfree => Trisolver::Syncfree,
        TrisolverChoice::Cusparse => Trisolver::Cusparse,
        TrisolverChoice::Jacobi => Trisolver::Jacobi(options.piters.unwrap_or(3)),
        TrisolverChoice::Isai => isai,
    }
}

/// A solve as a preconditioner.
struct Inner<T> {
    a: Stored<T>,
    jacobi: Jacobi,
    method: SolverChoice,
    tolerances: Tolerances,
    sizes: Sizes,
}

impl<T: Element> Operator for Inner<T> {
    fn apply(&self, q: &Recorder, b: Vector) -> Vector {
        inner_solve(q, (&self.a, &self.jacobi), b, self.tolerances, |q, system| {
            self.method.record(q, system, self.sizes)
        })
    }
}

impl<T: Element> Loadable<T> for Inner<T> {
    fn load(&mut self, machine: &mut Machine, a: &Csr<T, Device>) -> Result<Option<Vec<String>>> {
        self.jacobi.load(machine, a)
    }

    fn entries(&self) -> usize {
        self.a.layout().shape().0
    }

    fn varies(&self) -> bool {
        true
    }

    fn work(&self) -> usize {
        self.tolerances.maxiter.saturating_mul(self.a.layout().slots() + 12 * self.entries())
    }
}
