//! MAGMA's dense testers.

mod case;
mod eigen;
mod factorisations;
mod flags;
mod matrices;
mod plain;

use std::time::Duration;

use anyhow::{Context, Result};
use reticulite::queue::with_kind;
use reticulite::{DeviceChoice, Element, Location, Options, Queue, dense};
use serde_json::{Map, Value, json};

use self::case::{Case, Findings, Held};
use self::flags::Flags;
pub use self::flags::respell;
use crate::Status;
use crate::output::{print_line, remark};

#[derive(clap::Subcommand)]
pub enum Tester {
    /// LU with partial pivoting
    Getrf(Flags),
    /// Cholesky
    Potrf(Flags),
    /// QR
    Geqrf(Flags),
    /// QR with column pivoting
    Geqp3(Flags),
    /// Reduction to bidiagonal form
    Gebrd(Flags),
    /// The Hermitian update of rank k
    Herk(Flags),
    /// The Hermitian update of rank 2k
    Her2k(Flags),
    /// The symmetric update of rank k
    Syrk(Flags),
    /// The symmetric update of rank 2k
    Syr2k(Flags),
    /// Reduction of a Hermitian matrix to band form
    #[command(alias = "sy2sb")]
    He2hb(Flags),
    /// Hermitian eigenproblems
    #[command(aliases = ["heevd", "syevd", "syevdx"])]
    Heevdx(Flags),
    /// Generalised Hermitian eigenproblems
    #[command(visible_aliases = ["hegvd", "sygvd", "sygvdx"])]
    Hegvdx(Flags),
    #[command(name = "heevdx_2stage", alias = "syevdx_2stage", hide = true)]
    HeevdxTwoStage(Flags),
    #[command(name = "hegvdx_2stage", alias = "sygvdx_2stage", hide = true)]
    HegvdxTwoStage(Flags),
    /// Prints a matrix from the host and from the device
    #[command(mut_arg("sizes", |sizes| sizes.default_value("5,4")))]
    Print(Flags),
}

type Routine = fn(&mut Case) -> Result<()>;

impl Tester {
    fn parts<T: Element>(&self) -> (&'static str, &Flags, Routine) {
        use factorisations::*;
        match self {
            Self::Getrf(flags) => ("getrf", flags, getrf::<T>),
            Self::Potrf(flags) => ("potrf", flags, potrf::<T>),
            Self::Geqrf(flags) => ("geqrf", flags, |case| qr::<T>(case, false)),
            Self::Geqp3(flags) => ("geqp3", flags, |case| qr::<T>(case, true)),
            Self::Gebrd(flags) => ("gebrd", flags, gebrd::<T>),
            Self::Herk(flags) => ("herk", flags, |case| rank_update::<T>(case, true, 1)),
            Self::Her2k(flags) => ("her2k", flags, |case| rank_update::<T>(case, true, 2)),
            Self::Syrk(flags) => ("syrk", flags, |case| rank_update::<T>(case, false, 1)),
            Self::Syr2k(flags) => ("syr2k", flags, |case| rank_update::<T>(case, false, 2)),
            Self::He2hb(flags) => ("he2hb", flags, he2hb::<T>),
            Self::Heevdx(flags) => ("heevdx", flags, |case| eigen::run::<T>(case, false, None)),
            Self::Hegvdx(flags) => ("hegvdx", flags, |case| eigen::run::<T>(case, true, None)),
            Self::HeevdxTwoStage(flags) => ("heevdx", flags, |case| eigen::run::<T>(case, false, Some(2))),
            Self::HegvdxTwoStage(flags) => ("hegvdx", flags, |case| eigen::run::<T>(case, true, Some(2))),
            Self::Print(flags) => ("print", flags, print::<T>),
        }
    }

    pub fn run(&self) -> Result<Status> {
        let kind = self.parts::<f64>().1.precision.into();
        let (name, flags, routine) = with_kind!(kind, T => self.parts::<T>());
        let device = flags.dev.map_or(flags.device, |ordinal| DeviceChoice::At(Location::Cuda(ordinal)));
        let options = Options { device, threads: flags.threads, ..Options::default() };
        let cpu = Options { device: DeviceChoice::At(Location::Host), ..options.clone() }.queue(0)?;
        let (mut status, mut heading) = (Status::Passed, String::new());
        let sizes = flags.sizes.iter().flat_map(|sizes| sizes.each());
        for sizes in sizes.flat_map(|sizes| std::iter::repeat_n(sizes, flags.niter.into())) {
            let queue = options.dense_queue(sizes[0] * sizes[1])?;
            let helpers = helpers(&queue, flags.ngpu.into())?;
            let mut case =
                Case { flags, kind, queue, cpu: cpu.clone(), helpers, sizes, found: Findings::default() };
            let outcome = routine(&mut case)
                .with_context(|| format!("{name} -n {}", sizes.map(|size| size.to_string()).join(",")));
            let passed = match outcome {
                Ok(()) => report(name, &case, &mut heading)?,
                // The routine ran and gave its answer, so the other sizes follow.
                Err(error)
                    if matches!(
                        error.downcast_ref(),
                        Some(
                            dense::Error::Singular { .. }
                                | dense::Error::NotPositiveDefinite { .. }
                                | dense::Error::NotConverged
                        )
                    ) =>
                {
                    remark(format_args!("{error:#}"));
                    false
                }
                Err(error) => return Err(error),
            };
            status = if passed { status } else { Status::Failed };
        }
        Ok(status)
    }
}

