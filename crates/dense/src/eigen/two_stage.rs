//! Dense to band to tridiagonal form, and back for the vectors that are asked for.

use reticulite_matrix::Form;

use super::chase::{BAND, Tridiagonal, tridiagonalize};
use super::divide::{Tree, rising};
use super::unchase::{padded, unchase};
use super::{EigenOptions, descend};
use crate::block::{Block, Triangle, Work};
use crate::householder::unit_scale;
use crate::library::Library;
use crate::spread::Team;
use crate::{Reflectors, Result, band};

/// All eigenvalues, rising, with what is needed to form their vectors.
pub(super) struct Reduced {
    pub values: Vec<f64>,
    order: Vec<usize>,
    tree: Tree,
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
    pub fn new(team: &Team, a: Block, triangle: Triangle, options: &EigenOptions) -> Result<Self> {
        let home = team.member(0);
        let first_stage =
            timed(home, "to band", || band::reduce(team, a, triangle, BAND, options.spread.block))?;
        let Tridiagonal { mut diagonal, mut beside, reflectors } =
            timed(home, "to tridiagonal", || tridiagonalize(home, a, options.vectors))?;
        let scale =
            unit_scale(diagonal.iter().chain(&beside).fold(0.0, |largest, entry| entry.abs().max(largest)));
        diagonal.iter_mut().chain(&mut beside).for_each(|entry| *entry *= scale);
        let tree = timed(home, "eigenvalues", || Tree::new(&mut diagonal, &beside, a.kind.epsilon()))?;
        let order = rising(&tree.values);
        let values = order.iter().map(|&index| tree.values[index] / scale).collect();
        Ok(Self { values, order, tree, first_stage, second_stage: reflectors })
    }

    /// Replaces the first columns of A, as `new` left it. Each queue forms its share of the vectors.
    pub fn vectors(&self, team: &Team, a: Block, wanted: std::ops::Range<usize>) -> Result<()> {
        let (home, share) = (team.member(0), wanted.len().div_ceil(team.len()).max(1));
        let shares: Vec<_> = self.order[wanted].chunks(share).collect();
        let vectors = team.each(&|member, on| match shares.get(member) {
            None => Ok(None),
            Some(chosen) if member == 0 => {
                self.form(on, chosen, a, &self.first_stage, &self.second_stage).map(Some)
            }
            Some(chosen) => {
                let (first, second) =
                    (self.first_stage.copy_to(on.queue())?, self.second_stage.copy_to(on.queue())?);
                self.form(on, chosen, home.send(a, on)?.all(), &first, &second)?
                    .copy_to(home.queue())
                    .map(Some)
            }
        })?;
        let mut vectors = vectors.iter().flatten().map(Work::all).enumerate();
        vectors.try_for_each(|(member, z)| home.copy(a.part(.., member * share..member * share + z.cols), z))
    }

    fn form(
        &self,
        on: &dyn Library,
        chosen: &[usize],
        a: Block,
        first: &Reflectors,
        second: &Work,
    ) -> Result<Work> {
        let (n, count) = (a.rows, chosen.len());
        let real = on.work(a.kind.real(), count, n)?;
        timed(on, "vectors of the tridiagonal", || descend::vectors(on, &self.tree, chosen, real.all()))?;
        let rows = Work::zeros(on.queue(), a.kind, count, padded(n))?;
        on.copy(rows.part(.., ..n).real_parts(), real.all())?;
        drop(real);
        timed(on, "back to band", || unchase(on, second, rows.all()))?;
        let z = on.copy_of(rows.part(.., ..n).transposed())?;
        timed(on, "back to dense", || first.apply_to(on, a, Form::Plain, z.all())).map(|()| z)
    }
}
