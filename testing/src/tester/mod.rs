//! `reticulite test`: times an operation in each format, and checks it against an independent reference.

mod cusparse;
mod dense;
mod flags;
mod operations;
mod peer;
mod preconditioners;
mod reference;
mod textbook;
mod triangular;

use std::ffi::OsString;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;
use reticulite::queue::{self, with_kind};
use reticulite::{DeviceChoice, Element, Options, Precision, Queue};
use serde_json::json;

pub use self::dense::respell;
use crate::input::Source;
use crate::output::{print_line, remark};
use crate::{Status, for_each};

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true
)]
#[command(subcommand_value_name = "ROUTINE", subcommand_help_heading = "Dense routines")]
pub struct Arguments {
    #[command(subcommand)]
    dense: Option<Box<dense::Tester>>,
    /// The sparse operation
    #[arg(required = true, value_enum, ignore_case = true)]
    operation: Option<Operation>,
    /// A matrix file, or LAPLACE2D n, or LAPLACE3D n
    #[arg(required = true, value_name = "MATRIX")]
    matrices: Vec<OsString>,
    /// The formats to test [default: all sparse ones]
    #[arg(long, value_enum, ignore_case = true, value_delimiter = ',')]
    format: Vec<Format>,
    /// SELL-P's slice height [default: 32], and BCSR's block size [default: 3]
    #[arg(long, value_name = "N")]
    blocksize: Option<usize>,
    /// What SELL-P's slice widths are a multiple of
    #[arg(long, value_name = "N", default_value_t = 1)]
    alignment: usize,
    /// The numbers of vectors in a block [default: 48 for spmm, 1 for trisolve]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(1..))]
    columns: Vec<u16>,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    /// The CPU's threads [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// The element type [default: d, or z for complex input]
    #[arg(long, value_enum, ignore_case = true)]
    precision: Option<Precision>,
    /// Spoil one value of each result, to show that the check fails
    #[arg(long)]
    plant_error: bool,
    /// Print one JSON object for each row, and nothing else
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    shared: flags::Shared,
}

impl Arguments {
    fn columns(&self, default: usize) -> Vec<usize> {
        if self.columns.is_empty() {
            vec![default]
        } else {
            self.columns.iter().map(|&count| count.into()).collect()
        }
    }

