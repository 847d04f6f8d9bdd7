//! QR factorisations.

use reticulite_matrix::{DenseViewMut, Form};
use reticulite_queue::{Element, Queue, ensure};

use crate::block::Block;
use crate::householder::reflect;
use crate::library::with_library;
use crate::{Reflectors, Result};

/// Factors A = QR (geqrf), and leaves R in A's upper triangle, with Q's vectors below it.
pub fn qr<T: Element>(queue: &Queue, a: DenseViewMut<T>) -> Result<Reflectors> {
    let a = Block::to_write(queue, "A", a)?;
    with_library(queue, a, |on| {
        let q = Reflectors::for_columns(on, a, 0)?;
        on.expect_finite("A", a, None)?;
        if a.is_empty() { Ok(q) } else { on.qr(a, q.taus.all()).map(|()| q) }
    })
}

/// Factors AP = QR (geqp3). The `fixed` columns come first, in that order, and then at each step the longest.
///
/// Returns Q, and for each column of AP the column of A that it is. A is left as by [`qr`].
pub fn pivoted_qr<T: Element>(
    queue: &Queue,
    a: DenseViewMut<T>,
    fixed: &[usize],
) -> Result<(Reflectors, Vec<usize>)> {
    pivoted(queue, Block::to_write(queue, "A", a)?, fixed)
}

fn pivoted(queue: &Queue, a: Block, fixed: &[usize]) -> Result<(Reflectors, Vec<usize>)> {
    let mut is_free = vec![true; a.cols];
    for &column in fixed {
        ensure!(column < a.cols, "the fixed column {column} is outside 0..{}", a.cols);
        ensure!(std::mem::take(&mut is_free[column]), "the column {column} is fixed twice");
    }
    let mut order: Vec<_> =
        fixed.iter().copied().chain((0..a.cols).filter(|&column| is_free[column])).collect();
    with_library(queue, a, |on| {
        let (q, mut largest) = (Reflectors::for_columns(on, a, 0)?, on.expect_finite("A", a, None)?);
        let (taus, front) = (q.taus.all(), fixed.len().min(a.rows));
        let (above, rest) = (a.part(..front, fixed.len()..), a.part(front.., fixed.len()..));
        if front > 0 {
            on.gather(a, on.copy_of(a)?.all(), &order)?;
            on.qr(a.part(.., ..fixed.len()), taus.part(..front, ..))?;
            reflect(on, a, taus.part(..front, ..), Form::Adjoint, a.part(.., fixed.len()..))?;
            largest = on.expect_finite("the factor R", rest, None)?;
        }
        if largest > 0.0 {
            let chosen = on.pivoted_qr(rest, taus.part(front.., ..), largest)?;
            on.gather(above, on.copy_of(above)?.all(), &chosen)?;
            let free = order.split_off(fixed.len());
            order.extend(chosen.into_iter().map(|column| free[column]));
        }
        Ok((q, order))
    })
}