/// The queues after the first, on the GPUs that follow its own, and round again if those are too few.
fn helpers(first: &Queue, count: usize) -> Result<Vec<Queue>> {
    let queue = |offset| match first.location() {
        Location::Cuda(ordinal) => Ok(Queue::cuda((ordinal + offset) % Queue::gpus()?)?),
        Location::Host => Ok(first.clone()),
    };
    (1..count).map(queue).collect()
}

fn print<T: Element>(case: &mut Case) -> Result<()> {
    let [m, n, _] = case.sizes;
    let a = case.matrix("rands", (m, n), false)?;
    let text =
        |queue: &Queue, a| anyhow::Ok(format!("{:#.4}", Held::<T>::new(queue, a, case.flags.align)?.view()));
    let texts = [text(&case.cpu, &a)?, text(&case.queue, &case.spoiled(a.clone()))?];
    for (queue, text) in [&case.cpu, &case.queue].iter().zip(&texts).filter(|_| !case.flags.json) {
        print_line(format_args!("from {}: {text}", queue.location()))?;
    }
    (case.found.counts, case.found.errors) =
        (vec![("m", m), ("n", n)], vec![("differs", f64::from(texts[0] != texts[1]), 0.0)]);
    Ok(())
}

/// Prints a row, under a heading if that differs from the last, and returns whether it passed.
fn report(name: &str, case: &Case, last_heading: &mut String) -> Result<bool> {
    let Findings { counts, flops, time, cpu_time, errors } = &case.found;
    let ok = errors.iter().all(|(_, error, limit)| error <= limit);
    let ms = |time: &Duration| time.as_nanos() as f64 / 1e6;
    let gflops =
        flops.map(|flops| flops * if case.kind.is_complex() { 4e-6 } else { 1e-6 } / ms(time).max(1e-6));
    let (device, kind) = (case.queue.location().to_string(), case.kind.name());
    if case.flags.json {
        let mut row = Map::from_iter(
            [("operation", name), ("device", &device), ("type", kind)]
                .map(|(key, text)| (key.into(), text.into())),
        );
        row.extend(counts.iter().map(|&(key, count)| (key.into(), count.into())));
        // The pivots' order has a far looser limit, and counts only if it fails.
        let error = plain::largest(
            errors
                .iter()
                .filter(|error| error.2 <= 2.0 * errors[0].2 || error.1 > error.2)
                .map(|error| error.1),
        );
        let errors = Map::from_iter(errors.iter().map(|&(key, error, _)| (key.into(), error.into())));
        let rest = json!({"ms": ms(time), "gflops": gflops, "cpu_ms": cpu_time.as_ref().map(ms), "error": error, "errors": errors, "ok": ok});
        row.extend(rest.as_object().cloned().unwrap_or_default());
        return print_line(Value::Object(row)).map(|()| ok);
    }
    let mut cells = Vec::from_iter(counts.iter().map(|(key, count)| (*key, count.to_string())));
    cells.extend(cpu_time.as_ref().map(|time| ("CPU ms", format!("{:.3}", ms(time)))));
    cells.extend(gflops.map(|rate| ("GFLOP/s", format!("{rate:.1}"))));
    cells.push(("ms", format!("{:.3}", ms(time))));
    cells.extend(errors.iter().map(|(key, error, _)| (*key, format!("{error:.2e}"))));
    let (titles, row): (String, String) =
        cells.iter().map(|(key, text)| (format!("{key:>12}"), format!("{text:>12}"))).unzip();
    let heading = format!("{name}, {kind}, on {device}\n{titles}");
    if heading != *last_heading {
        print_line(&heading)?;
        *last_heading = heading;
    }
    print_line(format_args!("{row}  {}", if ok { "ok" } else { "failed" })).map(|()| ok)
}
