//! The settings of a solver, and their one parser.

use std::str::FromStr;

use clap::{Parser, ValueEnum};

use crate::krylov::{MAX_STEP_ITERATIONS, Tolerances};
use crate::matrix::Format;
use crate::queue::{self, Kind, ensure};
use crate::{Error, Location, Queue, Result};

/// With fewer entries, starting a GPU takes longer than it saves.
const GPU_WORTHWHILE_ENTRIES: usize = 2_000_000;

/// The settings of a solver. They are the command's flags, and parse from the same words.
///
/// ```
/// let options: reticulite::Options = "--solver gmres --restart 50".parse()?;
/// assert_eq!(options, reticulite::Options { solver: reticulite::SolverChoice::Gmres, restart: 50, ..Default::default() });
/// # Ok::<(), reticulite::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Parser)]
#[command(name = "options", about = None, long_about = None, no_binary_name = true, disable_help_flag = true, args_override_self = true)]
pub struct Options {
    /// The method
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub solver: SolverChoice,
    /// The preconditioner [default: auto with --solver auto, else none]
    #[arg(long, value_enum, ignore_case = true)]
    pub precond: Option<PrecondChoice>,
    /// How the matrix is stored for its products
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub format: FormatChoice,
    /// SELL-P's slice height [default: 32], or BCSR's block size [default: the best of 2, 3 and 4]
    #[arg(long, value_name = "N")]
    pub blocksize: Option<usize>,
    /// What SELL-P's slice widths are a multiple of
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub alignment: usize,
    /// Iterate as if on DAD, with D from the diagonal or from the rows' norms
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub mscale: Scaling,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: DeviceChoice,
    /// The CPU's threads [default: all cores]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// The element type [default: d, or z for complex input]
    #[arg(long, value_enum, ignore_case = true)]
    pub precision: Option<Precision>,
    /// The tolerance relative to the norm of b [default: 1e-8, or 1e-5 in single precision]
    #[arg(long, allow_hyphen_values = true)]
    pub rtol: Option<f64>,
    /// The absolute tolerance
    #[arg(long, allow_hyphen_values = true, default_value_t = 0.0)]
    pub atol: f64,
    /// The iteration limit
    #[arg(long, value_name = "N", allow_negative_numbers = true, default_value_t = 10_000)]
    pub maxiter: usize,
    /// GMRES's restart length
    #[arg(long, value_name = "N", allow_negative_numbers = true, default_value_t = 30)]
    pub restart: usize,
    /// What counts as converged
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub criterion: Criterion,
    /// Run each operation by itself, without fusion
    #[arg(long)]
    pub basic: bool,
}

/// A method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum SolverChoice {
    /// CG for a Hermitian matrix with a positive diagonal, and GMRES otherwise
    #[default]
    Auto,
    /// Conjugate gradients, for Hermitian definite matrices
    #[value(alias = "pcg")]
    Cg,
    /// BiCGStab
    #[value(alias = "pbicgstab")]
    Bicgstab,
    /// Restarted GMRES
    #[value(alias = "pgmres")]
    Gmres,
    /// Restarted GMRES for a preconditioner that varies
    Fgmres,
}

/// A preconditioner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum PrecondChoice {
    /// Jacobi, where there is a matrix to take the diagonal of
    Auto,
    /// No preconditioner
    None,
    /// Division by the diagonal
    Jacobi,
}

/// A storage format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum FormatChoice {
    /// The packed format, which is the fastest
    #[default]
    #[value(alias = "packed")]
    Auto,
    /// Compressed sparse rows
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

/// What counts as converged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Criterion {
    /// With each row divided by its largest entry, the residual must also meet 100 times the tolerance
    #[default]
    Safe,
    /// The residual meets the tolerance
    Plain,
}

/// Where to solve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceChoice {
    /// The first GPU for a large matrix, if there is one, and otherwise the CPU.
    Auto,
    /// This device.
    At(Location),
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let ordinal = match &*text.to_lowercase() {
            "auto" => return Ok(Self::Auto),
            "cpu" => return Ok(Self::At(Location::Host)),
            "cuda" => Some(0),
            other => other.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()),
        };
        ordinal
            .map(|ordinal| Self::At(Location::Cuda(ordinal)))
            .ok_or("a device is auto, cpu, cuda or cuda:N")
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::parse_from([""; 0])
    }
}

impl FromStr for Options {
    type Err = Error;

    fn from_str(flags: &str) -> Result<Self> {
        let invalid = |error: clap::Error| {
            let text = error.to_string();
            queue::Error::Invalid(
                text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().trim().into(),
            )
        };
        let options = Self::try_parse_from(flags.split_whitespace()).map_err(invalid)?;
        options.validate().map(|()| options)
    }
}

impl Options {
    /// An error that names a setting that is out of range.
    pub fn validate(&self) -> Result<()> {
        for (name, tolerance) in [("rtol", self.rtol.unwrap_or(0.0)), ("atol", self.atol)] {
            ensure!(
                tolerance.is_finite() && tolerance >= 0.0,
                "--{name} is {tolerance}, not a finite number from 0"
            );
        }
        ensure!(
            (1..=MAX_STEP_ITERATIONS).contains(&self.restart),
            "--restart is {}, not 1 to {MAX_STEP_ITERATIONS}",
            self.restart
        );
        ensure!(self.threads != Some(0), "--threads is 0, but a solve needs one at least");
        Ok(())
    }

    /// The queue that `device` and `threads` name, for a matrix with this many entries.
    pub fn queue(&self, entries: usize) -> Result<Queue> {
        let cpu = || self.threads.map_or(Ok(Queue::cpu()), Queue::cpu_with_threads);
        Ok(match self.device {
            DeviceChoice::At(Location::Cuda(ordinal)) => Queue::cuda(ordinal),
            DeviceChoice::Auto if entries >= GPU_WORTHWHILE_ENTRIES => Queue::cuda(0).or_else(|cause| {
                log::info!("staying on the CPU: {cause}");
                cpu()
            }),
            _ => cpu(),
        }?)
    }

    /// The stopping rule for this element type, with the defaults filled in.
    pub fn tolerances(&self, kind: Kind) -> Tolerances {
        let rtol = self.rtol.unwrap_or(if kind.is_double() { 1e-8 } else { 1e-5 });
        Tolerances { rtol, atol: self.atol, maxiter: self.maxiter }
    }

    pub(crate) fn storage(&self) -> Format {
        match self.format {
            FormatChoice::Auto => Format::Packed,
            FormatChoice::Hyb => Format::Hyb,
            FormatChoice::Csr => Format::Csr,
            FormatChoice::Ell => Format::Ell,
            FormatChoice::Sellp => {
                Format::SellP { height: self.blocksize.unwrap_or(32), alignment: self.alignment }
            }
            FormatChoice::Bcsr => Format::Bcsr { size: self.blocksize },
        }
    }
}
