//! Puts entries given in any order into CSR arrays with sorted, unique columns.

use reticulite_queue::{Element, Result, ensure};

/// The most rows or columns that a matrix can have.
pub const MAX_DIMENSION: usize = i32::MAX as usize;

/// Whether the entries given are the whole matrix or one triangle of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symmetry {
    /// Every entry is given.
    Full,
    /// Either triangle is given, and aⱼᵢ = aᵢⱼ.
    Symmetric,
    /// Either triangle is given, and aⱼᵢ is the conjugate of aᵢⱼ.
    Hermitian,
    /// Either triangle is given, and aⱼᵢ = −aᵢⱼ.
    Skew,
}

impl Symmetry {
    /// The entry across the diagonal from one that holds `value`.
    pub fn mirror<T: Element>(self, value: T) -> T {
        match self {
            Self::Full | Self::Symmetric => value,
            Self::Hermitian => value.conjugate(),
            Self::Skew => -value,
        }
    }
}

/// The plain arrays of a CSR matrix on the host, indexed from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct CsrArrays<T> {
    /// The number of columns.
    pub cols: usize,
    /// Where each row starts, and then where the last one ends.
    pub offsets: Vec<u64>,
    /// The column of each entry.
    pub columns: Vec<u32>,
    /// The value of each entry.
    pub values: Vec<T>,
}

impl<T: Element> CsrArrays<T> {
    /// Assembles `(row, column, value)` entries: mirrors a triangle, sorts each row, and sums duplicates in
    /// the order given. Stored zeros stay.
    pub fn assemble(
        (rows, cols): (usize, usize),
        entries: impl Iterator<Item = (usize, usize, T)> + Clone,
        symmetry: Symmetry,
    ) -> Result<Self> {
        ensure!(rows.max(cols) <= MAX_DIMENSION, "a matrix has at most {MAX_DIMENSION} rows and columns");
        let mirrored = symmetry != Symmetry::Full;
        ensure!(!mirrored || rows == cols, "a {rows} × {cols} matrix cannot be given as one triangle");
        let mut lists = vec![Vec::new(); rows];
        for (k, (i, j, value)) in entries.enumerate() {
            ensure!(i < rows && j < cols, "entry {k} is at ({i}, {j}), outside a {rows} × {cols} matrix");
            lists[i].push((j as u32, value));
            if mirrored && i != j {
                lists[j].push((i as u32, symmetry.mirror(value)));
            }
        }
        let mut arrays = Self { cols, offsets: vec![0], columns: Vec::new(), values: Vec::new() };
        for mut list in lists {
            list.sort_by_key(|entry| entry.0);
            for same in list.chunk_by(|a, b| a.0 == b.0) {
                arrays.columns.push(same[0].0);
                arrays.values.push(same[1..].iter().fold(same[0].1, |sum, entry| sum + entry.1));
            }
            arrays.offsets.push(arrays.columns.len() as u64);
        }
        Ok(arrays)
    }
}
