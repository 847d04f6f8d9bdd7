//! A matrix kept inside a machine, in a format chosen at run time, whose values can be replaced.

use std::sync::Arc;

use reticulite_queue::{
    Distribution, Element, Memory, Partition, Queue, Recorder, Result, Vector, View, ViewMut, ensure,
};

use crate::matrix::values_for;
use crate::operator::product;
use crate::{BcsrLayout, Csr, CsrLayout, Layout, Operator, PackedLayout, SlicedLayout};

/// A sparse format with its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// See [`Packed`](crate::Packed).
    Packed,
    /// See [`Hyb`](crate::Hyb).
    Hyb,
    /// See [`Csr`].
    Csr,
    /// See [`Ell`](crate::Ell).
    Ell,
    /// See [`SellP`](crate::SellP).
    SellP {
        /// The rows in a slice.
        height: usize,
        /// What each slice's width is a multiple of.
        alignment: usize,
    },
    /// See [`Bcsr`](crate::Bcsr).
    Bcsr {
        /// The rows and columns in a block. Without it, whichever of 2, 3 and 4 takes the least memory.
        size: Option<usize>,
    },
}

type Fill<T> = dyn Fn(&Queue, View<T>, ViewMut<T>) -> Result<()> + Send + Sync;

/// An operator whose values are state of the machine that its recorder becomes.
#[derive(Clone)]
pub struct Stored<T> {
    pattern: Arc<CsrLayout>,
    layout: Arc<dyn Layout>,
    distribution: Option<Arc<Distribution>>,
    fill: Arc<Fill<T>>,
    values: Vector,
}

impl<T: Element> Stored<T> {
    /// Lays out the matrix's pattern. Its values are zeros until [`load`](Self::load).
    pub fn new<L>(q: &Recorder, a: &Csr<T, L>, format: Format) -> Result<Self> {
        let (queue, csr) = (q.queue(), &a.layout);
        a.expect_on(queue)?;
        match format {
            Format::Csr => Self::with(q, a, csr.clone()),
            Format::Packed => Self::with(q, a, PackedLayout::new(queue, csr, T::KIND)?.into()),
            Format::Hyb => Self::with(q, a, PackedLayout::hyb(queue, csr, T::KIND)?.into()),
            Format::Ell => Self::with(q, a, SlicedLayout::ell(queue, csr, T::KIND)?.into()),
            Format::SellP { height, alignment } => {
                Self::with(q, a, SlicedLayout::sellp(queue, csr, T::KIND, height, alignment)?.into())
            }
            Format::Bcsr { size: Some(size) } => Self::with(q, a, BcsrLayout::new(queue, csr, size)?.into()),
            Format::Bcsr { size: None } => {
                Self::with(q, a, BcsrLayout::smallest(queue, csr, T::KIND)?.into())
            }
        }
    }

    fn with<F: Layout, L>(q: &Recorder, a: &Csr<T, L>, layout: Arc<F>) -> Result<Self> {
        let (values, csr) = (q.adopt(values_for::<T>(q.queue(), &*layout)?), a.layout.clone());
        Ok(Self {
            pattern: a.layout.clone(),
            distribution: a.distribution.clone(),
            layout: layout.clone(),
            // SAFETY: `load` passes values of this pattern, and the vector made here for this layout.
            fill: Arc::new(move |queue, from, to| unsafe { layout.fill(queue, &csr, from, to) }),
            values,
        })
    }

    /// Takes the values of a matrix that shares its pattern with the one it was made from.
    pub fn load<L>(&self, memory: &mut Memory, a: &Csr<T, L>) -> Result<()> {
        ensure!(Arc::ptr_eq(&self.pattern, &a.layout), "the new values belong to another pattern");
        (self.fill)(&memory.queue().clone(), a.values.view(), memory.view_mut(self.values)?)
    }

    /// The bytes that a product reads of it.
    pub fn bytes(&self) -> usize {
        self.values.rows() * size_of::<T>() + self.layout.index_bytes()
    }

    /// Who owns each row.
    pub fn row_owners(&self) -> Partition {
        self.distribution
            .as_ref()
            .map_or_else(|| Partition::alone(self.layout.shape().0), |it| it.rows.clone())
    }

    /// The layout in use.
    pub fn layout(&self) -> &dyn Layout {
        &*self.layout
    }
}

impl<T> Operator for Stored<T> {
    fn apply(&self, q: &Recorder, x: Vector) -> Vector {
        product(q, (self.layout.clone(), &self.distribution), self.values, x)
    }
}
