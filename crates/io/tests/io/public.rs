//! Files from other projects, which are kept outside the repository.

use std::collections::HashMap;
use std::path::PathBuf;

use reticulite_io::read;
use reticulite_queue::Complex64;

use crate::entries;

/// Each file that a table lists, with the cells of its row by heading. Only the last cells have commas.
fn listed(folder: &str, table: &str) -> Vec<(PathBuf, HashMap<String, String>)> {
    let folder =
        PathBuf::from(std::env::var_os("RETICULITE_DATA").expect("set RETICULITE_DATA")).join(folder);
    let text = std::fs::read_to_string(folder.join(table)).unwrap();
    let rows: Vec<Vec<_>> = text.lines().map(|line| line.split(',').map(String::from).collect()).collect();
    assert!(rows.len() > 1);
    let locate = |row: HashMap<String, String>| (folder.join(&row["file"]), row);
    rows[1..].iter().map(|row| locate(rows[0].iter().cloned().zip(row.clone()).collect())).collect()
}

#[test]
#[ignore = "needs RETICULITE_DATA"]
fn public_valid_files_give_their_expected_sums() {
    for (path, row) in listed("formats/valid", "expected.csv") {
        let matrix = read(&path).unwrap().cast::<Complex64>().unwrap().matrix;
        let expected = |heading: &str| row[heading].parse::<f64>().unwrap();
        let nonzeros = matrix.values.iter().filter(|&&value| value != Complex64::ZERO).count();
        let counts = [matrix.rows(), matrix.cols, matrix.values.len(), nonzeros].map(|count| count as f64);
        assert_eq!(counts, ["rows", "cols", "entries", "nonzeros"].map(expected), "{path:?}");
        let norm = matrix.values.iter().map(|value| value.norm_sqr()).sum::<f64>().sqrt();
        let sum: Complex64 = matrix.values.iter().sum();
        let weighted: Complex64 = entries(&matrix).map(|(i, j, value)| value * (i + 2 * j + 3) as f64).sum();
        let headings = ["frobenius", "sum_real", "sum_imag", "weighted_real", "weighted_imag"];
        for (heading, found) in headings.into_iter().zip([norm, sum.re, sum.im, weighted.re, weighted.im]) {
            let scale = norm.max(expected(heading).abs());
            assert!((found - expected(heading)).abs() <= 1e-12 * scale, "{path:?}: {heading} is {found}");
        }
    }
}

#[test]
#[ignore = "needs RETICULITE_DATA"]
fn public_invalid_files_are_refused_with_a_line() {
    for (path, _) in listed("formats/invalid", "expected.csv") {
        assert!(read(&path).is_err_and(|error| error.line.is_some()), "{path:?}");
    }
}

#[test]
#[ignore = "needs RETICULITE_DATA"]
fn public_matrices_have_their_listed_sizes() {
    for (path, row) in listed("matrices", "index.csv") {
        let matrix = read(&path).unwrap().cast::<Complex64>().unwrap().matrix;
        let sizes = [matrix.rows(), matrix.cols, matrix.values.len()].map(|size| size.to_string());
        assert_eq!(sizes, ["rows", "cols", "nnz"].map(|heading| row[heading].clone()), "{path:?}");
    }
}
