//! Prolongators. Both refined kinds are a Jacobi step on a tentative one: a damped step on aggregates (Vaněk, Mandel
//! and Brezina, 1996), and a whole step on the nearest coarse neighbours, which is the extended interpolation of Li,
//! Sjögreen and Yang, "A new class of AMG interpolation methods based on matrix-matrix multiplications", 2021.

use reticulite_matrix::twin::{fill_rows, words};
use reticulite_matrix::{Csr, Device, MAX_DIMENSION, TriplePlan};
use reticulite_queue::{Buffer, Element, Queue, Result, ensure};

use crate::listing::{Bound, Output, by_rows};
use crate::modes::orthonormal;
use crate::roots::{Labels, NONE, grow, roots};
use crate::strength::{Measure, moduli, strong};
use crate::{Coarsening, WHAT, twin};

/// The most coarse unknowns that a row interpolates from in classical coarsening, here and in `interpolation.cu`.
const KEPT: usize = 4;
/// The share of a row's largest coupling from which others are strong.
const THRESHOLD: f64 = 0.25;

/// A level's unknowns.
pub(crate) struct Space<T> {
    /// The rows in a node, which aggregation keeps together.
    pub block: usize,
    /// How many vectors the coarse levels must hold, and those by rows. Without them, a constant for each component.
    pub modes: Option<(usize, Buffer<T>)>,
}

/// A prolongator, and the space below it.
pub(crate) type Coarsened<T> = (Csr<T, Device>, Space<T>);

pub(crate) fn prolongator<T: Element>(
    queue: &Queue,
    a: &Csr<T, Device>,
    coarsening: Coarsening,
    space: &Space<T>,
) -> Result<Coarsened<T>> {
    if coarsening == Coarsening::Classical {
        let couplings = strong(queue, a, Measure::Opposition, THRESHOLD)?;
        let coarse = roots(queue, a, &couplings, 1)?;
        let tentative = largest(queue, &couplings, Some(&coarse))?.on_diagonal_beside(queue, a)?;
        let wide = jacobi_step(queue, &couplings, Some(&coarse))?.times(queue, &tentative)?;
        return Ok((largest(queue, &wide, None)?.spread_like(&wide), Space { block: 1, modes: None }));
    }
    let block = space.block;
    let (nodes, measure) = if block == 1 {
        (a.clone(), Measure::Opposition)
    } else {
        let sums = indicator(queue, None, a, &Space { block, modes: None })?.on_diagonal_beside(queue, a)?;
        (
            TriplePlan::with_product(queue, sums.transpose(queue)?, &moduli(queue, a)?, sums)?.1,
            Measure::Modulus,
        )
    };
    let couplings = strong(queue, &nodes, measure, THRESHOLD)?;
    let aggregates = grow(queue, &couplings, grow(queue, &couplings, roots(queue, &nodes, &couplings, 2)?)?)?;
    let tentative = indicator(queue, Some(&aggregates), a, space)?;
    let (tentative, below) = match space.modes {
        Some((count, _)) => orthonormal(queue, &tentative, count)
            .map(|(p, modes)| (p, Space { block: count, modes: Some((count, modes)) }))?,
        None => (tentative, Space { block, modes: None }),
    };
    let tentative = tentative.on_diagonal_beside(queue, a)?;
    if coarsening == Coarsening::Aggregation {
        return Ok((tentative, below));
    }
    // Adding weak entries to the diagonal would keep only the constant.
    let couplings = if block == 1 && space.modes.is_none() {
        couplings
    } else {
        strong(queue, a, Measure::Modulus, 0.0)?
    };
    Ok((jacobi_step(queue, &couplings, None)?.times(queue, &tentative)?, below))
}

/// The space's vectors, cut into aggregates. Without aggregates, the ones that join each row to its node.
fn indicator<T: Element>(
    queue: &Queue,
    aggregates: Option<&Labels>,
    a: &Csr<T, Device>,
    Space { block, modes }: &Space<T>,
) -> Result<Csr<T, Device>> {
    let (labels, vectors) =
        (aggregates.map(|labels| labels.of.view()), modes.as_ref().map(|modes| modes.1.view()));
    let (host_labels, host_vectors) =
        (labels.and_then(|labels| labels.host().ok()), vectors.and_then(|vectors| vectors.host().ok()));
    let (rows, width) = (a.rows(), modes.as_ref().map_or(*block, |modes| modes.0));
    let bound =
        Bound { matrix: a.layout().host(), follows: false, extra: if modes.is_some() { width } else { 1 } };
    // Division would take most of the time.
    let place = |row: usize| if *block == 1 { (row, 0) } else { (row / block, row % block) };
    let list = |row: usize, output: &mut Output<T>| match (
        host_labels.map(|labels| labels[place(row).0]),
        host_vectors,
    ) {
        (None, _) => output.emit(place(row).0 as u32, T::one()),
        (Some(NONE), _) => {}
        (Some(label), None) => output.emit(label * width as u32 + place(row).1 as u32, T::one()),
        (Some(label), Some(vectors)) => {
            (0..width).for_each(|k| output.emit(label * width as u32 + k as u32, vectors[row * width + k]))
        }
    };
    let cols = aggregates.map_or(rows / block, |labels| labels.count * width);
    ensure!(cols <= MAX_DIMENSION, "the coarse level would have {cols} rows: give fewer near-null vectors");
    // SAFETY: there is a label for each node, `width` values for each row, and as many columns for each label.
    unsafe {
        by_rows(
            queue,
            (rows, cols),
            ("list_indicator", words![rows, labels, block, vectors, width]),
            bound,
            list,
        )
    }
}

