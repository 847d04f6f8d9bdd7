//! Generated test problems.

use std::ops::Range;

use reticulite_matrix::{Csr, CsrArrays, MAX_DIMENSION, Symmetry};
use reticulite_queue::{Element, Error, Result, check_host_memory};

/// The Laplacian on a grid with `side` points along each of its `dimensions`, and Dirichlet walls:
/// twice the number of dimensions on the diagonal, and −1 for each neighbour.
pub fn laplacian<T: Element>(dimensions: u32, side: usize) -> Result<Csr<T>> {
    Csr::from_arrays(laplacian_rows(dimensions, side, &|rows| 0..rows)?)
}

/// The rows of that Laplacian that `choose` picks, given how many there are.
pub fn laplacian_rows<T: Element>(
    dimensions: u32,
    side: usize,
    choose: &dyn Fn(usize) -> Range<usize>,
) -> Result<CsrArrays<T>> {
    let too_large =
        || Error::Invalid(format!("a grid of {side}^{dimensions} points has more than {MAX_DIMENSION} rows"));
    let cols = side.checked_pow(dimensions).filter(|&rows| rows <= MAX_DIMENSION).ok_or_else(too_large)?;
    let own = choose(cols);
    let (rows, entries) = (own.len(), own.len() * (1 + 2 * dimensions as usize));
    check_host_memory("the Laplacian", 8 * rows as u128 + entries as u128 * (4 + size_of::<T>() as u128))?;
    let strides: Vec<_> = (0..dimensions).map(|axis| side.pow(axis)).collect();
    let (mut offsets, mut columns, mut values) =
        (Vec::with_capacity(rows + 1), Vec::with_capacity(entries), Vec::with_capacity(entries));
    offsets.push(0);
    for row in own {
        let before =
            strides.iter().rev().filter(|&stride| row / stride % side > 0).map(|stride| row - stride);
        let after =
            strides.iter().filter(|&stride| row / stride % side < side - 1).map(|stride| row + stride);
        for column in before.chain([row]).chain(after) {
            columns.push(column as u32);
            values.push(T::from_parts(if column == row { 2.0 * f64::from(dimensions) } else { -1.0 }, 0.0));
        }
        offsets.push(columns.len() as u64);
    }
    Ok(CsrArrays { cols, offsets, columns, values })
}

/// Interpolation to each row from the groups of eight rows that hold it and its first three neighbours.
/// It has the shape and the row lengths of a multigrid prolongator, but not its values.
pub fn prolongator<T: Element>(a: &Csr<T>) -> Result<Csr<T>> {
    let (offsets, columns, _) = a.arrays();
    let neighbours =
        |i: usize| columns[offsets[i] as usize..offsets[i + 1] as usize].iter().take(3).map(|&j| j as usize);
    let entries = (0..a.rows()).flat_map(|i| {
        neighbours(i).chain([i]).map(move |j| (i, j / 8, T::from_parts(1.0 / (1 + (i + j) % 7) as f64, 0.0)))
    });
    Csr::from_arrays(CsrArrays::assemble((a.rows(), a.rows().div_ceil(8)), entries, Symmetry::Full)?)
}
