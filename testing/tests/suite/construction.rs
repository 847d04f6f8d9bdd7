//! CSR matrices from triplets, compressed arrays and sprs.

use reticulite::{Complex64, Csr, Dense, Queue, Symmetry};

use crate::common::{Outcome, assert_refused};

fn by_columns<T: reticulite::Element>(a: &Csr<T>) -> Outcome<Vec<T>> {
    Ok(a.to_dense(&Queue::cpu())?.values().to_vec())
}

#[test]
fn unsorted_and_duplicate_entries_are_put_right() -> Outcome {
    let expected = (&[0, 2, 3][..], &[0, 2, 1][..], &[1.0, 6.0, 0.0][..]);
    let values = [2.0, 1.0, 4.0, 0.0];
    assert_eq!(
        Csr::from_triplets((2, 3), &[0, 0, 0, 1], &[2, 0, 2, 1], &values, Symmetry::Full)?.arrays(),
        expected
    );
    assert_eq!(
        Csr::from_csr((2, 3), &[0i64, 3, 4], &[2u8, 0, 2, 1], &values, Symmetry::Full)?.arrays(),
        expected
    );
    assert_eq!(
        Csr::from_csc((2, 3), &[0, 1, 2, 4], &[0, 1, 0, 0], &[1.0, 0.0, 2.0, 4.0], Symmetry::Full)?.arrays(),
        expected
    );
    Ok(())
}

#[test]
fn either_triangle_is_mirrored() -> Outcome {
    let [three, i, two] = [Complex64::from(3.0), Complex64::I, 2.0.into()];
    let lower = |symmetry| Csr::from_triplets((2, 2), &[0, 1, 1], &[0, 0, 1], &[three, i, two], symmetry);
    assert_eq!(by_columns(&lower(Symmetry::Symmetric)?)?, [three, i, i, two]);
    assert_eq!(by_columns(&lower(Symmetry::Hermitian)?)?, [three, i, -i, two]);
    let upper = Csr::from_csr((2, 2), &[0, 2, 3], &[0, 1, 1], &[three, i, two], Symmetry::Hermitian)?;
    assert_eq!(by_columns(&upper)?, [three, -i, i, two]);
    assert_eq!(upper.values(), [three, i, two]);
    Ok(())
}

#[test]
fn bad_arrays_are_refused() {
    let full = Symmetry::Full;
    assert_refused(
        Csr::from_triplets((2, 2), &[0, 2], &[0, 0], &[1.0; 2], full),
        "row index of entry 1 is 2, not in 0..2",
    );
    assert_refused(Csr::from_triplets((2, 2), &[0], &[-1], &[1.0], full), "column index of entry 0 is -1");
    assert_refused(Csr::from_triplets((2, 2), &[0], &[0], &[1.0; 2], full), "1 row indices, but 2 values");
    assert_refused(Csr::from_triplets((2, 3), &[0], &[0], &[1.0], Symmetry::Symmetric), "triangle");
    assert_refused(Csr::from_triplets((1 << 40, 1), &[0], &[0], &[1.0], full), "2147483647");
    assert_refused(Csr::from_csr((2, 2), &[0, 1], &[0], &[1.0], full), "2 offsets for 2 rows");
    assert_refused(
        Csr::from_csr((1, 2), &[1, 2], &[0], &[1.0], full),
        "offsets run from 1 to 2, not from 0 to 1",
    );
    assert_refused(Csr::from_csc((2, 2), &[0, 5, 1], &[0], &[1.0], full), "column 1 runs from offset 5 to 1");
    assert_refused(Dense::from_columns((2, 2), vec![1.0]), "cannot have 1 values");
}

#[test]
fn sprs_matrices_go_both_ways() -> Outcome {
    let theirs = sprs::CsMat::new((3, 2), vec![0, 1, 1, 3], vec![1, 0, 1], vec![1.0, 2.0, 3.0]);
    for view in [theirs.view(), theirs.to_csc().view()] {
        let ours = Csr::from_sprs(view)?;
        assert_eq!(ours.to_sprs(), theirs);
        assert_eq!(ours.values(), view.data());
        assert_eq!(ours.as_sprs().data().as_ptr(), ours.arrays().2.as_ptr());
    }
    assert_eq!(by_columns(&Csr::from_sprs(theirs.slice_outer(2..3))?)?, [2.0, 3.0]);
    Ok(())
}
