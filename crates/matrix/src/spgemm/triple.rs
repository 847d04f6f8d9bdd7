//! The product RAP, which makes a coarse level.

use reticulite_queue::{Buffer, Element, Location, Queue, Result};

use super::{ProductPlan, WHAT, expect_factors};
use crate::Csr;
use crate::distributed::Across;
use crate::twin::map_rows;

/// R(AP) for fixed R and P, and any values of A.
pub struct TriplePlan<T, L> {
    r: Csr<T, L>,
    p: Csr<T, L>,
    /// None if the outer product adds up A's columns itself, so that AP is never stored.
    inner: Option<ProductPlan>,
    outer: ProductPlan,
    /// If the factors are distributed. The others are then this rank's, with the rows that it borrowed.
    pub(crate) across: Option<Box<Across<T, L>>>,
}

impl<T: Element, L> TriplePlan<T, L> {
    /// The plan, and the product.
    pub fn with_product(
        queue: &Queue,
        r: Csr<T, L>,
        a: &Csr<T, L>,
        p: Csr<T, L>,
    ) -> Result<(Self, Csr<T, L>)> {
        if a.distribution.is_some() {
            return Across::plan(queue, r, a, p);
        }
        expect_factors(queue, a, &p)?;
        let (inner, (outer, product)) = match labels(queue, &p)? {
            Some(labels) => (None, ProductPlan::with_merged_product(queue, &r, a, Some((labels, p.cols())))?),
            None => {
                let (inner, ap) = ProductPlan::with_product(queue, a, &p)?;
                (Some(inner), ProductPlan::with_product(queue, &r, &ap)?)
            }
        };
        Ok((Self { r, p, inner, outer, across: None }, product))
    }

    /// R and P.
    pub fn factors(&self) -> [&Csr<T, L>; 2] {
        self.across.as_ref().map_or([&self.r, &self.p], |across| [&across.r, &across.p])
    }

    /// The product for a matrix that shares its pattern with the one planned for.
    pub fn multiply(&self, queue: &Queue, a: &Csr<T, L>) -> Result<Csr<T, L>> {
        let multiply = |a: &Csr<T, L>| {
            let ap = self.inner.as_ref().map(|inner| inner.multiply(queue, a, &self.p)).transpose()?;
            self.outer.multiply(queue, &self.r, ap.as_ref().unwrap_or(a))
        };
        self.across.as_ref().map_or_else(|| multiply(a), |across| across.multiply(queue, a, multiply))
    }
}

/// On the CPU, if no row of P has more than a single 1: the column of that, or P's width.
fn labels<T: Element, L>(queue: &Queue, p: &Csr<T, L>) -> Result<Option<Buffer<u32>>> {
    let rows = p.layout.host();
    if queue.location() != Location::Host
        || rows.offsets.windows(2).any(|row| row[1] - row[0] > 1)
        || p.values.host()?.iter().any(|value| !value.is_one())
    {
        return Ok(None);
    }
    let (mut labels, none) = (Buffer::unspecified(queue, WHAT, p.rows())?, p.cols() as u32);
    let label = |row| rows.columns(row).first().copied().unwrap_or(none);
    queue.install(|| map_rows(labels.host_mut()?, rows.offsets.len() - 1, label))?;
    Ok(Some(labels))
}
