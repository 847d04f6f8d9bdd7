//! Matrices as text, from any location.

use std::fmt::{self, Display, Formatter};

use reticulite_queue::{Element, Result};

use crate::dense::queue_at;
use crate::{Convertible, Csr, DenseView, Matrix};

/// A matrix with no more rows or columns than this is printed as a table.
const TABLE: usize = 12;
/// Of a larger one, this many entries are listed, unless `{:#}` asks for all.
const LISTED: usize = 20;

impl<T: Element, F: Convertible, L> Display for Matrix<T, F, L> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let on_host = || -> Result<Csr<T>> { self.to_csr(&queue_at(self.location())?)?.to_host() };
        write!(f, "{self:?}")?;
        let a = match on_host() {
            Ok(a) => a,
            Err(error) => return write!(f, ", which cannot be read: {error}"),
        };
        let precision = f.precision();
        let text =
            |value: T| precision.map_or_else(|| value.to_string(), |digits| format!("{value:.digits$}"));
        if a.rows().max(a.cols()) > TABLE {
            let shown = if f.alternate() { a.entries() } else { LISTED };
            a.triplets()
                .take(shown)
                .try_for_each(|(i, j, value)| write!(f, "\n  ({i}, {j})  {}", text(value)))?;
            return if a.entries() > shown {
                write!(f, "\n  and {} more", a.entries() - shown)
            } else {
                Ok(())
            };
        }
        let mut cells = vec![vec![".".to_string(); a.cols()]; a.rows()];
        a.triplets().for_each(|(i, j, value)| cells[i][j] = text(value));
        let width = cells.iter().flatten().map(String::len).max().unwrap_or(0);
        cells.iter().try_for_each(|row| {
            writeln!(f).and_then(|()| row.iter().try_for_each(|cell| write!(f, "  {cell:>width$}")))
        })
    }
}

/// Prints a copy on the host.
impl<T: Element> Display for DenseView<'_, T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.to_host() {
            Ok(a) => a.fmt(f),
            Err(error) => write!(f, "a matrix on {}, which cannot be read: {error}", self.location()),
        }
    }
}
