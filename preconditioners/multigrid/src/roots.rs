//! Coarse unknowns from maximal independent sets of the strong couplings: at distance one for classical coarsening
//! (De Sterck, Yang and Heys, 2006), and at distance two for aggregates (Bell, Dalton and Olson, 2012).

use std::hint::select_unpredictable;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use reticulite_matrix::twin::{Rows, flag, map_rows, to_offsets, words};
use reticulite_matrix::{Csr, Device};
use reticulite_queue::{Buffer, Element, Location, Queue, Result};

use crate::strength::hub_length;
use crate::{WHAT, twin};

/// A row's key is one of these, or its priority while it is undecided.
const OUT: u64 = 0;
const ROOT: u64 = u64::MAX;
const LOOK_EACH_ROUND: usize = 300_000;
/// The label of a row that has no coarse unknown.
pub(crate) const NONE: u32 = u32::MAX;

/// A coarse unknown for each column, or [`NONE`], and how many there are. A ghost has none, so each rank coarsens its
/// own rows.
pub(crate) struct Labels {
    pub of: Buffer<u32>,
    pub count: usize,
}

/// Numbers roots so that every coupled row reaches one in `distance` steps, 1 or 2. Each hub of `a` is a root.
pub(crate) fn roots<T: Element>(
    queue: &Queue,
    a: &Csr<T, Device>,
    strong: &Csr<T, Device>,
    distance: usize,
) -> Result<Labels> {
    let (n, graph, hub) = (a.rows(), strong.layout().host(), hub_length(a));
    if distance == 2 && queue.location() == Location::Host {
        return roots_in_order(queue, (a.layout().host(), a.cols()), graph, hub);
    }
    // Ghosts stay out.
    let (cols, room) = (a.cols(), |len| Buffer::<u64>::zeros(queue, WHAT, len));
    let (mut keys, mut next, mut nearby) =
        (room(cols)?, room(cols)?, room(if distance == 2 { cols } else { 0 })?);
    let seed = |row: usize| match graph.range(row).len() as u64 {
        _ if a.layout().host().range(row).len() > hub => ROOT,
        1 => OUT,
        length => {
            let mixed = (row as u32).wrapping_mul(0x9e37_79b1);
            length.min(255) << 54
                | u64::from((mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> 10) << 32
                | row as u64
        }
    };
    let words = words![a.layout(), strong.layout(), hub, keys];
    // SAFETY: there is a key for each row.
    unsafe { queue.twin(twin::<T>("seed_keys", n), &words, || map_rows(keys.host_mut()?, n, seed))? };
    // The undecided row with the highest priority is decided in each round. On few rows, a round costs less than a look.
    let (rounds, mut undecided) = (if n < LOOK_EACH_ROUND { 3 } else { 1 }, flag(queue)?);
    for round in 1.. {
        if distance == 2 {
            spread(queue, strong, None, &keys, &mut nearby, (round, &mut undecided))?;
        }
        let from = if distance == 2 { &nearby } else { &keys };
        spread(queue, strong, Some(&keys), from, &mut next, (round, &mut undecided))?;
        std::mem::swap(&mut keys, &mut next);
        if round >= 3 && round % rounds == 0 && undecided.to_vec()?[0] < round as u64 {
            break;
        }
    }
    let (mut numbers, mut labels) = (room(cols + 1)?, Buffer::unspecified(queue, WHAT, cols)?);
    let words = words![n, keys, numbers];
    let mark =
        || keys.host().and_then(|keys| map_rows(numbers.host_mut()?, n, |row| (keys[row] == ROOT).into()));
    // SAFETY: each array has a place for each row.
    unsafe { queue.twin(twin::<T>("mark_roots", n), &words, mark)? };
    let (count, words) = (to_offsets(queue, &mut numbers)?, words![cols, numbers, labels]);
    let label = || {
        numbers.host().and_then(|numbers| {
            map_rows(labels.host_mut()?, cols, |row| {
                if numbers[row + 1] > numbers[row] { numbers[row] as u32 } else { NONE }
            })
        })
    };
    // SAFETY: as above.
    unsafe { queue.twin(twin::<T>("label_roots", cols), &words, label)? };
    Ok(Labels { of: labels, count })
}

/// The CPU needs no rounds at distance two: it takes each row whose neighbours no root has claimed yet.
fn roots_in_order(queue: &Queue, (a, cols): (Rows, usize), graph: Rows, hub: usize) -> Result<Labels> {
    const CLAIMED: u8 = 1;
    const CHOSEN: u8 = 2;
    let n = a.offsets.len() - 1;
    let (mut marks, mut is_near) = (vec![0; cols], vec![false; cols]);
    for row in 0..n {
        let neighbours = graph.columns(row);
        if marks[row] == 0
            && neighbours.len() > 1
            && neighbours.iter().all(|&other| marks[other as usize] == 0)
        {
            neighbours.iter().for_each(|&other| marks[other as usize] = CLAIMED);
            marks[row] = CHOSEN;
        }
    }
    let any_marks = |row| graph.columns(row).iter().fold(0, |any, &other| any | marks[other as usize]);
    queue.install(|| map_rows(&mut is_near, n, |row| any_marks(row) & CHOSEN != 0))?;
    // A claim does not say that the row is coupled to its root in turn, so some may still reach none.
    let (mut labels, mut count) = (Buffer::unspecified(queue, WHAT, cols)?, 0);
    labels.host_mut()?[n..].fill(NONE);
    for (row, label) in labels.host_mut()?[..n].iter_mut().enumerate() {
        let neighbours = graph.columns(row);
        let is_left = !is_near[row]
            && (a.range(row).len() > hub
                || neighbours.len() > 1 && !neighbours.iter().any(|&other| is_near[other as usize]));
        let is_root = is_left | (marks[row] == CHOSEN);
        if is_left {
            let others = neighbours.iter().map(|&other| other as usize).filter(|&other| other < n);
            others.for_each(|other| is_near[other] |= graph.find(other, row).is_some());
        }
        *label = if is_root { count as u32 } else { NONE };
        count += usize::from(is_root);
    }
    Ok(Labels { of: labels, count })
}

/// Finds the largest of `from` among each row's neighbours, unless `to` has a root already.
/// With the rows' `own` keys it writes what that decides instead, and the round's number if any row is still
/// `undecided`.
fn spread<T: Element>(
    queue: &Queue,
    strong: &Csr<T, Device>,
    own: Option<&Buffer<u64>>,
    from: &Buffer<u64>,
    to: &mut Buffer<u64>,
    (round, undecided): (usize, &mut Buffer<u64>),
) -> Result<()> {
    let (n, graph) = (strong.rows(), strong.layout().host());
    let words = words![strong.layout(), own.map(Buffer::view), from, to, round, undecided];
    let rust = || {
        // The CPU's rounds are all at distance one, where `from` holds the rows' own keys.
        let (from, any) = (from.host()?, AtomicBool::new(false));
        let largest = |row| graph.columns(row).iter().map(|&other| from[other as usize]).max().unwrap_or(OUT);
        let decide =
            |row: usize, key: u64| match (key, if key == OUT || key == ROOT { key } else { largest(row) }) {
                (OUT | ROOT, _) => key,
                (_, ROOT) => OUT,
                (_, largest) if largest == key => ROOT,
                _ => {
                    if !any.load(Relaxed) {
                        any.store(true, Relaxed);
                    }
                    key
                }
            };
        map_rows(to.host_mut()?, n, |row| decide(row, from[row]))?;
        undecided.host_mut().map(|undecided| undecided[0] = if any.into_inner() { round as u64 } else { 0 })
    };
    // SAFETY: each array has a key for each column, and so for each row.
    unsafe { queue.twin(twin::<T>("spread_keys", n), &words, rust) }
}

/// Gives each row without a label that of its strongest neighbour with one.
pub(crate) fn grow<T: Element>(queue: &Queue, strong: &Csr<T, Device>, labels: Labels) -> Result<Labels> {
    let (n, graph) = (strong.rows(), strong.layout().host());
    let mut grown = Buffer::unspecified(queue, WHAT, strong.cols())?;
    let words = words![strong.layout(), strong.stored_values(), labels.of, grown];
    let rust = || {
        let (values, labels) = (strong.stored_values().host()?, labels.of.host()?);
        // Absolute values compare as their bits do, and a maximum of integers takes no branch.
        let key = |entry: usize| {
            let label = labels[graph.columns[entry] as usize];
            let size = (values[entry].modulus().to_bits() >> 32) + 1;
            select_unpredictable(label == NONE, 0, size) << 32 | u64::from(label)
        };
        map_rows(grown.host_mut()?, strong.cols(), |row| {
            if labels[row] == NONE && row < n {
                graph.range(row).map(key).fold(NONE.into(), u64::max) as u32
            } else {
                labels[row]
            }
        })
    };
    // SAFETY: both arrays have a label for each column, and so for each row.
    unsafe { queue.twin(twin::<T>("grow_labels", strong.cols()), &words, rust)? };
    Ok(Labels { of: grown, ..labels })
}
