//! Products, sums and transposes.

use std::ffi::c_int;

use reticulite::Result;
use reticulite::matrix::{ProductPlan, Vectors};
use reticulite_dynamic::Matrix;

use crate::arguments::{count, create, destroy, required, reticulite_array, reticulite_scalar, to_form};
use crate::matrix::reticulite_matrix;
use crate::status::{guarded, reticulite_status};

/// The pattern of a product of two matrices, which serves any values of theirs.
pub struct reticulite_plan(Option<ProductPlan>);

/// The body of a call that makes a matrix from `a`.
unsafe fn derive(
    a: Option<&reticulite_matrix>,
    result: *mut *mut reticulite_matrix,
    make: impl FnOnce(&Matrix) -> Result<Matrix>,
) -> reticulite_status {
    let make = || {
        required("a", a).and_then(|a| Ok(reticulite_matrix { matrix: make(&a.matrix)?, stream: a.stream }))
    };
    // SAFETY: the caller's promise about the pointer.
    unsafe { create("result", result, make) }
}

/// Y = alpha form(A) X + beta Y, for this many vectors, one after another. With beta = 0, Y is not read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_multiply(
    a: Option<&reticulite_matrix>,
    form: c_int,
    vectors: i64,
    alpha: reticulite_scalar,
    x: reticulite_array,
    beta: reticulite_scalar,
    y: reticulite_array,
) -> reticulite_status {
    guarded(|| {
        let a = required("a", a)?;
        reticulite::together(&a.matrix.ranks(), || {
            let shape = (to_form(form)?, Vectors::ColumnMajor(count("vectors", vectors)?));
            // SAFETY: the caller's promises about its arrays.
            let (x, mut y) = unsafe { (x.named("x")?, y.named("y")?) };
            a.matrix.multiply(a.stream, shape, (alpha.into(), &x), (beta.into(), &mut y))
        })
    })
}

/// Makes form(A).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_matrix_transpose(
    a: Option<&reticulite_matrix>,
    form: c_int,
    result: *mut *mut reticulite_matrix,
) -> reticulite_status {
    // SAFETY: the caller's promise about the pointer.
    unsafe { derive(a, result, |a| a.in_form(to_form(form)?)) }
}

/// Makes alpha A + beta B.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_matrix_add(
    alpha: reticulite_scalar,
    a: Option<&reticulite_matrix>,
    beta: reticulite_scalar,
    b: Option<&reticulite_matrix>,
    result: *mut *mut reticulite_matrix,
) -> reticulite_status {
    // SAFETY: the caller's promise about the pointer.
    unsafe { derive(a, result, |a| a.add(alpha.into(), &required("b", b)?.matrix, beta.into())) }
}

/// Makes A B. `plan` may be NULL. Otherwise its first product leaves the pattern in it, and later ones, of the
/// same two matrices with new values, only compute the values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_matrix_product(
    a: Option<&reticulite_matrix>,
    b: Option<&reticulite_matrix>,
    plan: Option<&mut reticulite_plan>,
    result: *mut *mut reticulite_matrix,
) -> reticulite_status {
    let times =
        |a: &Matrix| a.times(&required("b", b)?.matrix, &mut plan.unwrap_or(&mut reticulite_plan(None)).0);
    // SAFETY: the caller's promise about the pointer.
    unsafe { derive(a, result, times) }
}

/// Makes an empty plan, for one thread at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_plan_create(plan: *mut *mut reticulite_plan) -> reticulite_status {
    // SAFETY: the caller's promise about the pointer.
    unsafe { create("plan", plan, || Ok(reticulite_plan(None))) }
}

/// Frees a plan.
#[unsafe(no_mangle)]
pub extern "C" fn reticulite_plan_destroy(plan: Option<Box<reticulite_plan>>) {
    destroy(plan);
}
