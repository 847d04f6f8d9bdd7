//! `reticulite convert`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use reticulite::Element;
use reticulite::io::{self, Contents, System};

use crate::Status;
use crate::output::remark;

#[derive(clap::Args)]
pub struct Arguments {
    /// Any readable matrix file
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The file to write
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Replace OUT if it exists
    #[arg(long)]
    force: bool,
}

pub fn run(Arguments { input, output, force }: &Arguments) -> Result<Status> {
    io::check_output(output, &[input])?;
    io::check_matrix_output(output)?;
    ensure!(*force || !output.is_file(), "{} exists: give --force to replace it", output.display());
    match io::read(input)? {
        Contents::Real(system) => write(output, &system),
        Contents::Complex(system) => write(output, &system),
    }
}

fn write<T: Element>(path: &Path, system: &System<T>) -> Result<Status> {
    io::write(path, system)?;
    if system.rhs.is_some() && !io::keeps_rhs(path) {
        remark(format_args!(
            "{} has the matrix alone: only .petsc has room for the input's right-hand side",
            path.display()
        ));
    }
    Ok(Status::Passed)
}
