//! The values that options take.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use clap::ValueEnum;

use crate::Location;
use crate::io::Vectors;
use crate::queue::Kind;

/// The documentation's example of a solve with these fields of the options.
macro_rules! example {
    ($($field:literal),+) => {
        concat!(
            "\n```\nuse reticulite::*;\n\nlet options = Options {\n",
            $("    ", $field, ",\n",)+
            "    ..Options::default()\n};\n",
            "let mut solver = Solver::new(&options.queue(0)?, &gallery::laplacian(2, 20)?, &options)?;\n",
            "assert!(solver.solve(&[1.0; 400], &mut [0.0; 400])?.residual <= 1e-8);\n",
            "# Ok::<(), Error>(())\n```"
        )
    };
}

/// A method.
#[doc = example!("solver: SolverChoice::Gmres")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum SolverChoice {
    /// Chosen from the matrix, and changed if it stalls
    #[default]
    Auto,
    /// Conjugate gradients, for Hermitian definite matrices
    #[value(alias = "pcg")]
    Cg,
    /// Conjugate gradients for a preconditioner that varies
    Fcg,
    /// BiCGStab
    #[value(alias = "pbicgstab")]
    Bicgstab,
    /// Restarted GMRES
    #[value(alias = "pgmres")]
    Gmres,
    /// Restarted GMRES for a preconditioner that varies
    Fgmres,
    /// MINRES, for Hermitian matrices that may be indefinite
    Minres,
    /// A sparse factorisation on the host, refined by GMRES
    #[value(alias = "pardiso")]
    Direct,
    /// CG with one reduction an iteration
    #[value(alias = "pipelined-cg")]
    Pipecg,
    /// CG for complex symmetric matrices
    Cocg,
    /// Biconjugate gradients
    #[value(alias = "pbicg")]
    Bicg,
    /// The quasi-minimal residual method
    #[value(alias = "pqmr")]
    Qmr,
    /// Conjugate gradients squared
    #[value(alias = "pcgs")]
    Cgs,
    /// Transpose-free QMR
    #[value(alias = "ptfqmr")]
    Tfqmr,
    /// BiCGStab(l), with l from --subspace
    #[value(alias = "bicgstab-l")]
    Bicgstabl,
    /// IDR(s), with s from --subspace
    #[value(alias = "pidr")]
    Idr,
    /// GMRES that carries --subspace vectors from cycle to cycle, and from solve to solve
    #[value(alias = "gcro-dr")]
    Gcrodr,
    /// BiCGStab, CGS and TFQMR at once, until one wins
    Bombardment,
    /// LSQR, for least squares
    Lsqr,
    /// LSMR, for least squares
    Lsmr,
    /// The Jacobi iteration
    Jacobi,
    /// Block-asynchronous relaxation, in a form that repeats
    #[value(alias = "baiter")]
    Ba,
    /// Iterative refinement around the preconditioner
    #[value(alias = "richardson")]
    Iterref,
}

/// A preconditioner.
#[doc = example!("precond: Some(PrecondChoice::Ilu)")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum PrecondChoice {
    /// Chosen from the matrix, and changed if it stalls
    Auto,
    /// No preconditioner
    None,
    /// Division by the diagonal
    Jacobi,
    /// The inverses of diagonal blocks, found from the pattern
    #[value(alias = "bjacobi", alias = "blockjacobi", alias = "vbjacobi")]
    BlockJacobi,
    /// Symmetric successive over-relaxation
    Ssor,
    /// A Chebyshev polynomial of the matrix over its diagonal
    Chebyshev,
    /// Incomplete LU with --plevels of fill
    Ilu,
    /// Incomplete Cholesky with --plevels of fill
    #[value(alias = "icc")]
    Ic,
    /// Incomplete LU by a threshold, after matching and scaling
    Ilut,
    /// Incomplete Cholesky by a threshold
    Ict,
    /// Incomplete LU by fixed-point sweeps
    Parilu,
    /// Incomplete Cholesky by fixed-point sweeps
    #[value(alias = "aic")]
    Paric,
    /// ParILU that adapts its pattern
    Parilut,
    /// ParIC that adapts its pattern
    Parict,
    /// Incomplete LU, applied through approximate inverses of its factors
    Isai,
    /// A cycle of algebraic multigrid
    Amg,
    /// A complete sparse factorisation on the host
    Direct,
    /// The factors that --lower and --upper name
    #[value(alias = "customilu", alias = "customic")]
    Custom,
    /// An inner solve by CG with Jacobi
    #[value(alias = "pcg")]
    Cg,
    /// An inner solve by BiCGStab with Jacobi
    #[value(alias = "pbicgstab")]
    Bicgstab,
    /// An inner solve by GMRES with Jacobi
    #[value(alias = "pgmres")]
    Gmres,
    /// An inner solve by CGS with Jacobi
    #[value(alias = "pcgs")]
    Cgs,
    /// An inner solve by TFQMR with Jacobi
    #[value(alias = "ptfqmr")]
    Tfqmr,
    /// An inner solve by IDR(s) with Jacobi
    #[value(alias = "pidr")]
    Idr,
    /// Jacobi sweeps within blocks of 256 rows
    Ba,
}

