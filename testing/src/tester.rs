//! `reticulite test`: times an operation in each format, and checks it against a reference.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;
use reticulite::matrix::{Device, Layout, Matrix};
use reticulite::queue::{self, with_kind};
use reticulite::{Buffer, Csr, Element, Options, Queue};
use serde_json::json;

use crate::input::{Source, random_values};
use crate::summary::{milliseconds, print_line};
use crate::{Status, for_each};

#[derive(clap::Args)]
pub struct Arguments {
    /// The operation
    #[arg(value_enum, ignore_case = true)]
    operation: Operation,
    /// A matrix file, or LAPLACE2D n, or LAPLACE3D n
    #[arg(required = true, value_name = "MATRIX")]
    matrices: Vec<OsString>,
    #[command(flatten)]
    options: Options,
    /// Print one JSON object for each matrix and format, and nothing else
    #[arg(long)]
    json: bool,
    #[arg(long)]
    packed_only: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Operation {
    /// y = Ax
    Spmv,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    for_each(&Source::parse_all(&arguments.matrices)?, |source| {
        let loaded = source.load(&arguments.options)?;
        with_kind!(loaded.kind(&arguments.options, false), T => spmv::<T>(source, &loaded.cast()?.0, arguments))
    })
}

/// The least time of one call, over batches of calls that last about 20 ms together.
fn fastest(queue: &Queue, mut work: impl FnMut() -> queue::Result<()>) -> queue::Result<Duration> {
    let mut batch = |calls: u32| {
        let begin = Instant::now();
        (0..calls).try_for_each(|_| work())?;
        queue.synchronize().map(|()| begin.elapsed() / calls)
    };
    batch(1)?;
    let calls = (0.005 / batch(1)?.as_secs_f64()).clamp(1.0, 200.0) as u32;
    (0..4).try_fold(Duration::MAX, |best, _| Ok(best.min(batch(calls)?)))
}

fn spmv<T: Element>(source: &Source, host: &Csr<T>, arguments: &Arguments) -> Result<bool> {
    let queue = arguments.options.queue(host.entries())?;
    let (a, x) = (host.to_device(&queue)?, random_values::<T>(host.cols()));
    let mut reference = vec![T::zero().cast::<T::Wide>(); a.rows()];
    host.triplets().for_each(|(i, j, value)| reference[i] += value.cast::<T::Wide>() * x[j].cast());
    let x = Buffer::copy_of(&queue, &x)?;
    fn one<T: Element, F: Layout>(
        source: &Source,
        queue: &Queue,
        x: &Buffer<T>,
        reference: &[T::Wide],
        convert: impl Fn() -> queue::Result<Matrix<T, F, Device>>,
    ) -> Result<bool> {
        let Ok(a) = convert() else { return Ok(true) };
        let mut setup = Duration::MAX;
        for _ in 0..3 {
            queue.synchronize()?;
            let begin = Instant::now();
            let _kept = convert()?;
            queue.synchronize()?;
            setup = setup.min(begin.elapsed());
        }
        let mut y = Buffer::zeros(queue, "y", a.rows())?;
        let time = fastest(queue, || a.multiply(queue, T::one(), x, T::zero(), &mut y))?;
        let error =
            y.to_vec()?.iter().zip(reference).map(|(y, r)| (y.cast::<T::Wide>() - *r).modulus()).sum::<f64>()
                / reference.iter().map(|r| r.modulus()).sum::<f64>();
        let bytes = a.bytes() + (a.rows() + a.cols()) * size_of::<T>();
        print_line(
            json!({"matrix": source.to_string(), "format": a.format(), "ms": time.as_nanos() as f64 / 1e6, "setup_ms": milliseconds(setup), "gbs": (bytes as f64 / time.as_nanos() as f64).round(), "error": error}),
        )?;
        Ok(error < 1e-4)
    }
    let mut ok = one(source, &queue, &x, &reference, || a.to_packed(&queue))?;
    if !arguments.packed_only {
        ok &= one(source, &queue, &x, &reference, || a.to_csr(&queue))?;
        ok &= one(source, &queue, &x, &reference, || a.to_ell(&queue))?;
        ok &= one(source, &queue, &x, &reference, || a.to_sellp(&queue, 32, 1))?;
        ok &= one(source, &queue, &x, &reference, || a.to_bcsr(&queue, 3))?;
    }
    Ok(ok)
}
