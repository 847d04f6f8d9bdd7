//! Reading only a block of a file's rows, as each of several ranks does.

use std::cell::Cell;
use std::ops::Range;

use reticulite_matrix::{CsrArrays, Symmetry};
use reticulite_queue::Element;

use crate::{Columns, Result, System};

/// Picks the rows to keep, once it is known how many the file has.
pub(crate) struct Keep<'a> {
    choose: &'a dyn Fn(usize) -> Range<usize>,
    /// The file's rows, once a reader has asked.
    pub total: Cell<Option<usize>>,
}

impl<'a> Keep<'a> {
    pub fn new(choose: &'a dyn Fn(usize) -> Range<usize>) -> Self {
        Self { choose, total: Cell::new(None) }
    }

    /// Whoever asks leaves the others out.
    pub fn rows(&self, total: usize) -> Range<usize> {
        self.total.set(Some(total));
        let rows = (self.choose)(total);
        rows.start.min(rows.end).min(total)..rows.end.min(total)
    }

    /// Cuts what a reader has read whole.
    pub fn cut<T: Element>(&self, system: System<T>) -> System<T> {
        if self.total.get().is_some() {
            return system;
        }
        let (own, System { matrix, rhs, dense }) = (self.rows(system.matrix.rows()), system);
        if own.len() == matrix.rows() {
            return System { matrix, rhs, dense };
        }
        let offsets = &matrix.offsets[own.start..=own.end];
        let entries = offsets[0] as usize..offsets[own.len()] as usize;
        let matrix = CsrArrays {
            cols: matrix.cols,
            offsets: offsets.iter().map(|offset| offset - offsets[0]).collect(),
            columns: matrix.columns[entries.clone()].into(),
            values: matrix.values[entries].into(),
        };
        System { matrix, rhs: rhs.map(|rhs| rhs.cut(own)), dense }
    }
}

impl<T: Element> Columns<T> {
    pub(crate) fn cut(self, own: Range<usize>) -> Self {
        if own.len() == self.rows {
            return self;
        }
        let values =
            (0..self.cols).flat_map(|j| &self.values[j * self.rows..][own.clone()]).copied().collect();
        Self { rows: own.len(), cols: self.cols, values }
    }
}

/// The block's rows, from the entries that have their row in it, or if they are a triangle's, their column.
pub(crate) fn assemble<T: Element>(
    own: Range<usize>,
    cols: usize,
    entries: &[(u32, u32, T)],
    symmetry: Symmetry,
) -> Result<CsrArrays<T>> {
    let mirrored = || entries.iter().filter(|(i, j, _)| i != j && symmetry != Symmetry::Full);
    if mirrored().any(|(i, j, _)| i < j) && mirrored().any(|(i, j, _)| i > j) {
        let mut places: Vec<_> = mirrored().map(|&(i, j, _)| (i.max(j), i.min(j), i < j)).collect();
        places.sort_unstable();
        if let Some([(i, j, _), _]) = places
            .windows(2)
            .find(|pair| pair[0] != pair[1] && (pair[0].0, pair[0].1) == (pair[1].0, pair[1].1))
        {
            return Err(Symmetry::given_twice(*i as usize, *j as usize).into());
        }
    }
    let all = entries.iter().copied().chain(mirrored().map(|&(i, j, value)| (j, i, symmetry.mirror(value))));
    let kept = all.filter(|entry| own.contains(&(entry.0 as usize)));
    Ok(CsrArrays::assemble(
        (own.len(), cols),
        kept.map(|(i, j, value)| (i as usize - own.start, j as usize, value)),
        Symmetry::Full,
    )?)
}
