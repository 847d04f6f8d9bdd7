//! Compiles the CUDA kernels that a run of the other tests left in the folder `RETICULITE_DUMP`.

use rayon::prelude::*;

use crate::common::{Outcome, assert_refused};

#[test]
#[ignore = "needs NVRTC and RETICULITE_DUMP"]
fn nvrtc_compiles_every_dumped_kernel() -> Outcome {
    let folder = std::env::var_os("RETICULITE_DUMP").expect("RETICULITE_DUMP names no folder");
    let paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Outcome<Vec<_>>>()?;
    assert!(paths.len() > 100, "the other tests have not run");
    assert_refused(reticulite::queue::compile_for("KERNEL broken() { missing(); }", 90), "missing");
    paths.par_iter().for_each(|path| {
        // Half go to the oldest GPU that CUDA 13 knows.
        let source = std::fs::read_to_string(path).unwrap();
        let compiled = reticulite::queue::compile_for(&source, [90, 75][source.len() % 2]);
        assert!(!compiled.unwrap_or_else(|error| panic!("{}: {error}", path.display())).is_empty());
    });
    println!("compiled {} kernels", paths.len());
    Ok(())
}
