//! Picks the format and the compression that an output path names.

use std::io::Write;
use std::path::Path;

use reticulite_queue::{Element, ensure};

use crate::destination::Destination;
use crate::error::invalid;
use crate::{Columns, Result, System, matrix_market, npz, petsc};

enum Format {
    MatrixMarket,
    Petsc,
    Npz,
}

/// Writes a matrix in the format that the extension names: `.mtx`, `.petsc` or `.npz`, then `.gz` or `.bz2`
/// if wanted. Only `.petsc` has room for the right-hand sides.
pub fn write<T: Element>(path: impl AsRef<Path>, system: &System<T>) -> Result<()> {
    let path = path.as_ref();
    write_compressed(path, |out| write_system(out, format(path)?, system))
}

fn write_system<T: Element>(out: &mut dyn Write, format: Format, system: &System<T>) -> Result<()> {
    let matrix = &system.matrix;
    matrix.check()?;
    match format {
        Format::MatrixMarket if system.dense => {
            matrix_market::begin_array::<T>(out, matrix.rows(), matrix.cols)?;
            matrix_market::write_values(out, &Columns::from_sparse(matrix)?.values)
        }
        Format::MatrixMarket => matrix_market::write_coordinates(out, matrix),
        Format::Petsc => petsc::write(out, system),
        Format::Npz => npz::write(out, matrix),
    }
}

/// Writes column-major values as a Matrix Market array, compressed if the name ends in `.gz` or `.bz2`.
pub fn write_columns<T: Element>(
    path: impl AsRef<Path>,
    rows: usize,
    cols: usize,
    values: &[T],
) -> Result<()> {
    write_columns_from(path, rows, cols, [Ok(values)])
}

/// As [`write_columns`], with the values in pieces, so that they need not all be held.
pub fn write_columns_from<T: Element, P: AsRef<[T]>>(
    path: impl AsRef<Path>,
    rows: usize,
    cols: usize,
    pieces: impl IntoIterator<Item = reticulite_queue::Result<P>>,
) -> Result<()> {
    write_compressed(path.as_ref(), |out| {
        matrix_market::begin_array::<T>(out, rows, cols)?;
        let mut count = 0;
        for piece in pieces {
            let piece = piece?;
            count += piece.as_ref().len();
            matrix_market::write_values(out, piece.as_ref())?;
        }
        ensure!(rows.checked_mul(cols) == Some(count), "{count} values do not make {rows} × {cols}");
        Ok(())
    })
}

/// Fails if `path` is one of the `inputs`, even through a link, or a directory, or cannot be written.
pub fn check_output(path: impl AsRef<Path>, inputs: &[&Path]) -> Result<()> {
    let path = path.as_ref();
    // Comparing opens both files, which would block on a pipe.
    let is_output = |input: &&&Path| {
        path.is_file() && input.is_file() && same_file::is_same_file(path, input).unwrap_or(false)
    };
    match inputs.iter().find(is_output) {
        Some(input) => Err(invalid!("the output would replace the input {}", input.display())),
        None => Destination::of(path).and_then(|destination| destination.check()),
    }
    .map_err(|error| error.in_file(path))
}

/// Fails if [`write()`] knows no format for the extension of `path`.
pub fn check_matrix_output(path: impl AsRef<Path>) -> Result<()> {
    format(path.as_ref()).map(drop).map_err(|error| error.in_file(path))
}

/// Whether [`write()`] stores right-hand sides in a file of this name.
pub fn keeps_rhs(path: impl AsRef<Path>) -> bool {
    matches!(format(path.as_ref()), Ok(Format::Petsc))
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn format(path: &Path) -> Result<Format> {
    let compressed = matches!(extension(path).as_str(), "gz" | "bz2");
    match extension(&if compressed { path.with_extension("") } else { path.into() }).as_str() {
        "mtx" => Ok(Format::MatrixMarket),
        "petsc" => Ok(Format::Petsc),
        "npz" => Ok(Format::Npz),
        "" if !matches!(Destination::of(path)?, Destination::File(_)) => Ok(Format::MatrixMarket),
        _ => Err(invalid!(
            "the extension names no format: use .mtx, .petsc or .npz, then .gz or .bz2 if wanted"
        )),
    }
}

fn write_compressed(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let compress = |out: &mut dyn Write| match extension(path).as_str() {
        "gz" => {
            let mut encoder = flate2::write::GzEncoder::new(out, Default::default());
            fill(&mut encoder)?;
            Ok(encoder.try_finish()?)
        }
        "bz2" => {
            let mut encoder = bzip2::write::BzEncoder::new(out, Default::default());
            fill(&mut encoder)?;
            Ok(encoder.try_finish()?)
        }
        _ => fill(out),
    };
    Destination::of(path)
        .and_then(|destination| destination.write(compress))
        .map_err(|error| error.in_file(path))
}
