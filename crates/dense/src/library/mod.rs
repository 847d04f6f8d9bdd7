//! The operations that each device provides, and that everything else is written over.

mod cpu;
mod cuda;
mod handles;

use std::ops::Range;

use reticulite_queue::{Kind, Location, Queue};

use crate::block::{Block, Triangle, Work};
use crate::{EigenOptions, RankUpdate, Result};

/// A triangle of a square block, named as it is stored.
#[derive(Clone, Copy)]
pub(crate) struct Triangular<'a> {
    pub block: Block<'a>,
    pub stored: Triangle,
    /// Whether the diagonal is taken as ones.
    pub is_unit: bool,
}

impl<'a> Triangular<'a> {
    pub fn new(block: Block<'a>, stored: Triangle) -> Self {
        Self { block, stored, is_unit: false }
    }

    pub fn unit_lower(block: Block<'a>) -> Self {
        Self { block, stored: Triangle::Lower, is_unit: true }
    }

    pub fn adjoint(self) -> Self {
        Self { block: self.block.adjoint(), ..self }
    }
}

/// Where a triangular matrix stands in a product.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Left,
    Right,
}

/// What is written is a plain block with contiguous columns. A reflector is I − τvvᴴ, stored as LAPACK stores it.
/// The factorisations take no empty matrix.
pub(crate) trait Library: Sync {
    fn queue(&self) -> &Queue;

    /// C = αAB, or that plus C.
    fn product(&self, c: Block, adds: bool, alpha: f64, a: Block, b: Block) -> Result<()>;

    /// X = AU, for a Hermitian A that had both triangles before its first `subtract_hermitian`.
    fn multiply_hermitian(&self, x: Block, a: Block, u: Block) -> Result<()>;

    /// A −= LRᴴ, whose top square is Hermitian. Its upper triangle is kept only if `multiply_hermitian` reads it.
    fn subtract_hermitian(&self, a: Block, left: Block, right: Block) -> Result<()>;

    /// The blocks are as they are stored.
    fn rank_update(&self, update: &RankUpdate, a: Block, b: Option<Block>, c: Block) -> Result<()>;

    /// X = T⁻¹X, or XT⁻¹.
    fn solve_triangular(&self, side: Side, t: Triangular, x: Block) -> Result<()>;

    /// X = TX, or XT.
    fn multiply_triangular(&self, side: Side, t: Triangular, x: Block) -> Result<()>;

    /// The row that each was exchanged with, in turn. What follows a zero pivot is unspecified.
    fn lu(&self, a: Block) -> Result<Vec<usize>>;

    /// The column of the first pivot that is not positive.
    fn cholesky(&self, a: Block, triangle: Triangle) -> Result<Option<usize>>;

    fn qr(&self, a: Block, taus: Block) -> Result<()>;

    /// The columns in their new order. No part of an entry exceeds `largest`, which is positive.
    fn pivoted_qr(&self, a: Block, taus: Block, largest: f64) -> Result<Vec<usize>>;

    /// For no more columns than rows. The bidiagonal entries may be complex.
    fn bidiagonalize(&self, a: Block, left_taus: Block, right_taus: Block) -> Result<()>;

    /// The eigenvalues with these indices, rising. Their vectors, if asked for, replace the first columns.
    /// `largest` is the largest part of an entry.
    fn eigen(&self, a: Block, largest: f64, options: &EigenOptions, wanted: Range<usize>)
    -> Result<Vec<f64>>;
}

impl dyn Library + '_ {
    pub fn is_gpu(&self) -> bool {
        self.queue().location() != Location::Host
    }

    pub fn work(&self, kind: Kind, rows: usize, cols: usize) -> Result<Work> {
        Work::new(self.queue(), kind, rows, cols)
    }

    pub fn multiply(&self, a: Block, b: Block) -> Result<Work> {
        let c = self.work(a.kind, a.rows, b.cols)?;
        self.product(c.all(), false, 1.0, a, b).map(|()| c)
    }

    /// C −= AB.
    pub fn subtract(&self, c: Block, a: Block, b: Block) -> Result<()> {
        self.product(c, true, -1.0, a, b)
    }
}

pub(crate) fn library(queue: &Queue) -> Result<Box<dyn Library + '_>> {
    Ok(match queue.location() {
        Location::Host => Box::new(cpu::Faer(queue)),
        Location::Cuda(_) => Box::new(handles::Nvidia::open(queue)?),
    })
}

/// An error if the queue is a GPU's, and cuBLAS or cuSOLVER does not load. Each routine makes this check too.
pub fn expect_libraries(queue: &Queue) -> Result<()> {
    library(queue).map(drop)
}

/// Runs a routine on a matrix of this size, among the queue's threads if it is worth sharing.
pub(crate) fn with_library<R: Send>(
    queue: &Queue,
    a: Block,
    routine: impl FnOnce(&dyn Library) -> Result<R> + Send,
) -> Result<R> {
    let on = library(queue)?;
    reticulite_matrix::twin::among_workers(queue, a.rows * a.cols, || routine(&*on))
}
