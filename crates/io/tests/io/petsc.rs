use reticulite_queue::Complex64;

use crate::{assert_fails, gzip, read, system, table};

const MATRIX: i64 = 1_211_216;
const VECTOR: i64 = 1_211_214;
/// A 2 × 2 matrix with three entries, its first row unsorted.
const PATTERN: [i64; 9] = [MATRIX, 2, 2, 3, 2, 1, 1, 0, 1];

fn object(index_bytes: usize, integers: &[i64], scalar_bytes: usize, values: &[f64]) -> Vec<u8> {
    let integers =
        integers.iter().flat_map(|integer| integer.to_be_bytes().into_iter().skip(8 - index_bytes));
    let scalar = |&value: &f64| match scalar_bytes {
        4 => (value as f32).to_be_bytes().to_vec(),
        8 => value.to_be_bytes().to_vec(),
        _ => [value.to_be_bytes(), (-value).to_be_bytes()].concat(),
    };
    integers.chain(values.iter().flat_map(scalar)).collect()
}

pub fn sample(index: usize, scalar: usize) -> Vec<u8> {
    [object(index, &PATTERN, scalar, &[2.0, 1.0, 3.0]), object(index, &[VECTOR, 2], scalar, &[4.0, 5.0])]
        .concat()
}

#[test]
fn index_and_scalar_types_follow_from_the_size() {
    for (index, scalar) in [(4, 4), (4, 8), (4, 16), (8, 4), (8, 8), (8, 16)] {
        let file = sample(index, scalar);
        let value = |re: f64| Complex64::new(re, if scalar == 16 { -re } else { 0.0 });
        assert_eq!(read(&file).unwrap().is_complex(), scalar == 16);
        assert_eq!(table::<Complex64>(&file), [[1.0, 2.0].map(value), [0.0, 3.0].map(value)]);
        assert_eq!(system::<Complex64>(gzip(file)).rhs.unwrap().values, [4.0, 5.0].map(value));
    }
}

#[test]
fn vectors_and_dense_matrices_are_read() {
    assert_eq!(table::<f64>(object(4, &[VECTOR, 2], 8, &[1.0, 2.0])), [[1.0], [2.0]]);
    assert_eq!(
        table::<f64>(object(4, &[MATRIX, 2, 2, -1], 8, &[1.0, 2.0, 3.0, 4.0])),
        [[1.0, 2.0], [3.0, 4.0]]
    );
}

#[test]
fn single_precision_complex_values_are_not_taken_for_doubles() {
    let numbers: Vec<_> = (1..=100).map(|k| f64::from(k).sin()).collect();
    assert_fails(read(object(4, &[VECTOR, 50], 4, &numbers)), "ambiguous");
    assert_eq!(system::<f64>(object(4, &[VECTOR, 100], 8, &numbers)).matrix.values, numbers);
}

#[test]
fn damage_is_refused() {
    let whole = sample(4, 8);
    assert_fails(read(&whole[..whole.len() - 3]), "cut short");
    assert_fails(
        read(object(4, &[MATRIX, 2_000_000_000, 2_000_000_000, 2_000_000_000], 8, &[])),
        "cut short",
    );
    assert_fails(read(object(4, &[MATRIX, 1, 1, 1, 2, 0], 8, &[1.0])), "do not add up");
    assert_fails(read(object(4, &[MATRIX, 1, 1, 1, 1, 1], 8, &[1.0])), "column index 1 is outside");
}
