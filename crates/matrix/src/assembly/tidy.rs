//! Sorts rows by column and sums their duplicates.

use reticulite_queue::{Element, Result};

use super::{CsrArrays, MIRRORED, Symmetry};

/// Fewer entries than this are not worth a second thread.
const SERIAL_ENTRIES: usize = 1 << 15;

impl<T: Element> CsrArrays<T> {
    pub(super) fn tidy(mut self) -> Result<Self> {
        if sort_rows(&self.offsets, &mut self.columns, &mut self.values) {
            self.sum_duplicates()?;
        }
        Ok(self)
    }

    fn sum_duplicates(&mut self) -> Result<()> {
        let Self { offsets, columns, values, .. } = self;
        let (mut read, mut kept) = (0, 0);
        for (row, offset) in offsets[1..].iter_mut().enumerate() {
            let end = *offset as usize;
            while read < end {
                let (marked, mut sum) = (columns[read], values[read]);
                read += 1;
                while read < end && unmarked(columns[read]) == unmarked(marked) {
                    if columns[read] != marked {
                        return Err(Symmetry::given_twice(row, unmarked(marked) as usize));
                    }
                    sum += values[read];
                    read += 1;
                }
                (columns[kept], values[kept]) = (unmarked(marked), sum);
                kept += 1;
            }
            *offset = kept as u64;
        }
        columns.truncate(kept);
        columns.shrink_to_fit();
        values.truncate(kept);
        values.shrink_to_fit();
        Ok(())
    }
}

fn unmarked(column: u32) -> u32 {
    column & !MIRRORED
}

/// Sorts each row, and tells whether any has duplicates. Only such rows keep their [`MIRRORED`] marks.
pub(crate) fn sort_rows<T: Copy + Send>(offsets: &[u64], columns: &mut [u32], values: &mut [T]) -> bool {
    let local = |offset: u64| (offset - offsets[0]) as usize;
    if columns.len() > SERIAL_ENTRIES && offsets.len() > 2 {
        let middle = offsets.len() / 2;
        let cut = local(offsets[middle]);
        let (columns, values) = (columns.split_at_mut(cut), values.split_at_mut(cut));
        let (low, high) = rayon::join(
            || sort_rows(&offsets[..=middle], columns.0, values.0),
            || sort_rows(&offsets[middle..], columns.1, values.1),
        );
        return low || high;
    }
    let rising = |columns: &[u32]| columns.is_sorted_by(|&a, &b| unmarked(a) < unmarked(b));
    let (mut pairs, mut duplicates) = (Vec::new(), false);
    for ends in offsets.windows(2) {
        let row = local(ends[0])..local(ends[1]);
        let (columns, values) = (&mut columns[row.clone()], &mut values[row]);
        if !rising(columns) {
            pairs.extend(columns.iter().copied().zip(values.iter().copied()));
            // Stable, so that duplicates are summed in the order given.
            pairs.sort_by_key(|pair| unmarked(pair.0));
            for (k, pair) in pairs.drain(..).enumerate() {
                (columns[k], values[k]) = pair;
            }
            if !rising(columns) {
                duplicates = true;
                continue;
            }
        }
        columns.iter_mut().for_each(|column| *column = unmarked(*column));
    }
    duplicates
}
