//! New values for an old pattern, in the order that the caller first supplied them.

use std::sync::Arc;

use reticulite_queue::{Buffer, Element, Queue, Result, View, ensure};

use super::{CsrLayout, Rows};
use crate::layout::on_host;
use crate::{Csr, Device, Layout, Matrix, Symmetry};

/// Where each supplied value went.
pub(crate) struct Order {
    places: Vec<usize>,
    /// For one triangle, the place across the diagonal, which on the diagonal is the same.
    mirrors: Vec<usize>,
    symmetry: Symmetry,
}

impl Order {
    /// None if the values are stored as they were supplied.
    pub fn find(
        rows: Rows,
        supplied: impl Iterator<Item = (usize, usize)> + Clone,
        count: usize,
        symmetry: Symmetry,
    ) -> Option<Self> {
        let locate = |across: bool| {
            let mut places = Vec::with_capacity(count);
            places.extend(
                supplied.clone().filter_map(|(i, j)| if across { rows.find(j, i) } else { rows.find(i, j) }),
            );
            places
        };
        let (places, mirrors) =
            (locate(false), if symmetry == Symmetry::Full { Vec::new() } else { locate(true) });
        let unchanged = places.iter().copied().eq(0..rows.columns.len());
        (!unchanged).then_some(Self { places, mirrors, symmetry })
    }

    fn store<T: Element>(&self, supplied: &[T], stored: &mut [T]) {
        for (k, (&place, &value)) in self.places.iter().zip(supplied).enumerate() {
            stored[place] += value;
            if let Some(&mirror) = self.mirrors.get(k).filter(|&&mirror| mirror != place) {
                stored[mirror] += self.symmetry.mirror(value);
            }
        }
    }

    fn recover<T: Element>(&self, stored: &[T]) -> Vec<T> {
        let mut left = stored.to_vec();
        self.places.iter().map(|&place| std::mem::replace(&mut left[place], T::zero())).collect()
    }
}

/// The pattern of a [`Csr`] matrix and the order in which its values were supplied, without the values.
#[derive(Clone)]
pub struct Pattern {
    layout: Arc<CsrLayout>,
    order: Option<Arc<Order>>,
}

impl Pattern {
    /// The matrix with this pattern and new values, on the queue's device, where the pattern must be.
    /// The values come from any location, in the order first supplied: duplicates and stored zeros included.
    pub fn with_values<'a, T: Element>(
        &self,
        queue: &Queue,
        values: impl Into<View<'a, T>>,
    ) -> Result<Csr<T, Device>> {
        let (values, stored) = (values.into(), self.layout.slots());
        let expected = self.order.as_ref().map_or(stored, |order| order.places.len());
        ensure!(
            values.len() == expected,
            "there are {} new values, but the matrix was made from {expected}",
            values.len()
        );
        queue.expect("the matrix", self.layout.offsets.location())?;
        let values = match &self.order {
            None => Buffer::copy_of(queue, values)?,
            Some(order) => {
                let mut sorted = Buffer::zeros(&Queue::cpu(), "the new values", stored)?;
                order.store(&values.read()?, sorted.host_mut()?);
                if sorted.location() == queue.location() { sorted } else { Buffer::copy_of(queue, &sorted)? }
            }
        };
        Ok(Matrix::from_parts(self.layout.clone(), Arc::new(values), self.order.clone()))
    }
}

impl<T: Element, L> Csr<T, L> {
    /// The pattern, to be given new values later. It shares the matrix's indices.
    pub fn pattern(&self) -> Pattern {
        Pattern { layout: self.layout.clone(), order: self.order.clone() }
    }
}

impl<T: Element> Csr<T> {
    /// The values in the order first supplied, which is the order that new values are given in.
    /// The first of several duplicates holds their sum. For the stored order, see [`arrays`](Self::arrays).
    pub fn values(&self) -> &[T] {
        let stored = on_host(&self.values);
        self.order.as_ref().map_or(stored, |order| self.supplied.get_or_init(|| order.recover(stored)))
    }
}
