//! A rank's rows and those around them, as a square matrix of its own.

use std::sync::Arc;

use reticulite_queue::{Element, Halo, Queue, Result};

use super::ghosts::Numbering;
use crate::{Csr, CsrLayout};

/// Where a square distributed matrix is cut for one rank.
pub struct Subdomain {
    /// The rows that it has from other ranks, unless it has no overlap.
    pub halo: Option<Arc<Halo>>,
    layout: Arc<CsrLayout>,
}

impl Subdomain {
    /// The rows within `overlap` steps of this rank's, which come first, and the matrix among them.
    pub fn new<T: Element, L>(queue: &Queue, a: &Csr<T, L>, overlap: usize) -> Result<(Self, Csr<T, L>)> {
        let mut halo = a.distribution.as_ref().filter(|_| overlap > 0).map(|it| it.columns.clone());
        for _ in 1..overlap {
            let Some(inner) = &halo else { break };
            let ghosts = Numbering::of(inner).joined(a.borrow(queue, inner)?.columns());
            halo = Some(Halo::new(inner.owners(), ghosts)?.into());
        }
        let matrix = cut(queue, a, halo.as_deref())?;
        Ok((Self { halo, layout: matrix.layout.clone() }, matrix))
    }

    /// The matrix for new values.
    pub fn matrix<T: Element, L>(&self, queue: &Queue, a: &Csr<T, L>) -> Result<Csr<T, L>> {
        cut(queue, a, self.halo.as_deref())?.in_layout(&self.layout)
    }
}

fn cut<T: Element, L>(queue: &Queue, a: &Csr<T, L>, halo: Option<&Halo>) -> Result<Csr<T, L>> {
    match halo {
        Some(halo) => a.stacked(queue, halo, &a.borrow(queue, halo)?, halo.ghosts()),
        None if a.cols() == a.own_cols() => Ok(a.local()),
        None => a.first_columns(queue, a.own_cols()),
    }
}
