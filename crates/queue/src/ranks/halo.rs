//! The elements of a vector that a rank needs from others, and those that it owes them.

use std::ops::Range;
use std::sync::Arc;

use super::Partition;
use crate::{Result, Vector, ensure};

/// A rank's *ghosts*: other ranks' elements, which it numbers after its own.
pub struct Halo {
    owners: Partition,
    ghosts: Vec<u64>,
    /// The ranks that this one sends to, each with its part of `sent`, which lists own elements.
    sends: Vec<(usize, Range<usize>)>,
    pub(crate) sent: Vec<u32>,
    /// The ranks that it receives from, each with its part of the ghosts.
    receives: Vec<(usize, Range<usize>)>,
}

/// The ranks whose lists are not empty, each with its part of them all.
fn parts<T>(lists: &[impl AsRef<[T]>]) -> Vec<(usize, Range<usize>)> {
    let mut end = 0;
    let part = |list: &[T]| {
        end += list.len();
        end - list.len()..end
    };
    lists.iter().map(AsRef::as_ref).map(part).enumerate().filter(|(_, part)| !part.is_empty()).collect()
}

impl Halo {
    /// Tells the owners which of their elements this rank needs. The ghosts rise.
    pub fn new(owners: &Partition, ghosts: Vec<u64>) -> Result<Self> {
        let (ranks, first) = (owners.ranks(), owners.first());
        let place = |row| ghosts.partition_point(|&ghost| ghost < row);
        let part = |rank| &ghosts[place(owners.block(rank).start)..place(owners.block(rank).end)];
        ensure!(
            ghosts.is_sorted_by(|a, b| a < b)
                && place(owners.total() as u64) == ghosts.len()
                && part(ranks.rank()).is_empty(),
            "a halo lists other ranks' rows, in order"
        );
        let wanted: Vec<_> = (0..ranks.count()).map(part).collect();
        let (owed, receives) = (ranks.deliver(&wanted)?, parts(&wanted));
        let sent: Vec<_> = owed.iter().flatten().map(|row| row.wrapping_sub(first) as u32).collect();
        ensure!(
            sent.iter().all(|&row| (row as usize) < owners.own()),
            "the ranks disagree on who owns a row"
        );
        Ok(Self { owners: owners.clone(), sends: parts(&owed), sent, receives, ghosts })
    }

    /// Who owns each element.
    pub fn owners(&self) -> &Partition {
        &self.owners
    }

    /// The ghosts' global indices.
    pub fn ghosts(&self) -> &[u64] {
        &self.ghosts
    }

    /// The own elements that this rank sends, for one rank after another.
    pub fn sent(&self) -> &[u32] {
        &self.sent
    }

    /// The rank that each of those goes to.
    pub fn receivers(&self) -> impl Iterator<Item = usize> {
        self.sends.iter().flat_map(|(rank, part)| part.clone().map(|_| *rank))
    }

    /// Begins the messages for one vector, whose elements have this many bytes.
    ///
    /// # Safety
    /// `packed` is the address of the elements to send, and `ghosts` that of room for those to receive. Nothing else
    /// touches either until the ranks' `wait`.
    pub(crate) unsafe fn start(&self, packed: usize, ghosts: usize, bytes: usize) {
        let ranks = self.owners.ranks();
        // SAFETY: the caller's promise.
        unsafe {
            for (rank, part) in &self.receives {
                ranks.receive(*rank, ghosts + part.start * bytes, part.len() * bytes);
            }
            for (rank, part) in &self.sends {
                ranks.send(*rank, packed + part.start * bytes, part.len() * bytes);
            }
        }
    }
}

/// How a matrix is spread over ranks.
pub struct Distribution {
    /// Who owns each row.
    pub rows: Partition,
    /// Who owns each column, and which of the others' this rank's rows use.
    pub columns: Arc<Halo>,
    /// Rows that read no ghost, even through a format's padding.
    pub interior: Range<usize>,
}

/// What must arrive before an operation's other rows run. The ghosts go after x's own elements, in its memory.
#[derive(Clone)]
pub(crate) struct Exchange {
    pub halo: Arc<Halo>,
    pub x: Vector,
    pub interior: Range<usize>,
}

impl Exchange {
    /// Those that one system sends, and those that it receives.
    pub fn bytes(&self) -> [usize; 2] {
        [self.halo.sent.len(), self.halo.ghosts.len()].map(|count| count * self.x.kind.bytes())
    }
}