/// Each row's largest entries, scaled to the row's sum. With `coarse`, they are those in its columns, scaled to a
/// sum of 1, and a coarse row has only itself.
fn largest<T: Element>(queue: &Queue, m: &Csr<T, Device>, coarse: Option<&Labels>) -> Result<Csr<T, Device>> {
    let labels = coarse.map(|labels| labels.of.view());
    let (rows, values, host) = (
        m.layout().host(),
        m.stored_values().host().unwrap_or_default(),
        labels.and_then(|labels| labels.host().ok()),
    );
    let list = |row: usize, output: &mut Output<T>| {
        if let Some(own) = host.map(|labels| labels[row]).filter(|&own| own != NONE) {
            return output.emit(own, T::one());
        }
        let column =
            |entry: usize| host.map_or(rows.columns[entry], |labels| labels[rows.columns[entry] as usize]);
        let (mut kept, mut total) = ([(0.0, usize::MAX); KEPT], T::zero());
        for entry in rows.range(row).filter(|&entry| column(entry) != NONE) {
            let mut candidate = (values[entry].modulus(), entry);
            total += values[entry];
            for place in &mut kept {
                if candidate.0 > place.0 {
                    std::mem::swap(place, &mut candidate);
                }
            }
        }
        kept.sort_unstable_by_key(|kept| kept.1);
        let entries = || kept.iter().map(|kept| kept.1).filter(|&entry| entry != usize::MAX);
        let factor = if host.is_some() { T::one() } else { total }
            .over(entries().fold(T::zero(), |sum, entry| sum + values[entry]));
        entries().for_each(|entry| {
            output.emit(column(entry), values[entry] * if factor.finite() { factor } else { T::one() })
        });
    };
    let bound = Bound { matrix: rows, follows: false, extra: KEPT };
    let shape = (m.rows(), coarse.map_or(m.cols(), |labels| labels.count));
    // SAFETY: there is a label for each column, and those of roots rise with their rows.
    unsafe {
        by_rows(queue, shape, ("list_largest", words![m.layout(), m.stored_values(), labels]), bound, list)
    }
}

/// I − ωD⁻¹S. With `coarse`, ω is 0 in its rows and 1 elsewhere. Without, it is 4/3 over each row's Gershgorin bound.
fn jacobi_step<T: Element>(
    queue: &Queue,
    strong: &Csr<T, Device>,
    coarse: Option<&Labels>,
) -> Result<Csr<T, Device>> {
    let (mut step, labels) =
        (Buffer::unspecified(queue, WHAT, strong.entries())?, coarse.map(|labels| labels.of.view()));
    let words = words![strong.layout(), strong.stored_values(), labels, step];
    let rust = || {
        let (rows, values, labels) = (
            strong.layout().host(),
            strong.stored_values().host()?,
            labels.map(|labels| labels.host()).transpose()?,
        );
        fill_rows(rows.offsets, step.host_mut()?, |row, step: &mut [T]| {
            let diagonal = rows.find(row, row).map_or(T::zero(), |entry| values[entry]);
            let bound =
                values[rows.range(row)].iter().map(|value| value.modulus()).sum::<f64>() / diagonal.modulus();
            let omega = labels.map_or(4.0 / 3.0 / bound, |labels| f64::from(labels[row] == NONE));
            // A diagonal that has all but cancelled would blow the row up.
            let factor = if bound < 100.0 { T::from_parts(-omega, 0.0).over(diagonal) } else { T::zero() };
            for (step, entry) in step.iter_mut().zip(rows.range(row)) {
                *step = factor * values[entry]
                    + if rows.columns[entry] as usize == row { T::one() } else { T::zero() };
            }
        })
    };
    // SAFETY: there is a value for each entry, and a label for each row.
    unsafe { queue.twin(twin::<T>("jacobi_step", strong.rows()), &words, rust)? };
    Ok(Csr::from_layout(strong.layout(), step)?.spread_like(strong))
}
