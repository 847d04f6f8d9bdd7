//! The real tridiagonal eigenproblem that a reduction leaves.

use reticulite_queue::Kind;

use super::descend;
use super::divide::{Tree, rising};
use crate::Result;
use crate::block::Work;
use crate::householder::unit_scale;
use crate::library::Library;

pub(crate) struct Spectrum {
    /// All eigenvalues, rising.
    pub values: Vec<f64>,
    /// The place of each in the tree.
    order: Vec<usize>,
    tree: Tree,
    kind: Kind,
}

impl Spectrum {
    /// To the accuracy of this kind. The matrix is not empty.
    pub fn new(kind: Kind, mut diagonal: Vec<f64>, mut beside: Vec<f64>) -> Result<Self> {
        beside.resize(diagonal.len(), 0.0);
        let scale =
            unit_scale(diagonal.iter().chain(&beside).fold(0.0, |largest, entry| entry.abs().max(largest)));
        diagonal.iter_mut().chain(&mut beside).for_each(|entry| *entry *= scale);
        let tree = Tree::new(&mut diagonal, &beside, kind.epsilon())?;
        let order = rising(&tree.values);
        let values = order.iter().map(|&index| tree.values[index] / scale).collect();
        Ok(Self { values, order, tree, kind: kind.real() })
    }

    /// Some eigenvectors, as the rows of a real matrix.
    pub fn vectors(&self, on: &dyn Library, wanted: std::ops::Range<usize>) -> Result<Work> {
        let rows = on.work(self.kind, wanted.len(), self.values.len())?;
        descend::vectors(on, &self.tree, &self.order[wanted], rows.all()).map(|()| rows)
    }
}
