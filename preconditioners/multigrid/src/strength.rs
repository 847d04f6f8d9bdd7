//! What coarsening sees of a matrix: its strong couplings, its hubs and its blocks.

use std::hint::select_unpredictable;

use reticulite_matrix::twin::{Rows, map_rows, words};
use reticulite_matrix::{Csr, Device};
use reticulite_queue::{Buffer, Combine, Element, Queue, Result, simd};

use crate::listing::{Bound, Output, by_rows};
use crate::{WHAT, twin};

/// A row whose other entries add up to less than this share of its diagonal needs no coarse level.
const DOMINANT: f64 = 0.2;
const BLOCK_SIZES: [usize; 5] = [6, 5, 4, 3, 2];

/// A row with more entries is a hub.
pub(crate) fn hub_length<T: Element>(a: &Csr<T, Device>) -> usize {
    64 + 16 * a.entries() / a.rows().max(1)
}

fn count_longer(rows: Rows, length: usize) -> u64 {
    let ends = rows.offsets.get(1..).unwrap_or_default().iter();
    simd!(ends.zip(rows.offsets).map(|(end, start)| u64::from(end - start > length as u64)).sum())
}

/// How much an entry couples its row to another.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Measure {
    /// How far it opposes the diagonal.
    Opposition,
    Modulus,
}

/// The couplings of at least `threshold` times their row's largest, and a diagonal to which the others are added.
/// Those of hubs are never strong.
pub(crate) fn strong<T: Element>(
    queue: &Queue,
    a: &Csr<T, Device>,
    measure: Measure,
    threshold: f64,
) -> Result<Csr<T, Device>> {
    let (rows, values, hub) =
        (a.layout().host(), a.stored_values().host().unwrap_or_default(), hub_length(a));
    let has_hubs = count_longer(rows, hub) > 0;
    let list = |row: usize, output: &mut Output<T>| {
        let (columns, values) = (rows.columns(row), &values[rows.range(row)]);
        let diagonal = rows.find(row, row).map(|entry| entry - rows.range(row).start);
        let Some((middle, diagonal)) = diagonal.map(|middle| (middle, values[middle])) else {
            return output.emit(row as u32, values.iter().fold(T::zero(), |sum, &value| sum + value));
        };
        let against = match diagonal.parts() {
            (re, 0.0) if re != 0.0 => T::from_parts(-re.signum(), 0.0),
            _ => -diagonal.conjugate() * T::from_parts(1.0 / diagonal.modulus(), 0.0),
        };
        let weight = |value: T| {
            if measure == Measure::Modulus { value.modulus() } else { (value * against).parts().0 }
        };
        let (mut largest, mut sum, mut lumped, mut place) = (0.0, -diagonal.modulus(), diagonal, 0);
        for (k, &value) in values.iter().enumerate() {
            let weight = if k == middle { 0.0 } else { weight(value) };
            (largest, sum) = (if weight > largest { weight } else { largest }, sum + value.modulus());
        }
        let is_coupled = largest > 0.0
            && columns.len() <= hub
            && (measure == Measure::Modulus || sum > DOMINANT * diagonal.modulus());
        let least = if is_coupled { threshold * largest } else { f64::INFINITY };
        for (k, (&column, &value)) in columns.iter().zip(values).enumerate() {
            let is_strong = (weight(value) >= least)
                & (!has_hubs || column as usize >= a.rows() || rows.range(column as usize).len() <= hub);
            place = select_unpredictable(k == middle, output.length, place);
            output.emit_if(is_strong | (k == middle), column, value);
            lumped += value * T::from_parts(f64::from(!(is_strong | (k == middle))), 0.0);
        }
        output.values[place] = lumped;
    };
    let arguments =
        words![a.layout(), a.stored_values(), measure == Measure::Modulus, threshold, DOMINANT, hub];
    // SAFETY: each row has a diagonal column, and is a part of its own with that in its place.
    let couplings = unsafe {
        by_rows(
            queue,
            (a.rows(), a.cols()),
            ("list_strong", arguments),
            Bound { matrix: rows, follows: true, extra: 1 },
            list,
        )
    };
    Ok(couplings?.spread_like(a))
}

/// How many hubs the matrix has, and how many neighbouring rows belong to one node, going by their columns.
pub(crate) fn survey<T: Element>(queue: &Queue, a: &Csr<T, Device>) -> Result<(usize, usize)> {
    // At index 0 the hubs. At a size, the rows that differ from the one before inside a block of that size.
    let (mut counts, n, hub, rows) =
        (Buffer::<u64>::zeros(queue, WHAT, 7)?, a.rows(), hub_length(a), a.layout().host());
    let (stride, words) = ((n / 1000 / 60) * 60 + 1, words![a.layout(), hub, counts]);
    let rust = || {
        let counts = counts.host_mut()?;
        let ends = |row| (rows.range(row).len(), rows.columns(row).first(), rows.columns(row).last());
        counts[0] = count_longer(rows, hub);
        for row in (stride..n).step_by(stride).filter(|&row| ends(row) != ends(row - 1)) {
            BLOCK_SIZES.iter().for_each(|&size| counts[size] += u64::from(row % size != 0));
        }
        Ok(())
    };
    // SAFETY: there is a count for each size.
    unsafe { queue.twin(twin::<T>("survey", n), &words![words, stride], rust)? };
    let (own, total) = (counts.to_vec()?, a.row_owners().total());
    // No node may span two ranks.
    let differing = |size: usize| match size {
        0 => own[0] as usize,
        _ if n % size > 0 => total,
        _ => own[size] as usize * stride,
    };
    let counts = a.ranks().combine(Combine::Sum, [0, 1, 2, 3, 4, 5, 6].map(|size| differing(size) as f64))?;
    let fits = |&size: &usize| total >= 2 * size && 8 * (counts[size] as usize) < total;
    Ok((counts[0] as usize, BLOCK_SIZES.into_iter().find(fits).unwrap_or(1)))
}

/// The matrix of absolute values.
pub(crate) fn moduli<T: Element>(queue: &Queue, a: &Csr<T, Device>) -> Result<Csr<T, Device>> {
    let (mut values, from) = (Buffer::unspecified(queue, WHAT, a.entries())?, a.stored_values());
    let words = words![a.entries(), from, values];
    let rust = || {
        from.host().and_then(|from| {
            map_rows(values.host_mut()?, from.len(), |entry| T::from_parts(from[entry].modulus(), 0.0))
        })
    };
    // SAFETY: both arrays have this length.
    unsafe { queue.twin(twin::<T>("moduli", a.entries()), &words, rust)? };
    Ok(Csr::from_layout(a.layout(), values)?.spread_like(a))
}

/// How many rows are far longer than most, as a network's hubs are.
pub fn hubs<T: Element>(queue: &Queue, a: &Csr<T, Device>) -> Result<usize> {
    queue.expect("the matrix", a.location()).and_then(|()| Ok(survey(queue, a)?.0))
}
