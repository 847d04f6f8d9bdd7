use std::io::{Cursor, Write};

use crate::{assert_fails, read, table};

const EXPECTED: [[f64; 4]; 2] = [[1.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 3.0]];

/// An array's name, shape and values.
pub type Member = (&'static str, &'static str, &'static [i32]);

pub const FORMATS: [(&str, &[Member]); 5] = [
    ("csr", &[("indptr", "3,", &[0, 2, 3]), ("indices", "3,", &[2, 0, 3]), ("data", "3,", &[2, 1, 3])]),
    ("csc", &[("indptr", "5,", &[0, 1, 1, 2, 3]), ("indices", "3,", &[0, 0, 1]), ("data", "3,", &[1, 2, 3])]),
    ("coo", &[("row", "4,", &[1, 0, 0, 1]), ("col", "4,", &[3, 2, 0, 3]), ("data", "4,", &[4, 2, 1, -1])]),
    (
        "bsr",
        &[
            ("indptr", "3,", &[0, 2, 3]),
            ("indices", "3,", &[0, 1, 1]),
            ("data", "3, 1, 2", &[1, 0, 2, 0, 0, 3]),
        ],
    ),
    ("dia", &[("offsets", "2,", &[0, 2]), ("data", "2, 4", &[1, 0, 9, 9, 9, 9, 2, 3])]),
];

pub fn npy(dtype: &str, order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// A 2 × 4 matrix, with each array passed through `edit` before it is packed.
pub fn npz(format: &str, members: &[Member], mut edit: impl FnMut(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let arrays = members
        .iter()
        .chain(&[("shape", "2,", &[2, 4][..])])
        .map(|&(name, shape, values)| {
            (
                name,
                npy(
                    "<i4",
                    "False",
                    shape,
                    &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>(),
                ),
            )
        })
        .collect::<Vec<_>>();
    for (name, bytes) in arrays.into_iter().chain([("format", npy("|S3", "False", "", format.as_bytes()))]) {
        zip.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&edit(bytes)).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn every_sparse_format_is_read() {
    for (format, members) in FORMATS {
        assert_eq!(table::<f64>(npz(format, members, |bytes| bytes)), EXPECTED, "{format}");
    }
}

#[test]
fn dense_arrays_are_read_in_either_order() {
    let data = [1.0f32, 2.0, 3.0, 4.0].map(f32::to_be_bytes).concat();
    assert_eq!(table::<f64>(npy(">f4", "False", "2, 2", &data)), [[1.0, 2.0], [3.0, 4.0]]);
    assert_eq!(table::<f64>(npy(">f4", "True", "2, 2", &data)), [[1.0, 3.0], [2.0, 4.0]]);
}

#[test]
fn damage_is_refused() {
    let csr = |members: &[Member]| read(npz("csr", members, |bytes| bytes));
    let [indptr, indices, data] = FORMATS[0].1.try_into().unwrap();
    assert_fails(csr(&[indptr, indices]), "save_npz");
    assert_fails(csr(&[("indptr", "3,", &[0, 4, 3]), indices, data]), "do not rise");
    assert_fails(csr(&[indptr, indices, ("data", "1000000000,", &[1])]), "more than the file holds");
    assert_fails(read(npy("|O", "False", "1,", &[0; 8])), "the NumPy type `|O`");
}
