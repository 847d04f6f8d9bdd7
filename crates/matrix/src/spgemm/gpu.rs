//! The symbolic phase on a GPU. Rows are binned by size, and each gets as many threads as it can keep busy.

use reticulite_queue::{Buffer, Kind, Queue, Result, RowKernel};

use super::{WHAT, twin};
use crate::CsrLayout;
use crate::twin::{flag, gpu_only, to_offsets, words};

/// Bins 0 to 8 give a row 2⁰ to 2⁸ threads and shared memory. The last gives it a block and global memory.
const BINS: usize = 10;
/// The entries in a piece of a long row.
const PIECE: usize = 128;
/// The most memory for the bitmaps of rows in the last bin.
const BITMAP_BYTES: usize = 256 << 20;

pub(super) struct Bins {
    rows: Buffer<u32>,
    counts: Vec<u64>,
}

impl Bins {
    /// Bins the rows so that each thread gets at most `per_thread` of its row's size.
    fn new(queue: &Queue, sizes: &Buffer<u64>, count: usize, per_thread: usize, kind: Kind) -> Result<Self> {
        let (rows, tallies) =
            (Buffer::zeros(queue, WHAT, count)?, Buffer::<u64>::zeros(queue, WHAT, 2 * BINS)?);
        // SAFETY: there is a size for each row. The first launch counts the bins that the second fills.
        unsafe {
            queue.twin(
                twin("enlist", kind, count),
                &words![sizes, count, per_thread, tallies, 0],
                gpu_only,
            )?;
            queue.twin(
                twin("enlist", kind, count),
                &words![sizes, count, per_thread, tallies, rows],
                gpu_only,
            )?;
        }
        Ok(Self { rows, counts: tallies.to_vec()? })
    }

    fn in_last_bin(&self) -> usize {
        self.counts[BINS - 1] as usize
    }

    /// Launches the first kernel for each bin but the last, and the second for that, in at most `blocks` blocks.
    ///
    /// # Safety
    /// `arguments` are those of both kernels, after the bin.
    pub unsafe fn launch(
        &self,
        queue: &Queue,
        names: [&'static str; 2],
        kind: Kind,
        arguments: &Vec<u64>,
        blocks: usize,
    ) -> Result<()> {
        let mut start = 0;
        for (bin, count) in self.counts[..BINS]
            .iter()
            .map(|&count| count as usize)
            .enumerate()
            .filter(|(_, count)| *count > 0)
        {
            let (name, threads) =
                if bin + 1 < BINS { (names[0], count << bin) } else { (names[1], 256 * count.min(blocks)) };
            let list = self.rows.view().slice(start..start + count)?;
            // SAFETY: the caller's promise.
            unsafe {
                queue.twin(
                    twin(name, kind, threads),
                    &words![list, count, bin.min(8), arguments],
                    gpu_only,
                )?
            };
            start += count;
        }
        Ok(())
    }
}

/// The pattern of AB and its bins, or nothing if A has rows so long that they should be cut first.
pub(super) fn pattern(
    queue: &Queue,
    a: &CsrLayout,
    b: &CsrLayout,
    kind: Kind,
) -> Result<Option<(CsrLayout, Bins)>> {
    let (rows, too_long) = (a.rows(), flag(queue)?);
    let bounds = Buffer::<u64>::zeros(queue, WHAT, rows)?;
    // SAFETY: A's columns are rows of B, and there is a bound for each row.
    unsafe { queue.twin(twin("bound_rows", kind, rows), &words![a, b, bounds, too_long], gpu_only)? };
    if too_long.to_vec()?[0] != 0 {
        return Ok(None);
    }
    let mut c = CsrLayout {
        cols: b.cols,
        offsets: Buffer::zeros(queue, WHAT, rows + 1)?,
        columns: Vec::new().into(),
    };
    let find = |bins: &Bins, name, c: &CsrLayout, listing: bool| {
        let words = b.cols.div_ceil(32);
        let blocks = bins.in_last_bin().min(1024).min(1 + BITMAP_BYTES / 4 / words.max(1));
        let bitmaps = Buffer::<u32>::zeros(queue, WHAT, blocks * words)?;
        // SAFETY: the bins leave room in each table for a row's columns, and each block has a bitmap.
        unsafe {
            bins.launch(
                queue,
                [name, "mark_columns"],
                kind,
                &words![a, b, c, bounds, bitmaps, listing],
                blocks,
            )
        }
    };
    // A table has 32 places for each thread, and slows down if all can fill.
    find(&Bins::new(queue, &bounds, rows, 28, kind)?, "count_columns", &c, false)?;
    let bins = Bins::new(queue, &c.offsets, rows, 8, kind)?;
    c.columns = Buffer::zeros(queue, WHAT, to_offsets(queue, &mut c.offsets)?)?;
    find(&bins, "list_columns", &c, true)?;
    Ok(Some((c, bins)))
}

/// A with its rows cut into pieces, and the pattern that adds each row's pieces up again.
pub(super) fn cut(queue: &Queue, a: &CsrLayout, kind: Kind) -> Result<(CsrLayout, CsrLayout)> {
    let mut firsts = Buffer::zeros(queue, WHAT, a.rows() + 1)?;
    // SAFETY: there is a count for each row.
    unsafe { queue.twin(twin("count_pieces", kind, a.rows()), &words![a, PIECE, firsts], gpu_only)? };
    let count = to_offsets(queue, &mut firsts)?;
    reticulite_queue::ensure!(
        count <= crate::MAX_DIMENSION,
        "the product's left factor has too many rows for a GPU"
    );
    let pieces = CsrLayout {
        cols: a.cols,
        offsets: Buffer::zeros(queue, WHAT, count + 1)?,
        columns: Buffer::copy_of(queue, &a.columns)?,
    };
    let ones = CsrLayout { cols: count, offsets: firsts, columns: Buffer::zeros(queue, WHAT, count)? };
    // SAFETY: each entry of `ones` writes its own column, and the end of its piece.
    unsafe {
        queue.twin(
            twin("list_pieces", kind, count.div_ceil(8)),
            &words![a, PIECE, ones, pieces.offsets],
            gpu_only,
        )?
    };
    Ok((pieces, ones))
}