impl PrecondChoice {
    /// The method of an inner solve.
    pub(crate) fn inner(self) -> Option<SolverChoice> {
        match self {
            Self::Cg => Some(SolverChoice::Cg),
            Self::Bicgstab => Some(SolverChoice::Bicgstab),
            Self::Gmres => Some(SolverChoice::Gmres),
            Self::Cgs => Some(SolverChoice::Cgs),
            Self::Tfqmr => Some(SolverChoice::Tfqmr),
            Self::Idr => Some(SolverChoice::Idr),
            _ => None,
        }
    }
}

/// How multigrid makes its coarse levels.
#[doc = example!("precond: Some(PrecondChoice::Amg)", "coarsening: CoarseningChoice::Classical")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum CoarseningChoice {
    /// One of the two aggregations, by the matrix, the device and --solves
    #[default]
    Auto,
    /// Plain aggregation
    Aggregation,
    /// Smoothed aggregation
    Smoothed,
    /// An independent set, with truncated long-range interpolation
    Classical,
}

/// A multigrid cycle.
#[doc = example!("precond: Some(PrecondChoice::Amg)", "cycle: CycleChoice::W")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum CycleChoice {
    /// k for plain aggregation, or w if the method has no flexible form; else v
    #[default]
    Auto,
    /// One visit to each coarse level
    V,
    /// Two visits
    W,
    /// Two visits, as steps of a Krylov method
    K,
}

/// A multigrid smoother.
#[doc = example!("precond: Some(PrecondChoice::Amg)", "smoother: SmootherChoice::GaussSeidel")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum SmootherChoice {
    /// A polynomial over the rows' 1-norms
    #[default]
    Chebyshev,
    /// Division by the rows' 1-norms
    L1Jacobi,
    /// Symmetric Gauss-Seidel by colours
    GaussSeidel,
}

/// Vectors that an option names.
#[doc = example!(
    "precond: Some(PrecondChoice::Amg)",
    "near_nullspace: Some(VectorSource::Vectors(io::Vectors::Real(
        io::Columns { rows: 400, cols: 1, values: vec![1.0; 400] }
    ).into()))"
)]
#[derive(Clone, Debug, PartialEq)]
pub enum VectorSource {
    /// The columns of a file.
    File(PathBuf),
    /// These columns.
    Vectors(Arc<Vectors>),
}

impl From<OsString> for VectorSource {
    fn from(path: OsString) -> Self {
        Self::File(path.into())
    }
}

/// An order of elimination.
#[doc = example!("precond: Some(PrecondChoice::Ic)", "ordering: OrderingChoice::Rcm")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum OrderingChoice {
    /// The fastest: colours of rows on a GPU, and of thick blocks of rows on the CPU
    #[default]
    Auto,
    /// The matrix's own
    Natural,
    /// By colours of rows
    #[value(alias = "multicolour")]
    Multicolor,
    /// Reverse Cuthill-McKee
    Rcm,
    /// Approximate minimum degree
    Amd,
}

