//! Moving entries between CSR and the formats that can say where each of theirs is.

use reticulite_queue::{Buffer, Element, Kind, Queue, Result, RowKernel, Twin, View, ViewMut};

use crate::layout::CsrParts;
use crate::twin::{Disjoint, each_row, entry_threads, map_rows, to_offsets, words};
use crate::{CsrLayout, Layout};

/// The kernels that work on any struct with the typedef `Layout`.
pub(crate) const CONVERT_SOURCE: &str = include_str!("convert.cu");

/// A layout whose rows can be walked, in Rust and through its CUDA struct's `row` and `slot`.
pub(crate) trait Addressable: Layout {
    /// The source of its struct and the typedef, then of [`CONVERT_SOURCE`].
    const TWINS: &'static [&'static str];
    /// The same, with the block product's source at the end instead.
    const BLOCK_TWINS: &'static [&'static str];
    /// Whether padding looks like a stored zero, so that all zeros are dropped on the way to CSR.
    const DROPS_ZEROS: bool;

    fn fields(&self) -> Vec<u64>;
    /// The slot of the entry that stands at `position` in its row. No two entries share one.
    fn slot(&self, row: usize, position: usize, column: usize) -> usize;
    /// Calls `visit(column, slot)` along a row.
    fn each(&self, row: usize, visit: impl FnMut(usize, usize));
}

/// The methods of [`Convertible`](crate::Convertible) that any [`Addressable`] layout has.
macro_rules! by_walking_rows {
    () => {
        unsafe fn to_csr<T: Element>(
            self: &Arc<Self>,
            queue: &Queue,
            values: &Arc<reticulite_queue::Buffer<T>>,
        ) -> Result<$crate::layout::CsrParts<T>> {
            // SAFETY: the caller's promise.
            unsafe { $crate::convert::to_csr(&**self, queue, values) }
        }

        unsafe fn multiply_block<T: Element, L>(
            a: &Matrix<T, Self, L>,
            queue: &Queue,
            product: $crate::BlockProduct<T>,
        ) -> Result<()> {
            // SAFETY: the caller's promise.
            unsafe { $crate::block::multiply(a, queue, product) }
        }
    };
}
pub(crate) use by_walking_rows;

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
    let words = words![layout.fields(), csr, from, to];
    let rust = || from.host().and_then(|from| scatter(layout, csr, to.host_mut()?, |entry| from[entry]));
    // SAFETY: the caller's promise.
    unsafe { queue.twin(twin::<F>("fill", T::KIND, entry_threads(csr)), &words, rust) }
}

/// # Safety
/// See [`Convertible::to_csr`](crate::Convertible::to_csr).
pub(crate) unsafe fn to_csr<F: Addressable, T: Element>(
    layout: &F,
    queue: &Queue,
    from: &Buffer<T>,
) -> Result<CsrParts<T>> {
    let ((rows, cols), what) = (layout.shape(), "the csr format");
    let kept = |value: T| !(F::DROPS_ZEROS && value.is_zero());
    let (twin, mut offsets) =
        (twin::<F>("list_entries", T::KIND, rows), Buffer::<u64>::zeros(queue, what, rows + 1)?);
    let shared = words![layout.fields(), rows, F::DROPS_ZEROS, from, offsets];
    let count = || {
        let from = from.host()?;
        map_rows(offsets.host_mut()?, rows, |row| {
            let mut count = 0;
            layout.each(row, |_, slot| count += u64::from(kept(from[slot])));
            count
        })
    };
    // SAFETY: each thread reads its row's slots and writes its count.
    unsafe { queue.twin(twin, &words![shared, 0, 0], count)? };
    let entries = to_offsets(queue, &mut offsets)?;
    let (mut columns, mut values) =
        (Buffer::zeros(queue, what, entries)?, Buffer::zeros(queue, what, entries)?);
    let words = words![shared, columns, values];
    let list = || {
        let (from, offsets) = (from.host()?, offsets.host()?);
        let (columns, values) = (Disjoint::new(columns.host_mut()?), Disjoint::new(values.host_mut()?));
        each_row(rows, |row| {
            let mut entry = offsets[row] as usize;
            layout.each(row, |column, slot| {
                if kept(from[slot]) {
                    // SAFETY: each row has its own range of entries.
                    unsafe {
                        columns.write(entry, column as u32);
                        values.write(entry, from[slot]);
                    }
                    entry += 1;
                }
            });
        })
    };
    // SAFETY: each thread writes as many entries as it counted, from its offset.
    unsafe { queue.twin(twin, &words, list)? };
    Ok((CsrLayout { cols, offsets, columns }.into(), values.into()))
}
