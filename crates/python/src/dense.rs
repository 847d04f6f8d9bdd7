//! The dense routines. A matrix crosses as its array, by columns, with its numbers of rows and columns.

use pyo3::prelude::*;
use reticulite::Result;
use reticulite::dense::{EigenOptions, Problem, Route, Selection, Triangle};
use reticulite_dynamic::Dense;

use crate::calls::{Lent, run, stream_of};
use crate::options::{Options, named};
use crate::solver::FORMS;

type Shaped = (Lent, usize, usize);

fn matrix(name: &'static str, (array, rows, cols): Shaped) -> Result<Dense> {
    Ok(Dense { array: array.named(name)?, shape: (rows, cols), stride: rows })
}

#[pyfunction]
pub fn dense_lu(
    py: Python,
    a: Shaped,
    pivots: Lent,
    options: &Options,
    stream: Option<usize>,
) -> PyResult<()> {
    run(py, || {
        let mut a = matrix("a", a)?;
        a.lu(&a.queue_for(&options.0)?, stream_of(stream), &mut pivots.named("piv")?, 0)
    })
}

#[pyfunction]
pub fn dense_lu_solve(
    py: Python,
    factors: (Shaped, Lent),
    trans: &str,
    b: Shaped,
    options: &Options,
    stream: Option<usize>,
) -> PyResult<()> {
    run(py, || {
        let (lu, pivots, form) =
            (matrix("lu", factors.0)?, factors.1.named("piv")?, named("trans", trans, &FORMS)?);
        lu.lu_solve(&lu.queue_for(&options.0)?, stream_of(stream), (&pivots, 0), form, &mut matrix("b", b)?)
    })
}

/// The request is: vectors, lower, the type, the version, and the range with its bounds. Returns how many it found.
#[pyfunction]
pub fn dense_eigen(
    py: Python,
    matrices: (Shaped, Option<Shaped>),
    request: (bool, bool, String, String, String, f64, f64),
    values: Lent,
    options: &Options,
    stream: Option<usize>,
) -> PyResult<usize> {
    const PROBLEMS: [(&str, Problem); 3] = [
        ("1", Problem::AxEqualsLambdaBx),
        ("2", Problem::ABxEqualsLambdaX),
        ("3", Problem::BAxEqualsLambdaX),
    ];
    const ROUTES: [(&str, Option<Route>); 3] =
        [("1", Some(Route::OneStage)), ("2", Some(Route::TwoStage)), ("None", None)];
    let (vectors, lower, problem, version, range, low, high) = request;
    run(py, || {
        let wanted = EigenOptions {
            triangle: if lower { Triangle::Lower } else { Triangle::Upper },
            vectors,
            selection: match range.as_str() {
                "index" => Selection::Indices(low as usize..high as usize),
                "value" => Selection::Values(low, high),
                _ => Selection::Fraction(low, high),
            },
            problem: named("type", &problem, &PROBLEMS)?,
            route: named("version", &version, &ROUTES)?,
            ..Default::default()
        };
        let (mut a, mut b) = (matrix("a", matrices.0)?, matrices.1.map(|b| matrix("b", b)).transpose()?);
        a.eigen(&a.queue_for(&options.0)?, stream_of(stream), b.as_mut(), &wanted, &mut values.named("w")?)
    })
}
