//! Printing that survives a closed pipe.

use std::fmt;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};

/// Marks the error that ends a command at once: standard output is closed or full.
#[derive(Debug)]
pub struct CannotPrint;

impl fmt::Display for CannotPrint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cannot write to standard output")
    }
}

pub fn print_line(text: impl fmt::Display) -> Result<()> {
    writeln!(std::io::stdout(), "{text}").context(CannotPrint)
}

/// To the microsecond.
pub fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

/// Writes to standard error. With that closed too, the exit status is all that is left.
pub fn remark(text: impl fmt::Display) {
    let _ = writeln!(std::io::stderr(), "reticulite: {text}");
}
