use reticulite_queue::Complex64;

use crate::{assert_fails, read, system, table};

pub const SAMPLE: &str = "\
Fields that touch                                                       KEY
             4             1             1             1             1
RSA                        2             2             3             0
(3I1)           (3I1)           (1P,3D9.2)          (2F4.1)
F                          1             0
134
122
 4.00D+00-1.00-100    25.00
  15-2.5
";

#[test]
fn fortran_fields_and_the_right_hand_side_are_read() {
    assert_eq!(table::<f64>(SAMPLE), [[4.0, -1e-100], [-1e-100, 2.5]]);
    assert_eq!(system::<f64>(SAMPLE).rhs.unwrap().values, [1.5, -2.5]);
    let untitled = &SAMPLE[SAMPLE.find('\n').unwrap()..];
    for file in
        [&SAMPLE.to_lowercase(), &SAMPLE.replace('\n', "\r\n\r\n"), &SAMPLE.replace("D+", "D "), untitled]
    {
        assert_eq!(read(file).unwrap(), read(SAMPLE).unwrap());
    }
}

pub fn with_sparse_rhs() -> String {
    SAMPLE.replace("F                          1             0", "MNN 1 1").replace("  15-2.5", "12\n2\n7.0")
}

#[test]
fn sparse_right_hand_sides_are_filled_in() {
    assert_eq!(system::<f64>(with_sparse_rhs()).rhs.unwrap().values, [0.0, 7.0]);
}

#[test]
fn rutherford_boeing_types_are_read() {
    let file =
        |name, values| format!("title\n3 1 1 1\n{name} 2 2 1 0\n(9I4) (9I4) (4E20.12)\n1 2 2\n2\n{values}");
    assert_eq!(table::<Complex64>(file("cha", "1.0 2.0"))[0][1], Complex64::new(1.0, -2.0));
    assert_eq!(table::<f64>(file("rza", "3.0")), [[0.0, -3.0], [3.0, 0.0]]);
    assert_eq!(table::<f64>(file("pua", "")), [[0.0, 0.0], [1.0, 0.0]]);
    assert_fails(read(file("rua", "3")), "line 7: `3` is ambiguous without a decimal point");
}

#[test]
fn faults_are_named_with_their_line() {
    for (from, to, words) in [
        ("RSA", "RSE", "line 3: `RSE` is an elemental matrix"),
        ("3D9.2", "3A9", "line 4: `(1P,3A9)` is not a Fortran format"),
        ("134", "023", "line 6: the first column pointer is 0"),
        ("134", "135", "line 6: column pointer 3 is 5"),
        ("122", "123", "line 7: row index 3 is past"),
        ("    25.00", "", "line 8: value 3 of 3 is missing"),
        ("  15-2.5\n", "", "line 8: the file ends before value 1 of 2"),
    ] {
        assert_fails(read(SAMPLE.replace(from, to)), words);
    }
}
