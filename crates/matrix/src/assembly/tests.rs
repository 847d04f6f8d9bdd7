use std::collections::BTreeMap;

use reticulite_queue::Complex64;

use super::*;

type Entry = (usize, usize, Complex64);

/// Entries with duplicates, on both sides of the diagonal but never at mirrored places.
fn scattered(n: usize, count: usize) -> Vec<Entry> {
    let mut rng = fastrand::Rng::with_seed(n as u64);
    let entry = |_| {
        let (a, b) = (rng.usize(..n), rng.usize(..n));
        let (i, j) = if (a + b) % 3 == 0 { (a.min(b), a.max(b)) } else { (a.max(b), a.min(b)) };
        (i, j, if i == j { Complex64::ZERO } else { Complex64::new(rng.f64(), rng.f64()) })
    };
    (0..count).map(entry).collect()
}

fn reference(n: usize, entries: &[Entry], symmetry: Symmetry) -> CsrArrays<Complex64> {
    let mut sums = BTreeMap::<_, Complex64>::new();
    for &(i, j, value) in entries {
        *sums.entry((i, j)).or_default() += value;
        if symmetry != Symmetry::Full && i != j {
            *sums.entry((j, i)).or_default() += symmetry.mirror(value);
        }
    }
    let places: Vec<_> = sums.keys().copied().collect();
    CsrArrays {
        cols: n,
        offsets: (0..=n).map(|row| places.partition_point(|place| place.0 < row) as u64).collect(),
        columns: places.iter().map(|place| place.1 as u32).collect(),
        values: sums.into_values().collect(),
    }
}

#[test]
fn every_route_and_thread_count_gives_the_reference() {
    let pools = [1, 5].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    for (n, count) in [(0, 0), (1, 3), (50, 7), (4, 90), (500, 50_000)] {
        let entries = scattered(n, count);
        let narrow: Vec<_> = entries.iter().map(|&(i, j, value)| (i as u32, j as u32, value)).collect();
        for symmetry in [Symmetry::Full, Symmetry::Symmetric, Symmetry::Hermitian, Symmetry::Skew] {
            let expected = reference(n, &entries, symmetry);
            assert_eq!(CsrArrays::assemble((n, n), entries.iter().copied(), symmetry).unwrap(), expected);
            for pool in &pools {
                let arrays = pool.install(|| CsrArrays::from_entries((n, n), narrow.clone(), symmetry));
                assert_eq!(arrays.unwrap(), expected);
            }
        }
    }
}

#[test]
fn filled_arrays_are_put_right_or_refused() {
    let arrays = |offsets: &[u64], columns: &[u32], values: &[f64]| CsrArrays {
        cols: 2,
        offsets: offsets.into(),
        columns: columns.into(),
        values: values.into(),
    };
    let tidied = arrays(&[0, 3], &[1, 0, 1], &[1.5, 0.0, 2.5]).checked().unwrap();
    assert_eq!(tidied, arrays(&[0, 2], &[0, 1], &[0.0, 4.0]));
    for bad in [arrays(&[], &[], &[]), arrays(&[0, 1], &[2], &[1.0]), arrays(&[0, 1], &[0], &[])] {
        assert!(bad.checked().is_err());
    }
}

#[test]
fn impossible_entries_are_refused() {
    let (one, i) = (Complex64::ONE, Complex64::I);
    for (entries, symmetry, words) in [
        (&[(0, 1, one), (1, 0, one)][..], Symmetry::Symmetric, "both (1, 2) and (2, 1)"),
        (&[(1, 1, i)], Symmetry::Hermitian, "real diagonal"),
        (&[(1, 1, one)], Symmetry::Skew, "zero diagonal"),
        (&[(0, 2, one)], Symmetry::Full, "outside"),
    ] {
        let error = CsrArrays::assemble((2, 2), entries.iter().copied(), symmetry).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}
