//! Reduction of a Hermitian matrix to band form, after Bischof, Lang and Sun (2000).

use std::ops::Range;

use reticulite_matrix::DenseViewMut;
use reticulite_queue::{Element, Queue, ensure};

use crate::block::{Block, Triangle, Work, pieces};
use crate::entries::Rule;
use crate::householder::expand;
use crate::library::{Library, Side, Triangular, with_library};
use crate::spread::Team;
use crate::{Reflectors, Result, Spread};

/// Reduces a Hermitian A to S = QᴴAQ, with `bandwidth` diagonals on each side of the main one (he2hb).
///
/// Whichever triangle is read, S is left in the lower one, with Q's vectors below it. The upper one is overwritten.
pub fn to_band<T: Element>(
    queue: &Queue,
    triangle: Triangle,
    a: DenseViewMut<T>,
    bandwidth: usize,
    spread: &Spread,
) -> Result<Reflectors> {
    let a = Block::to_write(queue, "A", a)?;
    a.order("A")?;
    ensure!(bandwidth > 0, "the bandwidth is 0, and must be at least 1");
    with_library(queue, a, |on| {
        on.expect_finite("A", a, Some(triangle))?;
        reduce(&Team::new(queue, spread)?, a, triangle, bandwidth.min(a.rows.max(1)), spread.block)
    })
}

/// Some columns, from the diagonal down.
struct BlockColumn {
    columns: Range<usize>,
    owner: usize,
    /// The first queue works on the matrix itself, and the others on this.
    copy: Option<Work>,
}

impl BlockColumn {
    /// What is left of it in the trailing matrix that starts at `first`, and its place there.
    fn trailing<'a>(&'a self, a: Block<'a>, first: usize) -> (Block<'a>, Range<usize>) {
        let Range { start, end } = self.columns;
        let (all, done) =
            (self.copy.as_ref().map_or(a.part(start.., start..end), Work::all), first.saturating_sub(start));
        (all.part(done.., done..), start + done - first..end - first)
    }
}

fn default_block(team: &Team, n: usize) -> usize {
    match (team.len(), team.member(0).is_gpu()) {
        (1, false) => n,
        (1, true) => 2048,
        _ => 256,
    }
}

pub(crate) fn reduce(
    team: &Team,
    a: Block,
    triangle: Triangle,
    b: usize,
    block: Option<usize>,
) -> Result<Reflectors> {
    ensure!(block != Some(0), "the block columns' width is 0, and must be at least 1");
    let (home, n) = (team.member(0), a.rows);
    let q = Reflectors::for_columns(home, a, b)?;
    home.mirror(a, triangle)?;
    let deal = |(index, columns): (usize, Range<usize>)| {
        let (owner, part) = (index % team.len(), a.part(columns.start.., columns.clone()));
        let copy = (owner > 0).then(|| home.send(part, team.member(owner))).transpose()?;
        Ok(BlockColumn { columns, owner, copy })
    };
    let width = block.unwrap_or(default_block(team, n)).clamp(1, n.max(1)).next_multiple_of(b);
    let blocks: Vec<_> = pieces(n, width).enumerate().map(deal).collect::<Result<_>>()?;

    for Range { start, end } in pieces(n, b) {
        let holder = &blocks[start / width];
        if holder.owner > 0 {
            let panel =
                team.member(holder.owner).send(holder.trailing(a, start).0.part(.., ..end - start), home)?;
            home.copy(a.part(start.., start..end), panel.all())?;
        }
        if end < n {
            let (panel, taus) = (a.part(end.., start..end), q.taus.part(start..end.min(n - b), ..));
            home.qr(panel, taus)?;
            let owned = |member| {
                let blocks = blocks[end / width..].iter().filter(|block| block.owner == member);
                blocks.map(|block| block.trailing(a, end)).collect()
            };
            transform(team, &owned, panel.part(.., ..taus.rows), taus)?;
        }
    }
    Ok(q)
}

/// Each member's block columns of the trailing matrix, with their places in it.
type Owned<'a> = dyn Fn(usize) -> Vec<(Block<'a>, Range<usize>)> + Sync + 'a;

/// A = QᴴAQ for Q = I − VG⁻¹Vᴴ. With U = VG⁻¹ and W = AU − ½VUᴴAU, that is A − VWᴴ − WVᴴ.
fn transform(team: &Team, owned: &Owned, stored: Block, taus: Block) -> Result<()> {
    let (home, m, k) = (team.member(0), stored.rows, stored.cols);
    let vwv = Work::zeros(home.queue(), stored.kind, m, 3 * k)?;
    let (v, w) = (vwv.part(.., ..k), vwv.part(.., k..2 * k));
    let (g, u) = (expand(home, v, stored, taus)?, home.copy_of(v)?);
    home.solve_triangular(Side::Right, Triangular::new(g.all(), Triangle::Upper), u.all())?;
    let fetch =
        |work: &Work, member, on: &dyn Library| (member > 0).then(|| work.copy_to(on.queue())).transpose();

    let parts = team.each(&|member, on| {
        let (copy, mut sum) = (fetch(&u, member, on)?, None);
        let u = copy.as_ref().unwrap_or(&u);
        let x = if member > 0 { sum.insert(Work::zeros(on.queue(), w.kind, m, k)?).all() } else { w };
        // From the last, so that the product with a diagonal block is the first term of its rows.
        for (a, place) in owned(member).into_iter().rev() {
            let (below, here) = (a.part(a.cols.., ..), u.part(place.clone(), ..));
            on.multiply_hermitian(x.part(place.clone(), ..), a.part(..a.cols, ..), here)?;
            if below.rows > 0 {
                on.product(x.part(place.clone(), ..), true, 1.0, below.adjoint(), u.part(place.end.., ..))?;
                on.product(x.part(place.end.., ..), true, 1.0, below, here)?;
            }
        }
        sum.map(|sum| sum.copy_to(home.queue())).transpose()
    })?;
    parts.iter().flatten().try_for_each(|part| home.map(w, part.all(), Rule::Add))?;
    home.product(w, true, -0.5, v, home.multiply(u.all().adjoint(), w)?.all())?;
    home.copy(vwv.part(.., 2 * k..), v)?;

    let updated = team.each(&|member, on| {
        let copy = fetch(&vwv, member, on)?;
        let vwv = copy.as_ref().unwrap_or(&vwv);
        owned(member).into_iter().try_for_each(|(a, place)| {
            on.subtract_hermitian(a, vwv.part(place.start.., ..2 * k), vwv.part(place, k..))
        })
    });
    updated.map(drop)
}
