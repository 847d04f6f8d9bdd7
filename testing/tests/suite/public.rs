//! Public matrices and PETSc's results on them, from the folder that `RETICULITE_DATA` names.

use std::path::PathBuf;

use reticulite::{Complex64, Element, Queue};

use crate::common::{Outcome, product, solve};

fn iterations<T: Element>(queue: &Queue, path: &PathBuf, flags: &str) -> Outcome<(bool, usize)> {
    let a = reticulite::read::<T>(path)?;
    let b: Vec<T> = product(&a, &vec![T::one(); a.cols()]).iter().map(|sum| sum.cast()).collect();
    let (report, _) = solve(queue, &a, &b, flags)?;
    Ok((report.converged, report.iterations))
}

fn cg_takes_the_reference_iterations(queue: &Queue) -> Outcome {
    let folder = PathBuf::from(std::env::var_os("RETICULITE_DATA").expect("RETICULITE_DATA names no folder"))
        .join("matrices");
    let (table, mut compared) = (std::fs::read_to_string(folder.join("reference.csv"))?, 0);
    for line in table.lines() {
        let [name, library, "cg", precond @ ("none" | "jacobi"), _, expected, _, "1", ..] =
            line.split(',').collect::<Vec<_>>()[..]
        else {
            continue;
        };
        let (path, flags) = (
            folder.join(format!("{name}.mtx.gz")),
            format!("--solver cg --precond {precond} --criterion plain --maxiter 12000"),
        );
        let (converged, count) =
            if library.starts_with("scipy") { iterations::<Complex64> } else { iterations::<f64> }(
                queue, &path, &flags,
            )?;
        let expected: f64 = expected.parse()?;
        // Rounding moves long runs most.
        let margin = if expected < 1000.0 { 0.02 } else { 0.25 };
        println!("{name}, {precond}: {count} iterations, against {expected}");
        assert!(converged && (count as f64 - expected).abs() <= 1.0 + margin * expected, "{line}: {count}");
        compared += 1;
    }
    assert!(compared >= 18);
    Ok(())
}

#[test]
#[ignore = "needs RETICULITE_DATA"]
fn public_cg_takes_the_reference_iterations() -> Outcome {
    cg_takes_the_reference_iterations(&Queue::cpu())
}

#[test]
#[ignore = "needs a GPU and RETICULITE_DATA"]
fn gpu_cg_takes_the_reference_iterations() -> Outcome {
    cg_takes_the_reference_iterations(&Queue::cuda(0)?)
}
