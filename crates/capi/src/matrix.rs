//! Making matrices, and reading them back.

use std::ffi::{OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;

use reticulite::matrix::Compression;
use reticulite::{Queue, Symmetry, queue, together};
use reticulite_dynamic::{Array, Description, Matrix, Stream, Type, ranks_of_handle};

use crate::arguments::{choice, count, create, destroy, field, required, reticulite_array, text};
use crate::queue::{parts, reticulite_queue};
use crate::status::{guarded, reticulite_status};

/// The entries are the whole matrix.
pub const RETICULITE_FULL: c_int = 0;
/// They are either triangle of a symmetric one.
pub const RETICULITE_SYMMETRIC: c_int = 1;
/// Of a Hermitian one.
pub const RETICULITE_HERMITIAN: c_int = 2;
/// Of a skew-symmetric one.
pub const RETICULITE_SKEW: c_int = 3;

/// A sparse matrix with a copy of its entries, or a function that stands for one.
pub struct reticulite_matrix {
    pub(crate) matrix: Matrix,
    pub(crate) stream: Stream,
}

/// What a matrix's arrays mean. All but the size may be left 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct reticulite_layout {
    /// The number of rows.
    pub rows: i64,
    /// The number of columns.
    pub cols: i64,
    /// What indices and offsets count from: 0 or 1.
    pub base: c_int,
    /// `RETICULITE_FULL` or one of its like.
    pub symmetry: c_int,
}

/// What there is to know about a matrix.
#[repr(C)]
pub struct reticulite_info {
    /// The number of rows.
    pub rows: i64,
    /// The number of columns.
    pub cols: i64,
    /// The stored entries, after mirroring and summing.
    pub entries: i64,
    /// The type of its values.
    pub element: c_int,
    /// "cpu" or "cuda:N".
    pub device: [c_char; 16],
}

/// Overwrites y with the image of x, and returns 0, or anything else to end the solve with an error.
pub type reticulite_function =
    Option<unsafe extern "C" fn(context: *mut c_void, x: reticulite_array, y: reticulite_array) -> c_int>;

unsafe fn assemble(
    queue: Option<&reticulite_queue>,
    layout: reticulite_layout,
    compression: Compression,
    [first, second]: [(&'static str, reticulite_array); 2],
    values: reticulite_array,
    matrix: *mut *mut reticulite_matrix,
) -> reticulite_status {
    let symmetries = [Symmetry::Full, Symmetry::Symmetric, Symmetry::Hermitian, Symmetry::Skew];
    // SAFETY: the caller's promises about its pointers.
    unsafe {
        create("matrix", matrix, || {
            let description = Description {
                shape: (count("layout.rows", layout.rows)?, count("layout.cols", layout.cols)?),
                compression,
                from_one: choice("layout.base", layout.base, &[false, true])?,
                symmetry: choice("layout.symmetry", layout.symmetry, &symmetries)?,
            };
            let ((queue, stream), indices) =
                (parts(queue), [first.1.named(first.0)?, second.1.named(second.0)?]);
            let matrix = Matrix::new(queue, stream, description, &indices, &values.named("values")?)?;
            Ok(reticulite_matrix { matrix, stream })
        })
    }
}

/// Makes a matrix from compressed rows. Columns may be unsorted, and duplicates are summed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_matrix_from_csr(
    queue: Option<&reticulite_queue>,
    layout: reticulite_layout,
    offsets: reticulite_array,
    columns: reticulite_array,
    values: reticulite_array,
    matrix: *mut *mut reticulite_matrix,
) -> reticulite_status {
    // SAFETY: the caller's promises about its pointers.
    unsafe {
        assemble(
            queue,
            layout,
            Compression::Csr,
            [("offsets", offsets), ("columns", columns)],
            values,
            matrix,
        )
    }
}

/// Likewise from compressed columns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_matrix_from_csc(
    queue: Option<&reticulite_queue>,
    layout: reticulite_layout,
    offsets: reticulite_array,
    rows: reticulite_array,
    values: reticulite_array,
    matrix: *mut *mut reticulite_matrix,
) -> reticulite_status {
    // SAFETY: the caller's promises about its pointers.
    unsafe {
        assemble(queue, layout, Compression::Csc, [("offsets", offsets), ("rows", rows)], values, matrix)
    }
}

/// Likewise from entries in any order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_matrix_from_triplets(
    queue: Option<&reticulite_queue>,
    layout: reticulite_layout,
    rows: reticulite_array,
    columns: reticulite_array,
    values: reticulite_array,
    matrix: *mut *mut reticulite_matrix,
) -> reticulite_status {
    // SAFETY: the caller's promises about its pointers.
    unsafe {
        assemble(queue, layout, Compression::Triplets, [("rows", rows), ("columns", columns)], values, matrix)
    }
}

