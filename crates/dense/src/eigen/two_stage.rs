//! Dense to band to tridiagonal form, and back for the vectors that are asked for.

use std::ops::Range;

use reticulite_matrix::Form;

use super::chase::{BAND, Tridiagonal, tridiagonalize};
use super::unchase::{padded, unchase};
use super::{EigenOptions, Spectrum};
use crate::block::{Block, Work, pieces};
use crate::library::Library;
use crate::spread::Team;
use crate::{Reflectors, Result, band};

/// All eigenvalues, with what is needed to form their vectors.
pub(super) struct Reduced {
    pub spectrum: Spectrum,
    first_stage: Reflectors,
    second_stage: Work,
}

/// With `RUST_LOG=debug`, waits for a phase and reports its time.
fn timed<R>(on: &dyn Library, phase: &str, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let (begin, result) = (std::time::Instant::now(), work()?);
    if log::log_enabled!(log::Level::Debug) {
        on.queue().synchronize()?;
        log::debug!("{phase}: {:.2?}", begin.elapsed());
    }
    Ok(result)
}

impl Reduced {
    pub fn new(team: &Team, a: Block, options: &EigenOptions) -> Result<Self> {
        let home = team.member(0);
        let first_stage =
            timed(home, "to band", || band::reduce(team, a, options.triangle, BAND, options.spread.block))?;
        let Tridiagonal { diagonal, beside, reflectors } =
            timed(home, "to tridiagonal", || tridiagonalize(home, a, options.vectors))?;
        let spectrum = timed(home, "eigenvalues", || Spectrum::new(a.kind, diagonal, beside))?;
        Ok(Self { spectrum, first_stage, second_stage: reflectors })
    }

    /// Replaces the first columns of A, as `new` left it. Each queue forms its share of the vectors.
    pub fn vectors(&self, team: &Team, a: Block, wanted: Range<usize>) -> Result<()> {
        let (home, shares) = (team.member(0), pieces(wanted.len(), wanted.len().div_ceil(team.len()).max(1)));
        let vectors = team.each(&|member, on| {
            let Some(share) = shares.clone().nth(member) else { return Ok(None) };
            let share = wanted.start + share.start..wanted.start + share.end;
            if member == 0 {
                return self.form(on, share, a, &self.first_stage, &self.second_stage).map(Some);
            }
            let (first, second) =
                (self.first_stage.copy_to(on.queue())?, self.second_stage.copy_to(on.queue())?);
            self.form(on, share, home.send(a, on)?.all(), &first, &second)?.copy_to(home.queue()).map(Some)
        })?;
        shares.zip(vectors.iter().flatten()).try_for_each(|(share, z)| home.copy(a.part(.., share), z.all()))
    }

    fn form(
        &self,
        on: &dyn Library,
        wanted: Range<usize>,
        a: Block,
        first: &Reflectors,
        second: &Work,
    ) -> Result<Work> {
        let real = timed(on, "vectors of the tridiagonal", || self.spectrum.vectors(on, wanted.clone()))?;
        let rows = Work::zeros(on.queue(), a.kind, wanted.len(), padded(a.rows))?;
        on.copy(rows.part(.., ..a.rows).real_parts(), real.all())?;
        drop(real);
        timed(on, "back to band", || unchase(on, second, rows.all()))?;
        let z = on.copy_of(rows.part(.., ..a.rows).transposed())?;
        timed(on, "back to dense", || first.apply_to(on, a, Form::Plain, z.all())).map(|()| z)
    }
}
