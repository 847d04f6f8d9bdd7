//! The matrices that a command line names.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use reticulite::io::{self, Columns, Contents};
use reticulite::queue::Kind;
use reticulite::{Csr, DeviceChoice, Element, Location, Options, Queue, gallery};

pub enum Source {
    File(PathBuf),
    Laplacian { dimensions: u32, side: usize },
}

/// A matrix whose element type is not decided yet.
pub enum Loaded<'a> {
    File(&'a Path, Contents),
    Laplacian { dimensions: u32, side: usize },
}

impl Source {
    pub fn parse_all(words: &[OsString]) -> Result<Vec<Self>> {
        let (mut words, mut sources) = (words.iter(), Vec::new());
        while let Some(word) = words.next() {
            sources.push(
                match [2, 3]
                    .into_iter()
                    .find(|dimensions| word.eq_ignore_ascii_case(format!("LAPLACE{dimensions}D")))
                {
                    None => Self::File(word.into()),
                    Some(dimensions) => {
                        let side = words
                            .next()
                            .and_then(|side| side.to_str()?.parse().ok())
                            .filter(|&side| side > 0);
                        let side = side.with_context(|| {
                            format!(
                                "LAPLACE{dimensions}D needs the grid's side after it, a whole number from 1"
                            )
                        })?;
                        Self::Laplacian { dimensions, side }
                    }
                },
            );
        }
        Ok(sources)
    }

    pub fn path(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    /// Reads the file, on the threads that the options allow.
    pub fn load(&self, options: &Options) -> Result<Loaded<'_>> {
        Ok(match *self {
            Self::File(ref path) => Loaded::File(path, host_queue(options)?.install(|| io::read(path))?),
            Self::Laplacian { dimensions, side } => Loaded::Laplacian { dimensions, side },
        })
    }
}

pub fn host_queue(options: &Options) -> Result<Queue> {
    Ok(Options { device: DeviceChoice::At(Location::Host), ..options.clone() }.queue(0)?)
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Laplacian { dimensions, side } => write!(f, "LAPLACE{dimensions}D {side}"),
        }
    }
}

impl Loaded<'_> {
    /// The precision that the options name, or else double, complex if any input is.
    pub fn kind(&self, options: &Options, complex_vectors: bool) -> Kind {
        let complex = complex_vectors || matches!(self, Self::File(_, contents) if contents.is_complex());
        options.precision.map_or(Kind::of(complex, true), Kind::from)
    }

    /// The matrix, and the right-hand sides stored with it.
    pub fn cast<T: Element>(self) -> Result<(Csr<T>, Option<Columns<T>>)> {
        match self {
            Self::Laplacian { dimensions, side } => Ok((gallery::laplacian(dimensions, side)?, None)),
            Self::File(path, contents) => {
                let system = contents.cast::<T>().map_err(|error| error.in_file(path))?;
                Ok((Csr::from_arrays(system.matrix)?, system.rhs))
            }
        }
    }

    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::File(_, contents) => contents.shape(),
            Self::Laplacian { dimensions, side } => {
                (side.saturating_pow(*dimensions), side.saturating_pow(*dimensions))
            }
        }
    }
}

/// Numbers that are uniform in (−1, 1), and the same in every run.
pub fn random_values<T: Element>(len: usize) -> Vec<T> {
    let mut values = bytemuck::zeroed_vec(len);
    values.par_chunks_mut(1 << 16).enumerate().for_each(|(chunk, values)| {
        let mut generator = fastrand::Rng::with_seed(chunk as u64);
        let mut draw = || 2.0 * generator.f64() - 1.0;
        values.fill_with(|| T::from_parts(draw(), draw()));
    });
    values
}
