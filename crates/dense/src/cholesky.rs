//! Cholesky factorisation, and solves with its factor.

use reticulite_matrix::{DenseView, DenseViewMut};
use reticulite_queue::{Element, Queue, ensure};

use crate::block::{Block, Triangle};
use crate::library::{Library, Side, Triangular, with_library};
use crate::{Error, Result};

/// Factors A = LLᴴ or UᴴU (potrf), reading and overwriting only that triangle.
pub fn cholesky<T: Element>(queue: &Queue, triangle: Triangle, a: DenseViewMut<T>) -> Result<()> {
    let a = Block::to_write(queue, "A", a)?;
    with_library(queue, a, |on| factor(on, "A", a, triangle).map(drop))
}

/// Overwrites B with the solution of AX = B (potrs), from what [`cholesky`] left of A.
pub fn cholesky_solve<T: Element>(
    queue: &Queue,
    triangle: Triangle,
    factor: DenseView<T>,
    b: DenseViewMut<T>,
) -> Result<()> {
    let (factor, b) = (Block::to_read(queue, "the factor", factor)?, Block::to_write(queue, "B", b)?);
    ensure!(
        b.rows == factor.order("the factor")?,
        "B has {} rows, but the factor has {}",
        b.rows,
        factor.rows
    );
    with_library(queue, factor, |on| {
        let l = as_lower(factor, triangle);
        on.expect_finite("B", b, None)?;
        [l, l.adjoint()].into_iter().try_for_each(|t| on.solve_triangular(Side::Left, t, b))?;
        on.expect_finite("the solution", b, None).map(drop)
    })
}

fn as_lower(factor: Block, triangle: Triangle) -> Triangular {
    Triangular::new(if triangle == Triangle::Lower { factor } else { factor.adjoint() }, triangle)
}

/// Returns L, whichever triangle holds it.
pub(crate) fn factor<'a>(
    on: &dyn Library,
    name: &'static str,
    a: Block<'a>,
    triangle: Triangle,
) -> Result<Triangular<'a>> {
    if a.order(name)? > 0 {
        on.expect_finite(name, a, Some(triangle))?;
        on.make_diagonal_real(a)?;
        on.cholesky(a, triangle)?
            .map_or(Ok(()), |column| Err(Error::NotPositiveDefinite { name, column }))?;
    }
    Ok(as_lower(a, triangle))
}
