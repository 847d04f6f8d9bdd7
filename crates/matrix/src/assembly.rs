//! Puts entries given in any order into CSR arrays with sorted, unique columns.

mod scatter;
#[cfg(test)]
mod tests;
mod tidy;

use rayon::prelude::*;
use reticulite_queue::{Element, Error, Result, ensure};
pub(crate) use tidy::sort_rows;

/// The most rows or columns that a matrix can have.
pub const MAX_DIMENSION: usize = i32::MAX as usize;

/// Marks the column of a mirrored entry until its row is tidied. [`MAX_DIMENSION`] leaves this bit free.
const MIRRORED: u32 = 1 << 31;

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

    /// Refuses a shape that is too large, or that this symmetry rules out.
    pub fn check_shape(self, (rows, cols): (usize, usize)) -> Result<()> {
        ensure!(
            rows.max(cols) <= MAX_DIMENSION,
            "the size {rows} × {cols} is past the limit of {MAX_DIMENSION} rows and columns"
        );
        ensure!(
            self == Self::Full || rows == cols,
            "a {rows} × {cols} matrix is not square, so it cannot be given as one triangle"
        );
        Ok(())
    }

    /// The error for a triangle that has an entry and its mirror image.
    pub fn given_twice(row: usize, column: usize) -> Error {
        let (i, j) = (row + 1, column + 1);
        Error::Invalid(format!(
            "both ({i}, {j}) and ({j}, {i}), counted from 1, are given for a matrix stated to be one triangle, which is \
             ambiguous: give one of them, or state that it is general"
        ))
    }

    /// Refuses a value that this symmetry rules out on the diagonal of `row`.
    #[inline]
    pub fn check_diagonal<T: Element>(self, row: usize, value: T) -> Result<()> {
        let rule = match self {
            Self::Hermitian if value.parts().1 != 0.0 => "a Hermitian matrix has a real diagonal",
            Self::Skew if !value.is_zero() => "a skew-symmetric matrix has a zero diagonal",
            _ => return Ok(()),
        };
        Err(Error::Invalid(format!("{rule}, but row {} (counted from 1) has {value} there", row + 1)))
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
    /// the order given. Stored zeros stay. A position given on both sides of a triangle is an error.
    pub fn assemble(
        shape: (usize, usize),
        entries: impl Iterator<Item = (usize, usize, T)> + Clone,
        symmetry: Symmetry,
    ) -> Result<Self> {
        let mut arrays = Self::with_room_for(shape, entries.clone(), symmetry)?;
        arrays.all_slots().place(entries, symmetry);
        arrays.tidy()
    }

    /// Like [`assemble`](Self::assemble), but in parallel, and frees the entries as the arrays fill, so
    /// that the two together stay under twice the size of the result.
    pub fn from_entries(
        shape: (usize, usize),
        mut entries: Vec<(u32, u32, T)>,
        symmetry: Symmetry,
    ) -> Result<Self> {
        // Every band reads all the entries, so more of them would only fight over memory bandwidth.
        const MOST_BANDS: usize = 8;
        let widen = |&(i, j, value): &(u32, u32, T)| (i as usize, j as usize, value);
        let mut arrays = Self::with_room_for(shape, entries.iter().map(widen), symmetry)?;
        for half in arrays.all_slots().split(2) {
            let done = half.end_row() as u32;
            let bands = half.split(rayon::current_num_threads().min(MOST_BANDS));
            bands.into_par_iter().for_each(|band| band.place(entries.iter().map(widen), symmetry));
            entries.retain(|&(i, j, _)| i >= done || (j >= done && symmetry != Symmetry::Full));
            entries.shrink_to_fit();
        }
        arrays.tidy()
    }

    /// Checks arrays that were filled elsewhere, then sorts each row and sums its duplicates in place.
    pub fn checked(self) -> Result<Self> {
        self.check()?;
        self.tidy()
    }

    /// Refuses arrays whose lengths disagree or whose indices are out of range.
    pub fn check(&self) -> Result<()> {
        let Self { cols, offsets, columns, values } = self;
        let count = columns.len();
        ensure!(values.len() == count, "there are {count} column indices but {} values", values.len());
        ensure!(
            offsets.first() == Some(&0) && offsets.is_sorted() && offsets.last() == Some(&(count as u64)),
            "the row offsets do not rise from 0 to the number of entries, {count}"
        );
        Symmetry::Full.check_shape((self.rows(), *cols))?;
        let largest = |part: &[u32]| part.iter().fold(0, |largest, &column| column.max(largest));
        if let Some(column) = columns.par_chunks(1 << 16).map(largest).max() {
            ensure!((column as usize) < *cols, "column index {column} is outside a matrix of {cols} columns");
        }
        Ok(())
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }
}
