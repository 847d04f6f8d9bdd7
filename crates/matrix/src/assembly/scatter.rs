//! The counting sort that brings entries to their rows, in the order given.

use reticulite_queue::{Element, Error, Result, check_host_memory};

use super::{CsrArrays, MIRRORED, Symmetry};

/// The room for some consecutive rows.
pub(super) struct Slots<'a, T> {
    first_row: usize,
    first_entry: u64,
    /// The next free place of each row. Once a row is full, that is its end, as CSR offsets have it.
    next: &'a mut [u64],
    columns: &'a mut [u32],
    values: &'a mut [T],
}

impl<T: Element> CsrArrays<T> {
    /// Checks and counts the entries. Each row's start is left where its end belongs, for [`Slots`].
    pub(super) fn with_room_for(
        (rows, cols): (usize, usize),
        entries: impl Iterator<Item = (usize, usize, T)>,
        symmetry: Symmetry,
    ) -> Result<Self> {
        symmetry.check_shape((rows, cols))?;
        check_host_memory("the matrix's row offsets", 8 * rows as u128)?;
        let mut offsets = vec![0u64; rows + 1];
        let lengths = &mut offsets[1..];
        for (k, (i, j, value)) in entries.enumerate() {
            if i >= rows || j >= cols {
                return Err(outside(k, (i, j), (rows, cols)));
            }
            lengths[i] += 1;
            if symmetry != Symmetry::Full {
                if i == j {
                    symmetry.check_diagonal(i, value)?;
                } else {
                    lengths[j] += 1;
                }
            }
        }
        let count = lengths.iter_mut().fold(0, |start, slot| start + std::mem::replace(slot, start));
        check_host_memory("the matrix", u128::from(count) * (4 + size_of::<T>() as u128))?;
        // Zeroed pages take no memory until they are written.
        let values = bytemuck::zeroed_vec(count as usize);
        Ok(Self { cols, offsets, columns: vec![0; count as usize], values })
    }

    pub(super) fn all_slots(&mut self) -> Slots<'_, T> {
        let Self { offsets, columns, values, .. } = self;
        Slots { first_row: 0, first_entry: 0, next: &mut offsets[1..], columns, values }
    }
}

impl<T: Element> Slots<'_, T> {
    pub(super) fn end_row(&self) -> usize {
        self.first_row + self.next.len()
    }

    /// Cuts rows that are still empty into `count` runs with about as many entries each.
    pub(super) fn split(mut self, count: usize) -> Vec<Self> {
        let take_share = |left: usize| {
            let Self { first_row, first_entry, .. } = self;
            let goal = first_entry + (self.columns.len() / left) as u64;
            let rows = self.next.partition_point(|&start| start < goal);
            let entries = self.next.get(rows).map_or(self.columns.len(), |end| (end - first_entry) as usize);
            self.first_row += rows;
            self.first_entry += entries as u64;
            let next = take(&mut self.next, rows);
            let (columns, values) = (take(&mut self.columns, entries), take(&mut self.values, entries));
            Self { first_row, first_entry, next, columns, values }
        };
        (1..=count).rev().map(take_share).collect()
    }

    /// Stores those of the entries, and of their mirror images, that fall in these rows.
    pub(super) fn place(self, entries: impl Iterator<Item = (usize, usize, T)>, symmetry: Symmetry) {
        let mut put = |row: usize, column: u32, value: T| {
            if let Some(next) = self.next.get_mut(row.wrapping_sub(self.first_row)) {
                let at = (*next - self.first_entry) as usize;
                (self.columns[at], self.values[at]) = (column, value);
                *next += 1;
            }
        };
        entries.for_each(|(i, j, value)| {
            put(i, j as u32, value);
            if symmetry != Symmetry::Full && i != j {
                put(j, i as u32 | MIRRORED, symmetry.mirror(value));
            }
        });
    }
}

/// Out of line, so that the counting loop stays short enough to overlap its cache misses.
#[cold]
fn outside(k: usize, (i, j): (usize, usize), (rows, cols): (usize, usize)) -> Error {
    Error::Invalid(format!("entry {k} is at ({i}, {j}), outside a {rows} × {cols} matrix"))
}

fn take<'a, T>(slice: &mut &'a mut [T], count: usize) -> &'a mut [T] {
    let (head, tail) = std::mem::take(slice).split_at_mut(count);
    *slice = tail;
    head
}