/// Makes a square matrix of which each rank of an MPI communicator holds a block of rows, after those of the rank before.
///
/// `communicator` is `MPI_Comm_c2f(comm)`. Offsets are this rank's own, and columns count through the whole matrix.
/// This call is collective, and so are solvers' calls, products and new values. They take this rank's part of each
/// vector, and a failure on one rank comes back on all. It needs a library that was built with MPI.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_matrix_from_rows(
    queue: Option<&reticulite_queue>,
    communicator: c_int,
    base: c_int,
    offsets: reticulite_array,
    columns: reticulite_array,
    values: reticulite_array,
    matrix: *mut *mut reticulite_matrix,
) -> reticulite_status {
    // SAFETY: the caller's promises about its pointers and its communicator.
    unsafe {
        create("matrix", matrix, || {
            let (ranks, (queue, stream)) = (&ranks_of_handle(communicator)?, parts(queue));
            together(ranks, || {
                let arrays = [offsets.named("offsets")?, columns.named("columns")?, values.named("values")?];
                let matrix =
                    Matrix::from_rows(ranks, queue, stream, choice("base", base, &[false, true])?, &arrays)?;
                Ok(reticulite_matrix { matrix, stream })
            })
        })
    }
}

/// Makes a square operator, to solve with or to precondition by.
///
/// `function` runs on the thread that solves. Its vectors are on the queue's device, and last for the call. On a
/// GPU it launches its work on the queue's stream, and need not wait for it. `context` must outlive the solvers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_matrix_from_function(
    queue: Option<&reticulite_queue>,
    rows: i64,
    element: c_int,
    function: reticulite_function,
    context: *mut c_void,
    matrix: *mut *mut reticulite_matrix,
) -> reticulite_status {
    let make = || {
        let ((queue, stream), function, context) =
            (parts(queue), required("function", function)?, context as usize);
        // SAFETY: the caller's function takes its own context.
        let call = move |x: &Array, y: &mut Array| match unsafe {
            function(context as _, reticulite_array::of(x), reticulite_array::of(y))
        } {
            0 => Ok(()),
            code => Err(queue::Error::Callback(format!("the caller's function returned {code}"))),
        };
        let (kind, rows) = (Type::from_code("element", element)?.kind("element")?, count("rows", rows)?);
        let matrix = Matrix::from_function(queue.unwrap_or(&Queue::cpu()), stream, kind, rows, call)?;
        Ok(reticulite_matrix { matrix, stream })
    };
    // SAFETY: the caller's promise about the pointer.
    unsafe { create("matrix", matrix, make) }
}

/// Reads the matrix in a file of any format that the command reads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_matrix_read(
    queue: Option<&reticulite_queue>,
    path: *const c_char,
    element: c_int,
    matrix: *mut *mut reticulite_matrix,
) -> reticulite_status {
    // SAFETY: the caller's promises about its pointers.
    unsafe {
        create("matrix", matrix, || {
            let ((queue, stream), path) =
                (parts(queue), OsStr::from_bytes(required("path", text(path))?.to_bytes()));
            let kind = Type::from_code("element", element)?.kind("element")?;
            Ok(reticulite_matrix { matrix: Matrix::read(queue, path.as_ref(), kind)?, stream })
        })
    }
}

/// Takes new values in the order first supplied. Solvers made from the matrix keep the old ones.
/// No other thread may be using the matrix.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_matrix_update_values(
    matrix: Option<&mut reticulite_matrix>,
    values: reticulite_array,
) -> reticulite_status {
    guarded(|| {
        let reticulite_matrix { matrix, stream } = required("matrix", matrix)?;
        // SAFETY: the caller's promise about its array.
        together(&matrix.ranks(), || matrix.update_values(*stream, &unsafe { values.named("values") }?))
    })
}

/// Fills in `info`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_matrix_info(
    matrix: Option<&reticulite_matrix>,
    info: *mut reticulite_info,
) -> reticulite_status {
    guarded(|| {
        let (a, info) =
            (&required("matrix", matrix)?.matrix, required("info", std::ptr::NonNull::new(info))?);
        let [rows, cols, entries] = [a.shape.0, a.shape.1, a.entries()].map(|count| count as i64);
        let (element, device) = (Type::Number(a.kind).code(), field(a.queue.location()));
        // SAFETY: the caller's promise about the pointer.
        unsafe { info.write(reticulite_info { rows, cols, entries, element, device }) };
        Ok(())
    })
}

/// Copies the matrix out as compressed rows with sorted columns, counted from `base`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reticulite_matrix_to_csr(
    matrix: Option<&reticulite_matrix>,
    base: c_int,
    offsets: reticulite_array,
    columns: reticulite_array,
    values: reticulite_array,
) -> reticulite_status {
    guarded(|| {
        let reticulite_matrix { matrix, stream } = required("matrix", matrix)?;
        // SAFETY: the caller's promises about its arrays.
        let mut arrays =
            unsafe { [offsets.named("offsets")?, columns.named("columns")?, values.named("values")?] };
        matrix.export(*stream, choice("base", base, &[false, true])?, &mut arrays)
    })
}

/// Frees a matrix. What was made from it stays usable.
#[unsafe(no_mangle)]
pub extern "C" fn reticulite_matrix_destroy(matrix: Option<Box<reticulite_matrix>>) {
    destroy(matrix);
}