    /// Makes the value of largest size half as large again, if a planted error is asked for.
    fn spoil<T: Element>(&self, values: &mut [T]) {
        if self.plant_error
            && let Some(value) = values.iter_mut().max_by(|a, b| a.modulus().total_cmp(&b.modulus()))
        {
            *value *= T::from_parts(1.5, 0.0);
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Operation {
    /// A times a vector
    Spmv,
    /// A times a block of vectors, stored by rows and by columns
    Spmm,
    /// A times itself, or its transpose if it is not square, and A times a prolongator
    Spgemm,
    /// The transpose
    Transpose,
    /// Solves with the matrix's ILU factors, by each trisolver
    #[value(alias = "sptrsv")]
    Trisolve,
    /// A preconditioner's left factor, its right one, and both
    #[value(alias = "preconditioner")]
    Precond,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    #[value(alias = "auto")]
    Packed,
    Csr,
    Ell,
    Sellp,
    Bcsr,
    Hyb,
    Dense,
}

fn name_of(value: impl ValueEnum) -> String {
    value.to_possible_value().map_or_else(String::new, |value| value.get_name().into())
}

/// What one format did with one case.
struct Measurement {
    time: Duration,
    /// Of the conversion from CSR, or of the symbolic phase.
    setup: Option<Duration>,
    flops: usize,
    /// Of the operands and the result, each counted once.
    bytes: usize,
    /// Stored values over the matrix's entries.
    padding: f64,
    error: f64,
    /// The largest error that passes, if it is not the table's.
    limit: Option<f64>,
    /// ‖b − Ax‖ / ‖b‖ for a preconditioner's result.
    residual: Option<f64>,
}

impl Measurement {
    /// Of this many multiply-adds and bytes.
    fn new<T: Element>(time: Duration, [terms, bytes]: [usize; 2], error: f64) -> Self {
        let flops = terms * if T::KIND.is_complex() { 8 } else { 2 };
        Self { time, setup: None, flops, bytes, padding: 1.0, error, limit: None, residual: None }
    }
}

/// Where the rows of one matrix are printed.
struct Table<'a> {
    arguments: &'a Arguments,
    source: &'a Source,
    queue: &'a Queue,
    options: &'a Options,
    limit: f64,
    passed: bool,
}

impl Table<'_> {
    /// Memory that runs out skips a row, unless the user asked for that format.
    fn row(&mut self, format: &str, case: &str, outcome: Result<Measurement>) -> Result<()> {
        let is_peer = format.starts_with("cusparse");
        let Measurement { time, setup, flops, bytes, padding, error, limit, residual } = match outcome {
            Err(cause)
                if is_peer
                    || (self.arguments.format.is_empty()
                        && matches!(cause.downcast_ref(), Some(queue::Error::OutOfMemory { .. }))) =>
            {
                remark(format_args!("{}: {format}, {case} is skipped: {cause}", self.source));
                return Ok(());
            }
            outcome => outcome?,
        };
        let ms = |time: Duration| time.as_nanos() as f64 / 1e6;
        let (ok, rate) = (error <= limit.unwrap_or(self.limit), |count: usize| {
            count as f64 / time.as_nanos().max(1) as f64
        });
        self.passed &= ok;
        if !self.arguments.json {
            let verdict = if ok { "ok" } else { "failed" };
            let residual = residual.map_or_else(String::new, |residual| format!("  residual {residual:.1e}"));
            return print_line(format_args!(
                "  {format:<16}{case:<22}{:>12.4}{:>10.1}{:>10.1}{error:>10.1e}  {verdict}{residual}",
                ms(time),
                rate(flops),
                rate(bytes)
            ));
        }
        print_line(json!({
            "matrix": self.source.to_string(),
            "operation": self.arguments.operation.map(name_of),
            "device": self.queue.location().to_string(),
            "format": format,
            "case": case,
            "ms": ms(time),
            "setup_ms": setup.map(ms),
            "gflops": rate(flops),
            "gbs": rate(bytes),
            "padding": padding,
            "error": error,
            "residual": residual,
            "ok": ok,
        }))
    }
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    if let Some(tester) = &arguments.dense {
        return tester.run();
    }
    let &Arguments { device, threads, precision, .. } = arguments;
    let options = Options { device, threads, precision, ..arguments.shared.0.clone() };
    options.validate().and_then(|()| options.queue(0))?;
    let is_csr = |format: &Format| *format == Format::Csr;
    anyhow::ensure!(
        arguments.operation != Some(Operation::Spgemm) || arguments.format.iter().all(is_csr),
        "spgemm multiplies CSR matrices only"
    );
    for_each(&Source::parse_all(&arguments.matrices)?, |source| {
        let loaded = source.load(&options)?;
        with_kind!(loaded.kind(&options, false), T => {
            let (a, kind) = (loaded.cast::<T>()?.0, T::KIND);
            let queue = &options.queue(a.entries())?;
            if !arguments.json {
                print_line(format_args!("{source}: {} × {}, {} entries, {}, on {}", a.rows(), a.cols(), a.entries(), kind.name(), queue.location()))?;
                print_line(format_args!("  {:<16}{:<22}{:>12}{:>10}{:>10}{:>10}", "format", "case", "ms", "GFLOP/s", "GB/s", "error"))?;
            }
            let mut table = Table { arguments, source, queue, options: &options, limit: if kind.is_double() { 1e-10 } else { 1e-4 }, passed: true };
            let run = match arguments.operation {
                Some(Operation::Trisolve) => triangular::run,
                Some(Operation::Precond) => preconditioners::run,
                _ => operations::run,
            };
            run(&mut table, &a).map(|()| table.passed)
        })
    })
}

/// The least time of one call, after a call to warm up, and the last call's result.
/// Short calls are timed in batches of about 5 ms.
fn fastest<R, E: Into<anyhow::Error>>(
    queue: &Queue,
    mut work: impl FnMut() -> Result<R, E>,
) -> Result<(Duration, R)> {
    let mut result = Some(work().map_err(Into::into)?);
    let (mut best, mut calls, begin) = (Duration::MAX, 1, Instant::now());
    for round in 0..6 {
        // Freeing the last result is not part of the work.
        result = None;
        queue.synchronize()?;
        let start = Instant::now();
        for _ in 0..calls {
            drop(result.take());
            result = Some(work().map_err(Into::into)?);
        }
        queue.synchronize()?;
        best = best.min(start.elapsed() / calls);
        calls = (0.005 / best.as_secs_f64()).clamp(1.0, 200.0) as u32;
        if round > 0 && begin.elapsed() > Duration::from_millis(500) {
            break;
        }
    }
    Ok((best, result.expect("each round makes a call")))
}
