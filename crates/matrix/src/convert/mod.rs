//! Moving entries between CSR and the formats that can say where each of theirs is.

use rayon::prelude::*;
use reticulite_queue::{Buffer, Element, Kind, Queue, Result, RowKernel, Twin, View, ViewMut};

use crate::layout::{CsrParts, element_at};
use crate::{CsrLayout, Layout};

/// The kernels that work on any struct with the typedef `Layout`.
pub(crate) const CONVERT_SOURCE: &str = include_str!("convert.cu");

/// Rows that a rayon job takes at least.
pub(crate) const JOB_ROWS: usize = 4096;

/// A layout whose CUDA struct has twins of `slot` and `each`.
pub(crate) trait Addressable: Layout {
    /// The source of its struct, the typedef, and [`CONVERT_SOURCE`].
    const TWINS: &'static [&'static str];
    /// Whether padding looks like a stored zero, so that all zeros are dropped on the way to CSR.
    const DROPS_ZEROS: bool;

    fn fields(&self) -> Vec<u64>;
    /// The slot of the entry that stands at `position` in its row. No two entries share one.
    fn slot(&self, row: usize, position: usize, column: usize) -> usize;
    /// Calls `visit(column, slot)` along a row.
    fn each(&self, row: usize, visit: impl FnMut(usize, usize));
}

/// A slice that threads write at places that they know to be theirs alone.
pub(crate) struct Disjoint<T>(*mut [T]);

// SAFETY: threads only write, and never the same element.
unsafe impl<T: Send> Sync for Disjoint<T> {}

impl<T: Copy> Disjoint<T> {
    pub fn new(items: &mut [T]) -> Self {
        Self(items)
    }

    /// # Safety
    /// The slice is still borrowed, and no other thread writes this element.
    #[inline(always)]
    pub unsafe fn write(&self, index: usize, value: T) {
        assert!(index < self.0.len());
        // SAFETY: the index is in range, and the rest is the caller's promise.
        unsafe { self.0.cast::<T>().add(index).write(value) }
    }
}

pub(crate) fn each_row(rows: usize, visit: impl Fn(usize) + Send + Sync) -> Result<()> {
    (0..rows).into_par_iter().with_min_len(JOB_ROWS).for_each(visit);
    Ok(())
}

/// Writes `item(entry)` to the slot of each entry of `csr`.
pub(crate) fn scatter<F: Addressable, U: Copy + Send>(
    layout: &F,
    csr: &CsrLayout,
    to: &mut [U],
    item: impl Fn(usize) -> U + Sync,
) -> Result<()> {
    let (rows, to) = (csr.host(), Disjoint::new(to));
    each_row(csr.rows(), |row| {
        for (position, entry) in rows.range(row).enumerate() {
            // SAFETY: no two entries share a slot.
            unsafe { to.write(layout.slot(row, position, rows.columns[entry] as usize), item(entry)) };
        }
    })
}

pub(crate) fn twin<F: Addressable>(name: &'static str, kind: Kind, threads: usize) -> Twin {
    Twin { source: F::TWINS, name, kind, threads }
}

/// # Safety
/// See [`Layout::fill`].
pub(crate) unsafe fn fill<F: Addressable, T: Element>(
    layout: &F,
    queue: &Queue,
    csr: &CsrLayout,
    from: View<T>,
    to: ViewMut<T>,
) -> Result<()> {
    let words = [layout.fields(), csr.words(), vec![from.address(), to.address()]].concat();
    let rust = || from.host().and_then(|from| scatter(layout, csr, to.host_mut()?, |entry| from[entry]));
    // SAFETY: the caller's promise.
    unsafe { queue.twin(twin::<F>("fill", T::KIND, csr.rows()), &words, rust) }
}

/// # Safety
/// See [`Portable::to_csr`](crate::Portable::to_csr).
pub(crate) unsafe fn to_csr<F: Addressable, T: Element>(
    layout: &F,
    queue: &Queue,
    from: &Buffer<T>,
) -> Result<CsrParts<T>> {
    let ((rows, cols), what) = (layout.shape(), "the csr format");
    let each_kept = |from: &[T], row, visit: &mut dyn FnMut(usize, T)| {
        layout.each(row, |column, slot| {
            if !(F::DROPS_ZEROS && from[slot].is_zero()) {
                visit(column, from[slot]);
            }
        });
    };
    let mut offsets = Buffer::<u64>::zeros(queue, what, rows + 1)?;
    let mut words =
        [layout.fields(), vec![rows as u64, F::DROPS_ZEROS.into(), from.address(), offsets.address()]]
            .concat();
    let count = || {
        let (from, counts) = (from.host()?, offsets.host_mut()?[..rows].par_iter_mut());
        counts
            .with_min_len(JOB_ROWS)
            .enumerate()
            .for_each(|(row, count)| each_kept(from, row, &mut |_, _| *count += 1));
        Ok(())
    };
    // SAFETY: each thread reads its row's slots and writes its count.
    unsafe { queue.twin(twin::<F>("count_entries", T::KIND, rows), &words, count)? };
    queue.scan(&mut offsets)?;
    let entries = element_at(&offsets, rows)?;
    let (mut columns, mut values) =
        (Buffer::zeros(queue, what, entries)?, Buffer::zeros(queue, what, entries)?);
    words.extend([columns.address(), values.address()]);
    let list = || {
        let (from, offsets) = (from.host()?, offsets.host()?);
        let (columns, values) = (Disjoint::new(columns.host_mut()?), Disjoint::new(values.host_mut()?));
        each_row(rows, |row| {
            let mut entry = offsets[row] as usize;
            each_kept(from, row, &mut |column, value| {
                // SAFETY: each row has its own range of entries.
                unsafe {
                    columns.write(entry, column as u32);
                    values.write(entry, value);
                }
                entry += 1;
            });
        })
    };
    // SAFETY: each thread writes as many entries as it counted, from its offset.
    unsafe { queue.twin(twin::<F>("list_entries", T::KIND, rows), &words, list)? };
    Ok((CsrLayout { cols, offsets, columns }.into(), values.into()))
}
