use reticulite_io::{Columns, Result, read_columns};
use reticulite_queue::{Complex64, Element};

use crate::matrix_market::{SAMPLE, matrix};
use crate::{assert_fails, file, petsc, read};

fn columns<T: Element>(bytes: impl AsRef<[u8]>, rows: usize) -> Result<Columns<T>> {
    read_columns(file(bytes), rows)?.cast()
}

#[test]
fn every_spelling_of_a_vector_is_one_column() {
    let expected = Columns { rows: 2, cols: 1, values: vec![4.0, 5.0] };
    for text in [
        "# b\n4\n\n5",
        "4 5\n",
        &matrix("array real general\n1 2\n4\n5"),
        "%%MatrixMarket vector coordinate real general\n2\n2 5\n1 4",
    ] {
        assert_eq!(columns::<f64>(text, 2).unwrap(), expected);
    }
    assert_eq!(columns::<f64>(petsc::sample(4, 8), 2).unwrap(), expected);
}

#[test]
fn two_plain_columns_are_complex_and_more_are_several_vectors() {
    assert_eq!(
        columns::<Complex64>("1 2\n3 4", 2).unwrap().values,
        [Complex64::new(1.0, 2.0), Complex64::new(3.0, 4.0)]
    );
    assert_eq!(columns::<f64>("1 2 3\n4 5 6", 2).unwrap().values, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
    assert_eq!(columns::<f64>(SAMPLE, 2).unwrap().values, [1.5, 0.0, 4.0, 0.0, 0.0, -2000.0]);
}

#[test]
fn a_row_may_be_longer_than_a_batch() {
    assert_eq!(columns::<f64>("0.1250000 ".repeat(500_000), 500_000).unwrap().values, [0.125; 500_000]);
}

#[test]
fn faults_are_named() {
    assert_fails(columns::<f64>("1\n2\n3", 4), "3 × 1 values, but 4 rows");
    assert_fails(columns::<f64>("1,5\n2,5", 2), "decimal comma");
    assert_fails(columns::<f64>("1\n2 3", 2), "line 2: this line has 2 numbers");
    assert_fails(columns::<f64>(matrix("coordinate real general\n99999 99999 0"), 99999), "past the limit");
    assert_fails(read("2 2 1\n1 1 5"), "no %%MatrixMarket banner");
    assert_fails(read(""), "empty");
}