/// A way to apply triangular factors.
#[doc = example!("precond: Some(PrecondChoice::Ilu)", "trisolver: TrisolverChoice::Jacobi")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum TrisolverChoice {
    /// syncfree, and isai with --precond isai
    #[default]
    Auto,
    /// cuSPARSE's substitution; on the CPU, syncfree
    #[value(alias = "cusolve")]
    Cusparse,
    /// Substitution, with no barrier on a GPU
    #[value(alias = "syncfreesolve")]
    Syncfree,
    /// Jacobi sweeps
    Jacobi,
    /// Incomplete sparse approximate inverses
    Isai,
}

/// A storage format.
#[doc = example!("format: FormatChoice::Ell")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum FormatChoice {
    /// The packed format, which is the fastest
    #[default]
    #[value(alias = "packed")]
    Auto,
    /// Compressed sparse rows
    #[value(alias = "cusparsecsr")]
    Csr,
    /// Rows padded to the longest
    Ell,
    /// Rows padded to the longest of their slice
    #[value(alias = "sell-p")]
    Sellp,
    /// Padded slices and a remainder of long rows: the packed format by another name
    Hyb,
    /// Compressed rows of square blocks
    Bcsr,
}

/// A symmetric scaling DAD of the matrix.
#[doc = example!("solver: SolverChoice::Cg", "mscale: Scaling::Unitdiag")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum Scaling {
    /// No scaling
    #[default]
    #[value(alias = "none")]
    Noscale,
    /// D² is one over the diagonal's absolute values
    Unitdiag,
    /// D² is one over the rows' Euclidean norms
    Unitrow,
}

/// An element type, by its letter in BLAS.
#[doc = example!("precision: Some(Precision::D)")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Precision {
    /// f32
    S,
    /// f64
    D,
    /// complex f32
    C,
    /// complex f64
    Z,
}

impl From<Precision> for Kind {
    fn from(precision: Precision) -> Self {
        [Self::F32, Self::F64, Self::C32, Self::C64][precision as usize]
    }
}

/// Whether a double-precision solve iterates in single precision.
#[doc = example!("solver: SolverChoice::Cg", "mixed: Mixed::On")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Mixed {
    /// Where that is likely to be faster
    #[default]
    Auto,
    /// Wherever single precision can hold the matrix
    On,
    /// Never
    Off,
}

/// What counts as converged.
#[doc = example!("criterion: Criterion::Plain")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Criterion {
    /// With each row divided by its largest entry, the residual must also meet 100 times the tolerance
    #[default]
    Safe,
    /// The residual meets the tolerance
    Plain,
}

/// The vectors that a singular matrix takes to zero.
#[doc = example!("nullspace: NullspaceChoice::None")]
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum NullspaceChoice {
    /// The constant vectors if every row sums to zero, and otherwise none.
    Auto,
    /// None is projected out.
    None,
    /// The constant vectors.
    Constant,
    /// What the columns of a file span.
    File(PathBuf),
    /// What these columns span. They may be dependent, and of any length.
    Vectors(Arc<Vectors>),
}

impl From<OsString> for NullspaceChoice {
    fn from(word: OsString) -> Self {
        let named = [("auto", Self::Auto), ("none", Self::None), ("constant", Self::Constant)];
        let named = named.into_iter().find(|(name, _)| word.eq_ignore_ascii_case(name));
        named.map_or_else(|| Self::File(word.into()), |(_, choice)| choice)
    }
}

/// Where to solve.
#[doc = example!("device: DeviceChoice::At(Location::Host)")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceChoice {
    /// The first GPU for a large matrix, if there is one, and otherwise the CPU.
    Auto,
    /// A GPU: the first, or among ranks, the next in turn on their machine.
    Gpu,
    /// This device.
    At(Location),
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let ordinal = match &*text.to_lowercase() {
            "auto" => return Ok(Self::Auto),
            "cpu" => return Ok(Self::At(Location::Host)),
            "cuda" => return Ok(Self::Gpu),
            other => other.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()),
        };
        ordinal
            .map(|ordinal| Self::At(Location::Cuda(ordinal)))
            .ok_or("a device is auto, cpu, cuda or cuda:N")
    }
}
