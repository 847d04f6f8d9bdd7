//! Times sprs for `compare_operations.py`: `sprs_peer MATRIX PROLONGATOR.npz`.
//! It also writes the prolongator, so that SciPy multiplies by the same one.

use std::time::Instant;

use anyhow::{Context, Result};
use ndarray::{Array2, ShapeBuilder};
use reticulite::io::{self, Contents, System};
use reticulite::matrix::CsrArrays;
use reticulite::{Csr, Element, gallery};
use sprs::prod::{csr_mulacc_dense_colmaj, csr_mulacc_dense_rowmaj};
use sprs::{CsMatI, MulAcc};

fn time<R>(case: &str, mut work: impl FnMut() -> R) {
    let once = |_| {
        let begin = Instant::now();
        let _result = std::hint::black_box(work());
        1e3 * begin.elapsed().as_secs_f64()
    };
    let ms = (0..3).map(once).fold(f64::INFINITY, f64::min);
    println!("{}", serde_json::json!({"format": "sprs", "case": case, "ms": ms, "ok": true}));
}

fn run<T: Element + MulAcc + Default>(matrix: CsrArrays<T>, path: &str) -> Result<()> {
    let ours = Csr::from_arrays(matrix)?;
    let prolongator = gallery::prolongator(&ours)?;
    let (offsets, columns, values) = prolongator.arrays();
    let matrix = CsrArrays {
        cols: prolongator.cols(),
        offsets: offsets.into(),
        columns: columns.into(),
        values: values.into(),
    };
    io::write(path, &System { matrix, rhs: None, dense: false })?;
    let [a, p]: [CsMatI<T, u32>; 2] = [&ours, &prolongator].map(|matrix| matrix.as_sprs().to_other_types());
    for (count, by_columns) in [(8, false), (8, true), (48, false), (48, true)] {
        let block = || Array2::from_elem((a.rows(), count).set_f(by_columns), T::from_parts(0.3, 0.7));
        let (x, mut y) = (block(), block());
        if by_columns {
            time(&format!("{count} by columns"), || {
                csr_mulacc_dense_colmaj(a.view(), x.view(), y.view_mut())
            });
        } else {
            time(&format!("{count} by rows"), || csr_mulacc_dense_rowmaj(a.view(), x.view(), y.view_mut()));
        }
    }
    time("A*A", || &a * &a);
    time("A*P", || &a * &p);
    time("A^T", || a.to_other_storage());
    Ok(())
}

fn main() -> Result<()> {
    let argument = |index| std::env::args().nth(index).context("usage: sprs_peer MATRIX PROLONGATOR.npz");
    match io::read(argument(1)?)? {
        Contents::Real(system) => run(system.matrix, &argument(2)?),
        Contents::Complex(system) => run(system.matrix, &argument(2)?),
    }
}
