//! Work shared among several queues.

use rayon::prelude::*;
use reticulite_queue::Queue;

use crate::Result;
use crate::library::{Library, library};

/// More queues for the band reduction and the back-transformation. The default is none.
#[derive(Clone, Debug, Default)]
pub struct Spread {
    /// The queues beside the one that holds the matrix, on any devices.
    pub helpers: Vec<Queue>,
    /// The width of the block columns that the queues are dealt in turn. It is rounded up to a multiple of the
    /// bandwidth.
    pub block: Option<usize>,
}

/// The library of each queue. The first holds the matrix.
pub(crate) struct Team<'a>(Vec<Box<dyn Library + 'a>>);

impl<'a> Team<'a> {
    pub fn new(home: &'a Queue, spread: &'a Spread) -> Result<Self> {
        [home].into_iter().chain(&spread.helpers).map(library).collect::<Result<_>>().map(Self)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn member(&self, index: usize) -> &dyn Library {
        &*self.0[index]
    }

    /// Calls `work` for all members at once, each on its queue's threads.
    pub fn each<R: Send>(&self, work: &(dyn Fn(usize, &dyn Library) -> Result<R> + Sync)) -> Result<Vec<R>> {
        let run = |index| self.member(index).queue().install(|| work(index, self.member(index)));
        if self.len() == 1 { Ok(vec![run(0)?]) } else { (0..self.len()).into_par_iter().map(run).collect() }
    }
}
