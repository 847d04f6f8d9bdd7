//! Hermitian eigenproblems, standard and generalised.

mod chase;
mod descend;
mod divide;
mod secular;
mod selection;
mod tridiagonal;
mod two_stage;
mod unchase;

use reticulite_matrix::DenseViewMut;
use reticulite_queue::{Element, Queue, ensure};

pub use self::chase::BAND;
pub use self::selection::Selection;
pub(crate) use self::tridiagonal::Spectrum;
use crate::block::{Block, Triangle};
use crate::library::{Library, Side, with_library};
use crate::spread::Team;
use crate::{Result, Spread, cholesky};

/// The form of a generalised problem. In order, they are LAPACK's `itype` 1 to 3.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Problem {
    /// Ax = λBx, with XᴴBX = I.
    #[default]
    AxEqualsLambdaBx,
    /// ABx = λx, with XᴴBX = I.
    ABxEqualsLambdaX,
    /// BAx = λx, with XᴴB⁻¹X = I.
    BAxEqualsLambdaX,
}

/// How the matrix reaches tridiagonal form. In order, they are the testers' `--version` 1 and 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Directly, by faer or cuSOLVER.
    OneStage,
    /// Through band form.
    TwoStage,
}

/// What [`eigen`] computes, and how. The default is all eigenvalues, without vectors, from the lower triangle.
#[derive(Clone, Debug, Default)]
pub struct EigenOptions {
    /// The triangle of A, and of B, that is read.
    pub triangle: Triangle,
    /// Whether eigenvectors are wanted.
    pub vectors: bool,
    /// The eigenvalues that are wanted.
    pub selection: Selection,
    /// What B has to do with A, if there is one.
    pub problem: Problem,
    /// By default, the one that is faster for the device, the size and the request.
    pub route: Option<Route>,
    /// More queues, for the two-stage route.
    pub spread: Spread,
}

/// What [`eigen`] found.
#[derive(Clone, Debug, PartialEq)]
pub struct Eigenvalues {
    /// Rising. It is empty if the selection holds none.
    pub values: Vec<f64>,
    /// The route that was taken.
    pub route: Route,
}

/// Eigenvalues of a Hermitian A (heevdx), or with a positive definite B of a generalised problem (hegvdx).
///
/// Both triangles of A are overwritten. Its first columns get the eigenvectors, if they are asked for. B's triangle
/// gets its Cholesky factor.
pub fn eigen<T: Element>(
    queue: &Queue,
    a: DenseViewMut<T>,
    b: Option<DenseViewMut<T>>,
    options: &EigenOptions,
) -> Result<Eigenvalues> {
    let b = b.map(|b| Block::to_write(queue, "B", b)).transpose()?;
    solve(queue, Block::to_write(queue, "A", a)?, b, options)
}

fn solve(queue: &Queue, a: Block, b: Option<Block>, options: &EigenOptions) -> Result<Eigenvalues> {
    let (n, triangle) = (a.order("A")?, options.triangle);
    let order = b.map_or(Ok(n), |b| b.order("B"))?;
    ensure!(order == n, "A has the order {n}, but B has {order}");
    let (most, is_spread) = (options.selection.bounds(n)?.len(), !options.spread.helpers.is_empty());
    ensure!(
        !is_spread || options.route != Some(Route::OneStage),
        "only the two-stage route uses several queues"
    );
    with_library(queue, a, |on| {
        let faster = || {
            if is_spread {
                Route::TwoStage
            } else {
                faster_route(on, a, if options.vectors { most } else { 0 })
            }
        };
        let (route, largest) =
            (options.route.unwrap_or_else(faster), on.expect_finite("A", a, Some(triangle))?);
        let l = b.map(|b| cholesky::factor(on, "B", b, triangle)).transpose()?;
        let values = match l {
            _ if most == 0 => Vec::new(),
            None => standard(on, a, largest, route, options)?,
            Some(l) => {
                on.mirror(a, triangle)?;
                if options.problem == Problem::AxEqualsLambdaBx {
                    on.solve_triangular(Side::Left, l, a)?;
                    on.solve_triangular(Side::Right, l.adjoint(), a)?;
                } else {
                    on.multiply_triangular(Side::Left, l.adjoint(), a)?;
                    on.multiply_triangular(Side::Right, l, a)?;
                }
                let largest = on.expect_finite("the standard form of the problem", a, Some(triangle))?;
                let values = standard(on, a, largest, route, options)?;
                let z = a.part(.., ..if options.vectors { values.len() } else { 0 });
                match options.problem {
                    Problem::BAxEqualsLambdaX => on.multiply_triangular(Side::Left, l, z)?,
                    _ => on.solve_triangular(Side::Left, l.adjoint(), z)?,
                }
                values
            }
        };
        Ok(Eigenvalues { values, route })
    })
}

/// The routes tie near these orders, for values alone and for all vectors, as the second stage is undone on each vector.
fn faster_route(on: &dyn Library, a: Block, vectors: usize) -> Route {
    let (values_alone, all_vectors) = match (on.is_gpu(), a.kind.is_complex()) {
        (true, false) => (2500, 3500),
        (true, true) => (2000, 4600),
        (false, false) => (1000, 3700),
        (false, true) => (1000, 5000),
    };
    let tie = values_alone + (all_vectors - values_alone) * vectors / a.rows.max(1);
    if a.rows >= tie { Route::TwoStage } else { Route::OneStage }
}

fn standard(
    on: &dyn Library,
    a: Block,
    largest: f64,
    route: Route,
    options: &EigenOptions,
) -> Result<Vec<f64>> {
    let EigenOptions { vectors, ref selection, .. } = *options;
    let scale = on.normalize(a, largest)?;
    let unscaled = |values: Vec<f64>| Vec::from_iter(values.into_iter().map(|value| value / scale));
    if route == Route::TwoStage {
        let team = Team::new(on.queue(), &options.spread)?;
        let reduced = two_stage::Reduced::new(&team, a, options)?;
        let values = unscaled(reduced.spectrum.values.clone());
        let wanted = selection.among(&values)?;
        if vectors {
            reduced.vectors(&team, a, wanted.clone())?;
        }
        return Ok(values[wanted].into());
    }
    on.make_diagonal_real(a)?;
    let values = unscaled(on.eigen(a, largest * scale, options, selection.bounds(a.rows)?)?);
    let Selection::Values(..) = selection else { return Ok(values) };
    let wanted = selection.among(&values)?;
    if vectors {
        on.copy(a.part(.., ..wanted.len()), on.copy_of(a.part(.., wanted.clone()))?.all())?;
    }
    Ok(values[wanted].into())
}
