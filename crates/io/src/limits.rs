//! Keeps a small file from claiming much memory.

use reticulite_matrix::Symmetry;
use reticulite_queue::{check_host_memory, ensure};

use crate::Result;

/// How many rows or columns a matrix may have beyond those that its entries could reach.
const MOST_EMPTY_ROWS: usize = 50_000_000;
/// How many zeros may be filled in to turn a sparse file into dense columns.
pub const MOST_FILLED_ZEROS: usize = 250_000_000;
/// The longest line of text, in bytes. A long vector may be written on one.
pub const LONGEST_LINE: usize = 256 << 20;
/// How many layers of compression and archive may wrap a file.
pub const MOST_LAYERS: usize = 4;

/// Refuses the sizes in a header before anything is allocated for them.
pub fn check_sizes((rows, cols): (usize, usize), entries: usize, symmetry: Symmetry) -> Result<()> {
    symmetry.check_shape((rows, cols))?;
    ensure!(entries == 0 || rows.min(cols) > 0, "a {rows} × {cols} matrix has no room for entries");
    ensure!(
        rows.max(cols).saturating_sub(entries.saturating_mul(2)) <= MOST_EMPTY_ROWS,
        "a {rows} × {cols} matrix with {entries} entries is past the limit of {MOST_EMPTY_ROWS} empty rows \
         or columns"
    );
    Ok(())
}

/// Zeros that take no memory until they are written.
pub fn zeros<T: bytemuck::Zeroable>(count: usize) -> Result<Vec<T>> {
    check_host_memory("the file's contents", count as u128 * size_of::<T>() as u128)?;
    Ok(bytemuck::zeroed_vec(count))
}

/// Makes room for `more` items that have been read, growing no further than the `most` that can come.
pub fn grow<T>(items: &mut Vec<T>, more: usize, most: usize) -> Result<()> {
    if items.capacity() - items.len() < more {
        let extra = (items.len() / 2).min(most.saturating_sub(items.len())).max(more);
        check_host_memory("the file's contents", extra as u128 * size_of::<T>() as u128)?;
        items.try_reserve_exact(extra).map_err(crate::Error::new)?;
    }
    Ok(())
}
