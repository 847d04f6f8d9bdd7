//! Rows dealt out to ranks in blocks.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::Ranks;
use crate::Result;

/// A numbering in which each rank owns a block, after that of the rank before. Cloning is cheap.
#[derive(Clone)]
pub struct Partition {
    ranks: Ranks,
    /// Where each rank's block begins, and where the last ends.
    starts: Arc<[u64]>,
}

impl Partition {
    /// The one in which this rank owns `own` rows.
    pub fn new(ranks: &Ranks, own: usize) -> Result<Self> {
        Ok(Self::of_counts(ranks, ranks.gather(own as u64)?.into_iter()))
    }

    /// That of a process with no other ranks.
    pub fn alone(rows: usize) -> Self {
        Self::of_counts(&Ranks::default(), [rows as u64].into_iter())
    }

    fn of_counts(ranks: &Ranks, counts: impl Iterator<Item = u64>) -> Self {
        let add = |end: &mut u64, count| {
            *end += count;
            Some(*end)
        };
        Self { ranks: ranks.clone(), starts: [0].into_iter().chain(counts).scan(0, add).collect() }
    }

    /// The ranks.
    pub fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    /// A rank's rows.
    #[inline]
    pub fn block(&self, rank: usize) -> Range<u64> {
        self.starts[rank]..self.starts[rank + 1]
    }

    /// This rank's first row.
    #[inline]
    pub fn first(&self) -> u64 {
        self.starts[self.ranks.rank()]
    }

    /// How many rows this rank has.
    #[inline]
    pub fn own(&self) -> usize {
        (self.block(self.ranks.rank()).end - self.first()) as usize
    }

    /// How many all have.
    pub fn total(&self) -> usize {
        self.starts[self.ranks.count()] as usize
    }

    /// The rank that owns a row.
    pub fn owner(&self, row: u64) -> usize {
        self.starts.partition_point(|&start| start <= row) - 1
    }

    fn owners(&self) -> impl Iterator<Item = usize> {
        (0..self.ranks.count()).filter(|&rank| !self.block(rank).is_empty())
    }

    /// How many ranks have rows.
    pub fn busy_ranks(&self) -> usize {
        self.owners().count()
    }

    /// If the ranks with rows have fewer than `least` in the mean, their blocks joined in groups that have at
    /// least that, each on its first rank.
    pub fn gathered(&self, least: usize) -> Option<Self> {
        let (owners, mut counts) = (self.owners().collect::<Vec<_>>(), vec![0; self.ranks.count()]);
        let size = owners.len().div_ceil((self.total() / least).max(1));
        for group in owners.chunks(size.max(1)) {
            counts[group[0]] = self.block(group[group.len() - 1]).end - self.starts[group[0]];
        }
        (size > 1).then(|| Self::of_counts(&self.ranks, counts.into_iter()))
    }

    /// Takes `width` items for each of this rank's rows, and returns those of its rows in another partition.
    pub fn moved<T: Pod>(&self, to: &Self, items: &[T], width: usize) -> Result<Vec<T>> {
        let own = self.block(self.ranks.rank());
        let place = |row: u64| (row.clamp(own.start, own.end) - own.start) as usize * width;
        let parcels: Vec<_> =
            to.starts.windows(2).map(|block| &items[place(block[0])..place(block[1])]).collect();
        Ok(self.ranks.deliver(&parcels)?.concat())
    }
}

impl PartialEq for Partition {
    fn eq(&self, other: &Self) -> bool {
        self.starts == other.starts
    }
}
