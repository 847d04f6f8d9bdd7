//! The outcome of `solve` for one matrix, for people and as JSON.

use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;
use reticulite::queue::{Kind, Traffic};
use reticulite::{Element, Reason, Report, Times};
use serde_json::json;

use crate::input::Source;
use crate::output::{milliseconds, print_line};
use crate::{launch, matlab};

/// How an outcome is printed.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Style {
    /// A few lines for people
    Text,
    /// One object a line
    Json,
    /// The blocks that MAGMA's solver tester prints
    Matlab,
}

/// The whole matrix, and how many ranks share it.
#[derive(Clone, Copy)]
pub struct Shape {
    pub rows: usize,
    pub cols: usize,
    pub entries: usize,
    pub kind: Kind,
    pub ranks: usize,
}

pub const TIME_LIMIT: &str = "time-limit";

/// The name and the meaning of a solve's end. Only the time limit makes the command interrupt one.
pub fn reason(report: &Report) -> (String, &'static str) {
    match report.reason {
        Reason::Interrupted => (TIME_LIMIT.into(), "the time limit was reached"),
        reason => (reason.to_string(), reason.meaning()),
    }
}

/// One set-up, and a report for each right-hand side.
pub struct Summary {
    reports: Vec<Report>,
    /// For each report, the iterations and the time whenever the host looked in.
    visits: Vec<matlab::Visits>,
    times: Times,
    /// That of the solves.
    traffic: Traffic,
}

impl Summary {
    /// There is at least one report.
    pub fn new(solves: Vec<(Report, matlab::Visits)>, setup: Times, traffic: Traffic) -> Self {
        let (reports, visits): (Vec<_>, _) = solves.into_iter().unzip();
        let mut times = setup;
        for report in &reports {
            times.solve += report.times.solve;
            times.transfer += report.times.transfer - setup.transfer;
            times.compile += report.times.compile - setup.compile;
        }
        Self { reports, visits, times, traffic }
    }

    /// The faster of two runs, with the compilation that the first paid for.
    pub fn or_faster(self, earlier: Option<Self>) -> Self {
        let Some(earlier) = earlier else { return self };
        let compile = earlier.times.compile + self.times.compile;
        let mut faster =
            std::cmp::min_by_key(earlier, self, |summary| summary.times.setup + summary.times.solve);
        faster.times.compile = compile;
        faster
    }

    pub fn converged(&self) -> bool {
        self.reports.iter().all(|report| report.converged)
    }

    /// The solve with the most iterations.
    pub fn longest(&self) -> (&Report, &matlab::Visits) {
        self.reports
            .iter()
            .zip(&self.visits)
            .max_by_key(|(report, _)| report.iterations)
            .expect("there is a report")
    }

    /// `every` is how many iterations apart the rows of a MATLAB history are, or 0 for none.
    pub fn print(&self, source: &Source, a: Shape, read: Duration, style: Style, every: usize) -> Result<()> {
        match style {
            Style::Text => print_line(self.text(source, a, read)?),
            Style::Json => print_line(self.json(source, a, read)),
            Style::Matlab => self.reports.iter().zip(&self.visits).try_for_each(|(report, visits)| {
                print_line(matlab::blocks(source, a, report, visits, every))
            }),
        }
    }

    pub fn json(&self, source: &Source, a: Shape, read: Duration) -> serde_json::Value {
        let first = &self.reports[0];
        let worst = self.reports.iter().map(|report| report.residual.magnitude()).fold(0.0, f64::max);
        let system = |report: &Report| json!({"converged": report.converged, "reason": reason(report).0, "iterations": report.iterations, "residual": report.residual, "outside_range": report.outside_range});
        let mut object = json!({
            "matrix": source.to_string(),
            "rows": a.rows,
            "cols": a.cols,
            "entries": a.entries,
            "precision": a.kind.name(),
            "device": first.device.to_string(),
            "solver": first.solver,
            "preconditioner": first.preconditioner,
            "format": first.format,
            "mixed": self.reports.iter().all(|report| report.mixed),
            "converged": self.converged(),
            "reason": reason(self.reports.iter().find(|report| !report.converged).unwrap_or(first)).0,
            "iterations": self.reports.iter().map(|report| report.iterations).max(),
            "residual": worst,
            "cosine": self.reports.iter().filter_map(|report| report.cosine).reduce(f64::max),
            "nullity": first.nullity,
            "outside_range": self.reports.iter().filter_map(|report| report.outside_range).reduce(f64::max),
            "read_ms": milliseconds(read),
            "setup_ms": milliseconds(self.times.setup),
            "solve_ms": milliseconds(self.times.solve),
            "transfer_ms": milliseconds(self.times.transfer),
            "compile_ms": milliseconds(self.times.compile),
            "fill": first.fill,
            "notes": first.notes,
            "advice": self.reports.iter().find_map(|report| report.advice),
            "systems": self.reports.iter().map(system).collect::<Vec<_>>(),
        });
        if launch::given_rank().is_some() {
            let Traffic { messages, bytes, collectives } = self.traffic;
            object["ranks"] = a.ranks.into();
            object["traffic"] = json!({"messages": messages, "bytes": bytes, "collectives": collectives});
        }
        object
    }

    fn text(&self, source: &Source, a: Shape, read: Duration) -> Result<String> {
        let Report { solver, preconditioner, format, device, mixed, notes, .. } = &self.reports[0];
        let mut text =
            format!("{source}: {} × {}, {} entries, {}\n", a.rows, a.cols, a.entries, a.kind.name());
        writeln!(
            text,
            "  method    {solver}, preconditioner {preconditioner}, format {format}, on {device}{}{}",
            if a.ranks > 1 { format!(", {} ranks", a.ranks) } else { String::new() },
            if *mixed { ", in mixed precision" } else { "" }
        )?;
        notes.iter().try_for_each(|note| writeln!(text, "  note      {note}"))?;
        for (index, report @ Report { converged, iterations, residual, .. }) in
            self.reports.iter().enumerate()
        {
            let (reason, meaning) = reason(report);
            let label =
                if self.reports.len() > 1 { format!("column {}", index + 1) } else { "result".into() };
            let verdict = if *converged { "converged".into() } else { format!("NOT CONVERGED ({reason})") };
            writeln!(
                text,
                "  {label:<9} {verdict} after {iterations} iterations, true relative residual {residual:.2e}"
            )?;
            if let Some(cosine) = report.cosine {
                writeln!(
                    text,
                    "            least squares: the residual's mean cosine with the columns is {cosine:.2e}"
                )?;
            }
            if let Some(outside) = report.outside_range {
                let nullity = report.nullity;
                writeln!(
                    text,
                    "            null space of dimension {nullity} projected out; {outside:.2e} of b is outside the range"
                )?;
            }
            if !converged {
                writeln!(text, "            {}", report.advice.unwrap_or(meaning))?;
            }
        }
        let Times { setup, solve, transfer, compile, .. } = self.times;
        let parts = [
            ("read", read),
            ("transfer", transfer),
            ("compile", compile),
            ("set-up", setup),
            ("solve", solve),
        ];
        let parts = parts
            .iter()
            .filter(|(_, time)| !time.is_zero())
            .map(|(name, time)| format!("{name} {:.2} ms", milliseconds(*time)));
        Ok(text + "  time      " + &parts.collect::<Vec<_>>().join(", "))
    }
}
