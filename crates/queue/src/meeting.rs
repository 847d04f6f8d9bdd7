//! The allreduce before a stage, on either device.

use crate::memory::Scalars;
use crate::record::expr::Reduction;
use crate::record::statement::Meeting;
use crate::{Combine, Complex64, Memory, Result};

impl Memory {
    /// Replaces this rank's shares by the whole reductions, in each of so many systems. If a host step has failed on
    /// some rank, all get its error.
    pub(crate) fn meet(&mut self, Meeting { scalars, vector }: &Meeting, systems: usize) -> Result<()> {
        let (stride, selected) = (self.counts.temporaries, self.system);
        let first = scalars.iter().map(|sum| sum.0.index).min().unwrap_or(0);
        let end = scalars.iter().map(|sum| (systems - 1) * stride + sum.0.index + 1).max().unwrap_or(0);
        let places = |wanted| {
            let indices =
                scalars.iter().filter(move |sum| sum.1 == wanted).map(move |sum| sum.0.index - first);
            indices.flat_map(move |index| (0..systems).map(move |system| system * stride + index))
        };
        let mut shares = match &self.scalars {
            Scalars::Cpu { temporaries, .. } => temporaries[first..end].to_vec(),
            Scalars::Cuda(scalars) => scalars.download_temporaries(first..end)?,
        };
        for (wanted, how) in [(Reduction::Dot, Combine::Sum), (Reduction::Largest, Combine::Max)] {
            let (vector, mut numbers) = (vector.filter(|_| how == Combine::Sum), Vec::new());
            for (vector, system) in vector.into_iter().cycle().zip(0..systems) {
                numbers.extend(self.select(system)?.download(vector)?);
            }
            let elements = numbers.len();
            numbers.extend(places(wanted).map(|place| shares[place]));
            if numbers.is_empty() {
                continue;
            }
            numbers.push(f64::from(self.failure.is_some()).into());
            self.ranks.allreduce(bytemuck::cast_slice_mut(&mut numbers), how);
            if numbers.pop() != Some(Complex64::ZERO) {
                self.system = selected;
                return self.ranks.check(self.failure.take().as_ref());
            }
            for (vector, system) in vector.into_iter().cycle().zip(0..systems) {
                self.select(system)?.upload(vector, |index| numbers[system * vector.rows + index])?;
            }
            places(wanted).zip(&numbers[elements..]).for_each(|(place, &total)| shares[place] = total);
        }
        self.system = selected;
        match &mut self.scalars {
            Scalars::Cpu { temporaries, .. } => temporaries[first..end].copy_from_slice(&shares),
            Scalars::Cuda(scalars) => scalars.upload_temporaries(first, &shares)?,
        }
        Ok(())
    }
}
