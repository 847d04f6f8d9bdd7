use reticulite_queue::Complex64;

use crate::{assert_fails, read, system, table};

pub const SAMPLE: &str =
    "%%MatrixMarket matrix coordinate real general\n% note\n2 3 3\n1 1 1.5\n2 3 -2e3\n1 2 4\n";

pub fn matrix(rest: &str) -> String {
    format!("%%MatrixMarket matrix {rest}")
}

#[test]
fn spelling_makes_no_difference() {
    assert_eq!(table::<f64>(SAMPLE), [[1.5, 4.0, 0.0], [0.0, 0.0, -2000.0]]);
    let respelled = [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", " \n\n "),
        (" ", "\t "),
        ("%%", "\u{feff}%%"),
        ("general", "general from a test rig"),
        ("%%", "% above\n\n %"),
        ("-2e3", "-0.2D+04"),
        ("-2e3", "-0.2+004"),
        ("1 1 1.5", "+1 1.0 +1.5 % why\n% between"),
        ("2 4\n", "0000000002 4"),
    ];
    let mut files = Vec::from(respelled.map(|(from, to)| SAMPLE.replace(from, to).into_bytes()));
    files.push(SAMPLE.to_uppercase().into());
    files.push([SAMPLE.as_bytes(), b"% caf\xe9"].concat());
    files.push(format!("\u{feff}{SAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect());
    for file in files {
        assert_eq!(read(file).unwrap(), read(SAMPLE).unwrap());
    }
}

#[test]
fn complex_symmetric_is_not_hermitian() {
    let corner = |symmetry| {
        table::<Complex64>(matrix(&format!(
            "coordinate complex {symmetry}\n2 2 3\n1 1 3 0\n2 1 0 1\n2 2 2 0"
        )))[0][1]
    };
    assert_eq!([corner("symmetric"), corner("hermitian")], [Complex64::I, -Complex64::I]);
}

#[test]
fn triangles_are_mirrored() {
    let skew = [[0.0, -1.0, -2.0], [1.0, 0.0, -3.0], [2.0, 3.0, 0.0]];
    assert_eq!(table::<f64>(matrix("array real skew-symmetric\n3 3\n1\n2\n3")), skew);
    assert_eq!(
        table::<f64>(matrix("coordinate real skew-symmetric\n3 3 4\n1 1 0\n2 1 1\n1 3 -2\n3 2 3")),
        skew
    );
    assert_eq!(table::<f64>(matrix("array integer symmetric\n2 2\n1\n2\n3")), [[1.0, 2.0], [2.0, 3.0]]);
    assert_eq!(table::<f64>(matrix("coordinate pattern symmetric\n2 2 1\n2 1")), [[0.0, 1.0], [1.0, 0.0]]);
}

#[test]
fn nan_and_infinity_are_kept() {
    let values = system::<f32>(matrix("array real general\n2 1\n-Inf\nNaN")).matrix.values;
    assert!(values[0] == f32::NEG_INFINITY && values[1].is_nan());
}

#[test]
fn faults_are_named_with_their_line() {
    for (from, to, words) in [
        ("1.5", "1,5", "line 4: `1,5` is not a number: write a decimal point, not a decimal comma"),
        ("1.5", "1e999", "line 4: `1e999` is too large"),
        ("1.5", "1.5 2", "line 4: `2` is left over"),
        ("1 2 4", "0 2 4", "line 6: a row index is 0"),
        ("1 2 4", "1 87654321 4", "line 6: column index 87654321 is past"),
        ("1 2 4", "1 2.5 4", "line 6: the column index is `2.5`"),
        ("2 3 3", "2 3 2", "line 6: there are more entries than the 2"),
        ("2 3 3", "2 3 999999999999", "line 6: the file ends after 3 of"),
        ("2 3 3", "2000000000 3 3", "line 3: a 2000000000 × 3 matrix with 3 entries is past the limit"),
        ("2 3 3", "2 3000000000 3", "line 3: the size 2 × 3000000000 is past the limit"),
        ("general", "symmetric", "line 3: a 2 × 3 matrix is not square"),
        ("general", "general symmetric", "line 1: the banner names two symmetries"),
        ("1 1.5", "1\u{a0}1.5", "no-break spaces"),
        (" general", "", "line 1: the banner's symmetry is missing"),
        ("Market", "Markt", "line 1: `%%MatrixMarkt"),
    ] {
        assert_fails(read(SAMPLE.replace(from, to)), words);
    }
    assert_fails(read(matrix("coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1")), "ambiguous");
    assert_fails(read(matrix("coordinate complex hermitian\n1 1 1\n1 1 1 1")), "line 3: a Hermitian");
    assert_fails(read(matrix("coordinate real skew-symmetric\n1 1 1\n1 1 1")), "line 3: a skew-symmetric");
    assert_fails(reticulite_io::read("absent.mtx"), "absent.mtx: ");
}

#[test]
fn values_and_line_numbers_hold_across_batches() {
    let n = 400_000;
    for end in ["\n", "\r\n", "\r"] {
        let body: String = (1..=n).rev().map(|i| format!("{i} 1 {i}.5{end}")).collect();
        let file = |count| matrix(&format!("coordinate real general{end}{n} 1 {count}{end}{body}"));
        assert!(system::<f64>(file(n)).matrix.values.into_iter().eq((1..=n).map(|i| f64::from(i) + 0.5)));
        assert_eq!(read(file(350_000)).unwrap_err().line, Some(350_003));
    }
}

#[test]
fn a_cast_names_the_entry_that_it_would_spoil() {
    let complex = |value| read(matrix(&format!("coordinate complex general\n3 3 1\n3 2 {value}"))).unwrap();
    assert_fails(complex("1 2").cast::<f64>(), "entry (3, 2), counted from 1, is 1.0+2.0i");
    assert_fails(complex("1e60 0").cast::<f32>(), "overflows single precision");
    assert_eq!(complex("7 0").cast::<f32>().unwrap().matrix.values, [7.0]);
}
