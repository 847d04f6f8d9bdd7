//! Which eigenvalues are wanted.

use std::ops::Range;

use reticulite_queue::ensure;

use crate::Result;

/// A part of the spectrum, which is counted from its smallest value.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Selection {
    /// Every eigenvalue.
    #[default]
    All,
    /// Those with these indices, from 0.
    Indices(Range<usize>),
    /// Those above the first bound, and not above the second.
    Values(f64, f64),
    /// The indices from ⌊n·first⌋ to before ⌊n·second⌋, and at least one if the two differ.
    Fraction(f64, f64),
}

impl Selection {
    /// The indices among n that it can include, or an error if it is malformed.
    pub fn bounds(&self, n: usize) -> Result<Range<usize>> {
        Ok(match *self {
            Self::All => 0..n,
            Self::Indices(Range { start, end }) => {
                ensure!(start <= end, "the range of indices ends before it starts");
                ensure!(end <= n, "the range of indices reaches eigenvalue {end}, but there are {n}");
                start..end
            }
            Self::Values(low, high) => {
                ensure!(low <= high, "the range of values is ({low}, {high}], which does not rise");
                0..if low < high { n } else { 0 }
            }
            Self::Fraction(low, high) => {
                ensure!(
                    0.0 <= low && low <= high && high <= 1.0,
                    "the fractions {low} and {high} do not rise from 0 to 1"
                );
                // The margin keeps 0.29 × 100 from falling short of 29.
                let [start, end] = [low, high].map(|fraction| (fraction * n as f64 * (1.0 + 1e-15)) as usize);
                if low < high && n > 0 { start.min(n - 1)..end.max(start + 1).min(n) } else { start..start }
            }
        })
    }

    /// The indices that it includes among all the eigenvalues, rising.
    pub fn among(&self, values: &[f64]) -> Result<Range<usize>> {
        let up_to = |bound: f64| values.partition_point(|&value| value <= bound);
        if let Self::Values(low, high) = *self {
            Ok(up_to(low)..up_to(high))
        } else {
            self.bounds(values.len())
        }
    }
}
