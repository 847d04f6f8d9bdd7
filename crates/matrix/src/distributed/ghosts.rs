//! A rank numbers its own columns first, and then its ghosts in global order. So ghosts can come and go with no
//! row sorted again.

use std::ops::Range;
use std::sync::Arc;

use reticulite_queue::{Buffer, Distribution, Element, Halo, Kind, Partition, Queue, Result, Twin, ViewMut};

use super::WHAT;
use crate::twin::{PATTERN_SOURCE, map_rows, words};
use crate::{Csr, CsrLayout, Layout, Matrix};

/// Formats and passes group rows in numbers that divide this.
const BLOCK: usize = 512;
/// A format's padding reads up to this far past a column.
const REACH: usize = 64;

fn twin(name: &'static str, threads: usize) -> Twin {
    Twin { source: &[PATTERN_SOURCE, include_str!("ghosts.cu")], name, kind: Kind::F64, threads }
}

/// The global indices of a rank's columns.
#[derive(Clone, Copy)]
pub(super) struct Numbering<'a> {
    pub owners: &'a Partition,
    pub ghosts: &'a [u64],
}

impl<'a> Numbering<'a> {
    pub fn of(halo: &'a Halo) -> Self {
        Self { owners: halo.owners(), ghosts: halo.ghosts() }
    }

    pub fn len(self) -> usize {
        self.owners.own() + self.ghosts.len()
    }

    pub fn global(self, column: u32) -> u64 {
        let ghost = (column as usize).checked_sub(self.owners.own());
        ghost.map_or(self.owners.first() + u64::from(column), |ghost| self.ghosts[ghost])
    }

    #[inline]
    pub fn local(self, column: u64) -> Option<usize> {
        let (own, offset) = (self.owners.own(), column.wrapping_sub(self.owners.first()) as usize);
        if offset < own {
            Some(offset)
        } else {
            self.ghosts.binary_search(&column).ok().map(|ghost| own + ghost)
        }
    }

    /// The ghosts, with those among these columns.
    pub fn joined(self, columns: impl Iterator<Item = u64>) -> Vec<u64> {
        let own = self.owners.block(self.owners.ranks().rank());
        // Neighbouring rows repeat their columns, so a small table of the latest spares most of the sorting.
        let mut latest = [u64::MAX; 4096];
        let is_new = |&column: &u64| {
            !own.contains(&column) && std::mem::replace(&mut latest[column as usize % 4096], column) != column
        };
        let mut ghosts: Vec<_> = columns.filter(is_new).chain(self.ghosts.iter().copied()).collect();
        ghosts.sort_unstable();
        ghosts.dedup();
        ghosts
    }
}

impl CsrLayout {
    /// Writes the columns in another numbering with the same owners, which has each ghost that is used.
    pub(super) fn renumber(
        &self,
        queue: &Queue,
        from: Numbering,
        to: Numbering,
        mut columns: ViewMut<u32>,
    ) -> Result<()> {
        let (own, entries) = (from.owners.own(), self.slots());
        assert_eq!((self.cols, columns.len()), (from.len(), entries));
        if from.ghosts == to.ghosts {
            return columns.copy_from(&self.columns);
        }
        let places: Vec<_> = from.ghosts.iter().map(|&ghost| to.local(ghost).unwrap_or(0) as u32).collect();
        let on_device = Buffer::copy_of(queue, &places)?;
        let words = words![entries, own, on_device, self.columns, columns];
        let rust = || {
            let old = self.columns.host()?;
            map_rows(columns.host_mut()?, entries, |k| {
                (old[k] as usize).checked_sub(own).map_or(old[k], |ghost| places[ghost])
            })
        };
        // SAFETY: there is a place for each ghost, and room for each entry.
        unsafe { queue.twin(twin("renumber_ghosts", entries), &words, rust) }
    }

    /// Whether each ghost is used, and the longest run of rows that come near none.
    fn survey(&self, queue: &Queue, own: usize) -> Result<(Vec<u32>, Range<usize>)> {
        let (rows, near) = (self.shape().0, own.saturating_sub(REACH));
        let mut used = Buffer::<u32>::zeros(queue, WHAT, self.cols - own)?;
        let mut waits = Buffer::<u32>::zeros(queue, WHAT, rows.div_ceil(BLOCK))?;
        let words = words![self, own, near, BLOCK, used, waits];
        let rust = || {
            let (pattern, used, waits) = (self.host(), used.host_mut()?, waits.host_mut()?);
            for row in 0..rows {
                for &column in
                    pattern.columns(row).iter().rev().take_while(|&&column| column as usize >= near)
                {
                    waits[row / BLOCK] = 1;
                    (column as usize).checked_sub(own).inspect(|&ghost| used[ghost] = 1);
                }
            }
            Ok(())
        };
        // SAFETY: there is a mark for each ghost, and for each block of rows.
        unsafe { queue.twin(twin("mark_ghosts", rows), &words, rust)? };
        let (mut longest, mut first) = (0..0, 0);
        for run in waits.to_vec()?.split(|&waits| waits != 0) {
            longest = std::cmp::max_by_key(
                longest,
                first * BLOCK..(first + run.len()) * BLOCK,
                ExactSizeIterator::len,
            );
            first += run.len() + 1;
        }
        Ok((used.to_vec()?, longest))
    }
}

impl<T: Element, L> Csr<T, L> {
    /// This rank's rows as a part of a distributed matrix, without the ghosts that they do not use.
    pub(super) fn distributed(&self, queue: &Queue, rows: &Partition, columns: Numbering) -> Result<Self> {
        let (used, interior) = self.layout.survey(queue, columns.owners.own())?;
        let ghosts: Vec<_> =
            columns.ghosts.iter().zip(used).filter(|ghost| ghost.1 != 0).map(|ghost| *ghost.0).collect();
        let (kept, mut layout) = (Numbering { ghosts: &ghosts, ..columns }, self.layout.clone());
        if kept.len() < columns.len() {
            let mut indices = Buffer::unspecified(queue, WHAT, self.entries())?;
            layout.renumber(queue, columns, kept, indices.view_mut())?;
            layout = CsrLayout {
                cols: kept.len(),
                offsets: Buffer::copy_of(queue, &layout.offsets)?,
                columns: indices,
            }
            .into();
        }
        let distribution =
            Distribution { rows: rows.clone(), columns: Halo::new(columns.owners, ghosts)?.into(), interior };
        Ok(Matrix::from_parts(layout, self.values.clone(), self.order.clone())
            .spread(Some(Arc::new(distribution))))
    }
}
