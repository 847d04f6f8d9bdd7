//! Tests of the file formats, through the public interface.

mod archives;
mod fuzz;
mod harwell_boeing;
mod matrix_market;
mod numpy;
mod petsc;
mod public;
mod vectors;
mod writing;

use std::io::Write;

use reticulite_io::{Contents, Result, System};
use reticulite_matrix::CsrArrays;
use reticulite_queue::Element;
use tempfile::NamedTempFile;

fn file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Contents> {
    reticulite_io::read(file(bytes))
}

fn system<T: Element>(bytes: impl AsRef<[u8]>) -> System<T> {
    read(bytes).unwrap().cast().unwrap()
}

fn entries<T: Element>(matrix: &CsrArrays<T>) -> impl Iterator<Item = (usize, usize, T)> {
    let row = |i: usize| (matrix.offsets[i] as usize..matrix.offsets[i + 1] as usize).map(move |k| (i, k));
    (0..matrix.rows()).flat_map(row).map(|(i, k)| (i, matrix.columns[k] as usize, matrix.values[k]))
}

/// The rows of the matrix in a file.
fn table<T: Element>(bytes: impl AsRef<[u8]>) -> Vec<Vec<T>> {
    let matrix = system(bytes).matrix;
    let mut rows = vec![vec![T::zero(); matrix.cols]; matrix.rows()];
    entries(&matrix).for_each(|(i, j, value)| rows[i][j] = value);
    rows
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "`{message}` lacks `{words}`");
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}
