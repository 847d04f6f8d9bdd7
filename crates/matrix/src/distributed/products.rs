//! Products and transposes of distributed matrices: each rank borrows the rows that it lacks, and works alone.

use std::sync::Arc;

use reticulite_queue::{Buffer, Distribution, Element, Halo, Partition, Queue, Result, ensure};

use super::WHAT;
use super::borrowed::Entries;
use super::ghosts::Numbering;
use crate::{Csr, CsrLayout, Device, Matrix, TriplePlan};

impl<T: Element, L> Csr<T, L> {
    fn expect_factor_of(&self, left: &Distribution) -> Result<()> {
        ensure!(
            self.distribution.is_some() && self.row_owners() == *left.columns.owners(),
            "a product's factors are spread over the ranks in different ways"
        );
        Ok(())
    }

    pub(crate) fn times_across(&self, queue: &Queue, distribution: &Distribution, b: &Self) -> Result<Self> {
        b.expect_factor_of(distribution)?;
        let (extended, ghosts) = b.extended(queue, &distribution.columns)?;
        let columns = Numbering { ghosts: &ghosts, ..b.numbering() };
        self.local().times(queue, &extended)?.distributed(queue, &distribution.rows, columns)
    }

    /// From the transpose of this rank's rows, whose last rows belong to other ranks.
    pub(crate) fn transpose_across(
        &self,
        queue: &Queue,
        Distribution { rows, columns, .. }: &Distribution,
    ) -> Result<Self> {
        let (owners, own) = (columns.owners(), columns.owners().own());
        let theirs = Buffer::copy_of(queue, &(own as u32..self.rows() as u32).collect::<Vec<_>>())?;
        let theirs = self.pick_rows(queue, theirs.view())?.to_host()?;
        let address = |(k, j, value): (usize, usize, T)| {
            (owners.owner(columns.ghosts()[k]), [columns.ghosts()[k], rows.first() + j as u64], value)
        };
        let received = Entries::deliver(rows.ranks(), theirs.triplets().map(address))?;
        let ghosts = Numbering { owners: rows, ghosts: &[] }.joined(received.columns());
        let (numbering, mut mine) = (Numbering { owners: rows, ghosts: &ghosts }, self.clone());
        if (own, numbering.len()) != (self.rows(), self.cols()) {
            let entries = self.entries() - theirs.entries();
            let offsets = Buffer::copy_of(queue, self.layout.offsets.view().slice(0..own + 1)?)?;
            let columns = Buffer::copy_of(queue, self.layout.columns.view().slice(0..entries)?)?;
            let values = Buffer::copy_of(queue, self.values.view().slice(0..entries)?)?;
            mine = Matrix::from_parts(
                CsrLayout { cols: numbering.len(), offsets, columns }.into(),
                values.into(),
                None,
            );
        }
        if !ghosts.is_empty() {
            let arrays = received.arrays(own, |row| Some((row - owners.first()) as usize), numbering)?;
            mine = mine.add(queue, T::one(), &Csr::from_arrays(arrays)?.to_device(queue)?, T::one())?;
        }
        mine.distributed(queue, owners, numbering)
    }
}

impl<T: Element> Csr<T, Device> {
    /// This matrix, whose rows are a rank's rows of `model`, as a block on the diagonal of a distributed one.
    pub fn on_diagonal_beside(self, queue: &Queue, model: &Self) -> Result<Self> {
        let Some(distribution) = &model.distribution else { return Ok(self) };
        ensure!(self.rows() == model.rows(), "a block of {} rows meets {}", self.rows(), model.rows());
        let owners = &Partition::new(distribution.rows.ranks(), self.cols())?;
        self.distributed(queue, &distribution.rows, Numbering { owners, ghosts: &[] })
    }

    /// This matrix, with some or all of the entries that `model` has, spread as that is.
    pub fn spread_like(self, model: &Self) -> Self {
        let fits = model.distribution.is_none() || (self.rows(), self.cols()) == (model.rows(), model.cols());
        assert!(fits, "the matrices have one shape");
        self.spread(model.distribution.clone())
    }

    /// The identity, with its rows owned in one way and its columns in another.
    pub fn handover(queue: &Queue, rows: &Partition, columns: &Partition) -> Result<Self> {
        let (offsets, count) = ((0..=rows.own()).collect::<Vec<_>>(), rows.own());
        let indices: Vec<_> = rows.block(rows.ranks().rank()).collect();
        Self::from_own_rows(queue, [rows, columns], &offsets, &indices, &vec![T::one(); count])
    }
}

/// What a distributed RAP needs besides the product of a rank's R with A and P, both extended.
pub(crate) struct Across<T, L> {
    pub r: Csr<T, L>,
    pub p: Csr<T, L>,
    extended: Arc<CsrLayout>,
    product: (Arc<CsrLayout>, Option<Arc<Distribution>>),
}

impl<T: Element, L> Across<T, L> {
    pub fn plan(
        queue: &Queue,
        r: Csr<T, L>,
        a: &Csr<T, L>,
        p: Csr<T, L>,
    ) -> Result<(TriplePlan<T, L>, Csr<T, L>)> {
        let (left, middle) =
            r.distribution.as_ref().zip(a.distribution.as_ref()).ok_or_else(super::not_distributed)?;
        a.expect_factor_of(left).and(p.expect_factor_of(middle))?;
        let (extended, ghosts) = a.extended(queue, &left.columns)?;
        let (right, ghosts) = p.extended(queue, &Halo::new(middle.columns.owners(), ghosts)?)?;
        let (mut plan, product) = TriplePlan::with_product(queue, r.local(), &extended, right)?;
        let product =
            product.distributed(queue, &left.rows, Numbering { ghosts: &ghosts, ..p.numbering() })?;
        let kept = (product.layout.clone(), product.distribution.clone());
        plan.across = Some(Self { r, p, extended: extended.layout, product: kept }.into());
        Ok((plan, product))
    }

    /// `multiply` is the rank's own plan.
    pub fn multiply(
        &self,
        queue: &Queue,
        a: &Csr<T, L>,
        multiply: impl FnOnce(&Csr<T, L>) -> Result<Csr<T, L>>,
    ) -> Result<Csr<T, L>> {
        let left = self
            .r
            .distribution
            .as_ref()
            .filter(|_| a.distribution.is_some())
            .ok_or_else(super::not_distributed)?;
        let product = multiply(&a.extended(queue, &left.columns)?.0.in_layout(&self.extended)?)?;
        Ok(product.in_layout(&self.product.0)?.spread(self.product.1.clone()))
    }
}

impl<T: Element, L> Csr<T, L> {
    /// The values in a pattern that was made the same way, and that a plan knows.
    pub(super) fn in_layout(&self, layout: &Arc<CsrLayout>) -> Result<Self> {
        ensure!(self.entries() == layout.columns.len(), "the new values of {WHAT} belong to another pattern");
        Ok(Matrix::from_parts(layout.clone(), self.values.clone(), None))
    }
}
