//! Damaged files give an error or a sound matrix, and never a panic.

use fastrand::Rng;
use reticulite_io::Contents;
use reticulite_queue::Complex64;

use crate::{archives, gzip, harwell_boeing, matrix_market, numpy, petsc, read};

const SPLICES: [&[u8]; 16] = [
    b"0",
    b"1",
    b"-1",
    b" ",
    b"\n",
    b"\r",
    b"%",
    b"(",
    b")",
    b",",
    b"2147483647",
    b"18446744073709551615",
    b"\xff\xff\xff\xff",
    b"\x7f\xff\xff\xff",
    b"\0\0\0\0",
    "é".as_bytes(),
];

fn damage(rng: &mut Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    for _ in 0..rng.usize(1..4) {
        let splice = SPLICES[rng.usize(..SPLICES.len())];
        let start = rng.usize(..=bytes.len());
        let (removed, added) = match rng.u8(..8) {
            0 => (rng.usize(..12), vec![]),
            1 => (1, vec![rng.u8(..)]),
            2 => (1, vec![rng.u8(..5)]),
            3 | 4 => (rng.usize(..2), splice.to_vec()),
            _ => (splice.len(), splice.to_vec()),
        };
        bytes.splice(start..bytes.len().min(start + removed), added);
    }
    bytes
}

#[test]
fn damaged_files_never_panic() {
    let samples = [
        matrix_market::SAMPLE.into(),
        matrix_market::matrix("array complex hermitian\n2 2\n1 0\n2 3\n4 0\n").into(),
        matrix_market::matrix("coordinate real skew-symmetric\n3 3 2\n2 1 1D0\n1 3 2\n").into(),
        "1.5 2\n3 4e1\n".into(),
        harwell_boeing::SAMPLE.into(),
        harwell_boeing::with_sparse_rhs().into(),
        petsc::sample(4, 8),
        petsc::sample(8, 16),
        numpy::npy("<f8", "True", "2, 1", &[1; 16]),
        numpy::npz("csr", numpy::FORMATS[0].1, |bytes| bytes),
        archives::tar(&[("a/a.mtx", matrix_market::SAMPLE)]),
        gzip(matrix_market::SAMPLE),
    ];
    let rounds = std::env::var("RETICULITE_FUZZ_ROUNDS").map_or(5000, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        let rng = &mut Rng::with_seed(seed);
        let pick = rng.usize(..samples.len() + numpy::FORMATS.len());
        let bytes = match numpy::FORMATS.get(pick) {
            // Damage inside the archive, where its checksums do not catch it first.
            Some((format, members)) => {
                numpy::npz(format, members, |bytes| if rng.u8(..4) == 0 { damage(rng, bytes) } else { bytes })
            }
            None => damage(rng, samples[pick - numpy::FORMATS.len()].clone()),
        };
        let outcome = std::panic::catch_unwind(|| read(&bytes).and_then(Contents::cast::<Complex64>));
        match outcome.unwrap_or_else(|_| panic!("seed {seed}: {}", bytes.escape_ascii())) {
            Ok(system) => assert_eq!(system.matrix.clone().checked().unwrap().columns, system.matrix.columns),
            Err(error) => assert!(error.path.is_some(), "seed {seed}"),
        }
    }
}
