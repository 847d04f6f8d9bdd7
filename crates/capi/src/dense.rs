//! Dense matrices. As in LAPACK, pivots and the indices of eigenvalues count from 1.

use std::ffi::{c_char, c_int};

use reticulite::dense::{self, EigenOptions, Problem, Route, Selection, Triangle};
use reticulite::{Error, Result};
use reticulite_dynamic::{Dense, invalid};

use crate::arguments::{choice, count, reticulite_array, to_form};
use crate::queue::{parts, reticulite_queue};
use crate::status::{guarded, reticulite_status};

/// A dense matrix by columns, which a call borrows. One that is not where the queue runs is copied there and back.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct reticulite_dense {
    /// The entries, with the gaps between columns.
    pub values: reticulite_array,
    /// The number of rows.
    pub rows: i64,
    /// The number of columns.
    pub cols: i64,
    /// The leading dimension, or 0 for `rows`.
    pub stride: i64,
}

impl reticulite_dense {
    unsafe fn named(self, name: &'static str) -> Result<Dense> {
        let shape = (count("rows", self.rows)?, count("cols", self.cols)?);
        let stride = if self.stride == 0 { shape.0 } else { count("stride", self.stride)? };
        // SAFETY: the caller holds the memory that it describes.
        Ok(Dense { array: unsafe { self.values.named(name)? }, shape, stride })
    }
}

/// What `reticulite_dense_eigenpairs` computes. Zeroed, it is all eigenvalues from the lower triangle.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct reticulite_spectrum {
    /// If not 0, the eigenvectors replace A's first columns.
    pub vectors: c_int,
    /// If not 0, the upper triangles are read.
    pub upper: c_int,
    /// 0 or 1 for A x = lambda B x, 2 for A B x = lambda x, 3 for B A x = lambda x.
    pub itype: c_int,
    /// 0 or 'A' for all eigenvalues, 'I' for the indices `low` to `high`, 'V' for the values above `low` and up to
    /// `high`, and 'F' for those between two fractions of their number.
    pub range: c_char,
    /// Where the range starts.
    pub low: f64,
    /// Where it ends.
    pub high: f64,
    /// 1 for one stage, 2 for two, and 0 for the faster.
    pub version: c_int,
}

impl reticulite_spectrum {
    fn options(self) -> Result<EigenOptions> {
        let Self { low, high, .. } = self;
        let selection = match (self.range as u8).to_ascii_uppercase() {
            0 | b'A' => Selection::All,
            b'I' if low >= 1.0 && high >= 0.0 && low.fract() == 0.0 && high.fract() == 0.0 => {
                Selection::Indices(low as usize - 1..high as usize)
            }
            b'I' => {
                return Err(invalid(format!("the indices {low} and {high} are not whole numbers from 1")));
            }
            b'V' => Selection::Values(low, high),
            b'F' => Selection::Fraction(low, high),
            other => return Err(invalid(format!("range is {:?}, not 'A', 'I', 'V' or 'F'", other as char))),
        };
        let problems = [
            Problem::default(),
            Problem::AxEqualsLambdaBx,
            Problem::ABxEqualsLambdaX,
            Problem::BAxEqualsLambdaX,
        ];
        Ok(EigenOptions {
            triangle: if self.upper == 0 { Triangle::Lower } else { Triangle::Upper },
            vectors: self.vectors != 0,
            selection,
            problem: choice("itype", self.itype, &problems)?,
            route: choice("version", self.version, &[None, Some(Route::OneStage), Some(Route::TwoStage)])?,
            ..Default::default()
        })
    }
}

/// Stores a result, unless its place is null.
unsafe fn store(place: *mut i64, number: usize) {
    // SAFETY: a pointer that is not null is valid, though what it points to may be uninitialised.
    std::ptr::NonNull::new(place).inspect(|place| unsafe { place.write(number as i64) });
}

/// Runs the body of a call on a matrix with this many rows, and stores LAPACK's `info`.
unsafe fn with_info(info: *mut i64, rows: i64, body: impl FnOnce() -> Result<()>) -> reticulite_status {
    guarded(|| {
        let outcome = body();
        let number = match outcome {
            Err(Error::Dense(dense::Error::Singular { column })) => column + 1,
            Err(Error::Dense(dense::Error::NotPositiveDefinite { column, .. })) => rows as usize + column + 1,
            _ => 0,
        };
        // SAFETY: the caller's promise about its pointer.
        unsafe { store(info, number) };
        outcome
    })
}

/// Factors P A = L U in place, as getrf does. `pivots` holds integers, one for each row or column, whichever are
/// fewer. A singular matrix is `RETICULITE_INVALID`, and `info`, which may be NULL, then gets the number of the zero
/// pivot. Otherwise it gets 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_dense_lu(
    queue: Option<&reticulite_queue>,
    a: reticulite_dense,
    pivots: reticulite_array,
    info: *mut i64,
) -> reticulite_status {
    // SAFETY: the caller's promises about its pointers and arrays.
    unsafe {
        with_info(info, a.rows, || {
            let ((queue, stream), mut a) = (parts(queue), a.named("a")?);
            a.lu(queue.unwrap_or(&a.array.home.clone()), stream, &mut pivots.named("pivots")?, 1)
        })
    }
}

/// Overwrites B with the solution of A X = B for a `form` of A, from what `reticulite_dense_lu` left.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_dense_lu_solve(
    queue: Option<&reticulite_queue>,
    factors: reticulite_dense,
    pivots: reticulite_array,
    form: c_int,
    b: reticulite_dense,
) -> reticulite_status {
    // SAFETY: the caller's promises about its arrays.
    guarded(|| unsafe {
        let ((queue, stream), factors, pivots) =
            (parts(queue), factors.named("factors")?, pivots.named("pivots")?);
        factors.lu_solve(
            queue.unwrap_or(&factors.array.home),
            stream,
            (&pivots, 1),
            to_form(form)?,
            &mut b.named("b")?,
        )
    })
}

/// Finds eigenvalues of a Hermitian A, or with a positive definite B of a generalised problem, as heevdx and hegvdx
/// do. Both triangles of A may be overwritten, and B's triangle gets its Cholesky factor. `values` is an array of
/// `double`, with room for all of the range, or for all eigenvalues if that is one of values. `found` gets their
/// number. If B is not positive definite, the call is `RETICULITE_INVALID`, and `info` gets A's order plus that of the
/// leading minor. Otherwise it gets 0. `b`, `spectrum`, `found` and `info` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_dense_eigenpairs(
    queue: Option<&reticulite_queue>,
    a: reticulite_dense,
    b: Option<&reticulite_dense>,
    spectrum: Option<&reticulite_spectrum>,
    values: reticulite_array,
    found: *mut i64,
    info: *mut i64,
) -> reticulite_status {
    // SAFETY: the caller's promises about its pointers and arrays.
    unsafe {
        store(found, 0);
        with_info(info, a.rows, || {
            let ((queue, stream), options) = (parts(queue), spectrum.copied().unwrap_or_default().options()?);
            let (mut a, mut b) = (a.named("a")?, b.map(|b| b.named("b")).transpose()?);
            let queue = &queue.unwrap_or(&a.array.home).clone();
            a.eigen(queue, stream, b.as_mut(), &options, &mut values.named("values")?)
                .map(|count| store(found, count))
        })
    }
}
