//! Patterns made from others: symmetric ones, and those with fill.

use std::sync::Arc;

use rayon::prelude::*;
use reticulite_matrix::twin::{JOB_ROWS, Rows};
use reticulite_matrix::{Csr, CsrArrays, CsrLayout, Device, Layout};
use reticulite_queue::{Buffer, Element, Queue, Result, check_host_memory};

pub(crate) type Graph = Csr<f32, Device>;

/// The pattern as a matrix, for operations whose values do not matter.
pub(crate) fn graph(queue: &Queue, pattern: &Arc<CsrLayout>) -> Result<Graph> {
    Csr::from_layout(pattern, Buffer::unspecified(queue, "a graph", pattern.slots())?)
}

/// The pattern of A + Bᵀ.
pub(crate) fn with_transposed(
    queue: &Queue,
    a: &Arc<CsrLayout>,
    b: &Arc<CsrLayout>,
) -> Result<Arc<CsrLayout>> {
    Ok(graph(queue, a)?.add(queue, 0.0, &graph(queue, b)?.transpose(queue)?, 0.0)?.layout().clone())
}

/// The pattern of A + Aᵀ.
pub(crate) fn symmetric(queue: &Queue, pattern: &Arc<CsrLayout>) -> Result<Arc<CsrLayout>> {
    with_transposed(queue, pattern, pattern)
}

/// The values of `a`, under indices that are equal to its own.
pub(crate) fn relaid<T: Element>(
    queue: &Queue,
    a: &Csr<T, Device>,
    pattern: &Arc<CsrLayout>,
) -> Result<Csr<T, Device>> {
    if Arc::ptr_eq(a.layout(), pattern) {
        return Ok(a.clone());
    }
    Csr::from_layout(pattern, Buffer::copy_of(queue, a.stored_values())?)
}

/// Which paths join two rows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Paths {
    /// All of them, which gives the pattern of a power.
    Any,
    /// Those whose inner rows come before both ends, which gives an elimination's fill (Hysom and Pothen,
    /// "Level-based incomplete LU factorization: graph model and algorithms", 2002). The graph is symmetric.
    Fill,
}

/// Joins the rows that have a path with at most `inner` rows between them. It searches on the host.
///
/// No path leads through a hub, whose neighbours would all be joined to each other.
pub(crate) fn joined(
    queue: &Queue,
    pattern: &Arc<CsrLayout>,
    paths: Paths,
    inner: usize,
) -> Result<Arc<CsrLayout>> {
    if inner == 0 {
        return Ok(pattern.clone());
    }
    let (host, n) = (graph(queue, pattern)?.to_host()?, pattern.shape().0);
    let search =
        Search { graph: host.layout().host(), paths, inner, hub: 32 + 8 * pattern.slots() / n.max(1) };
    let list = |rows: Vec<usize>| {
        let (mut seen, mut columns) = (bytemuck::zeroed_vec(n), Vec::new());
        let lengths: Vec<_> =
            rows.into_iter().map(|row| search.reach(row, &mut seen, &mut columns)).collect();
        (lengths, columns)
    };
    // A sample refuses a level that would not fit, before the search takes that memory. No hub stands for others.
    let stride = (n / 200) | 1;
    let sample = (0..n).step_by(stride).filter(|&row| search.graph.range(row).len() <= search.hub);
    check_host_memory("the fill", 8 * stride as u128 * list(sample.collect()).1.len() as u128)?;
    let parts: Vec<_> =
        queue.install(|| (0..n).into_par_iter().chunks(JOB_ROWS.max(n / 64)).map(list).collect());
    let (mut offsets, mut columns) = (vec![0], Vec::new());
    for (lengths, part) in parts {
        lengths.into_iter().for_each(|length| offsets.push(offsets[offsets.len() - 1] + length as u64));
        columns.extend(part);
    }
    let values = vec![0f32; columns.len()];
    let found =
        Csr::from_arrays(CsrArrays { cols: n, offsets, columns, values })?.to_device(queue)?.layout().clone();
    if paths == Paths::Fill { symmetric(queue, &found) } else { Ok(found) }
}

struct Search<'a> {
    graph: Rows<'a>,
    paths: Paths,
    inner: usize,
    /// A row with more entries is a hub.
    hub: usize,
}

impl Search<'_> {
    /// Appends the row's columns, only those after the diagonal for fill, and returns their number.
    fn reach(&self, row: usize, seen: &mut [bool], columns: &mut Vec<u32>) -> usize {
        let (begin, is_later) = (columns.len(), |other: u32| other as usize > row);
        columns.push(row as u32);
        seen[row] = true;
        let mut front = begin..begin + 1;
        for _ in 0..=self.inner.min(seen.len()) {
            for at in front.clone() {
                let (through, others) = (columns[at], self.graph.columns(columns[at] as usize));
                if at == begin
                    || (others.len() <= self.hub && !(self.paths == Paths::Fill && is_later(through)))
                {
                    columns.extend(
                        others.iter().filter(|&&other| !std::mem::replace(&mut seen[other as usize], true)),
                    );
                }
            }
            front = front.end..columns.len();
            if front.is_empty() {
                break;
            }
        }
        columns[begin..].iter().for_each(|&other| seen[other as usize] = false);
        let is_dropped =
            |other: &mut u32| *other as usize == row || (self.paths == Paths::Fill && !is_later(*other));
        columns.extract_if(begin.., is_dropped).for_each(drop);
        columns[begin..].sort_unstable();
        columns.len() - begin
    }
}
