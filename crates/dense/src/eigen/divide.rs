//! The eigenvalues of a real tridiagonal matrix by Cuppen's divide and conquer (1981), on the host.
//!
//! Only the first and last rows of each eigenvector matrix are formed, so this takes O(n²). The tree keeps what
//! is needed to form any of the vectors later.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::{ColMut, ColRef, MatMut, Par};

use super::secular::Secular;
use crate::{Error, Result};

/// The largest matrix that faer's QR iteration takes.
const LEAF: usize = 48;

/// The eigenvalues, in no order, and the first and last entry of each vector.
pub(super) struct Tree {
    pub values: Vec<f64>,
    ends: Vec<[f64; 2]>,
    pub node: Node,
}

pub(super) enum Node {
    /// The vectors, column by column.
    Leaf(Vec<f64>),
    Merge(Box<Merge>),
}

/// Its eigenpairs are those of `secular`, and then those that deflated. The halves' vectors, side by side, are its
/// basis.
pub(super) struct Merge {
    pub halves: [Tree; 2],
    /// Rotations of the basis, in order: two indices, a cosine and a sine.
    pub rotations: Vec<[f64; 4]>,
    /// For each vector of the rotated basis, its place among the poles and the deflated pairs.
    pub places: Vec<usize>,
    pub secular: Secular,
}

impl Tree {
    /// For a largest entry near 1. Errors up to `tolerance` are traded for deflation.
    pub fn new(diagonal: &mut [f64], beside: &[f64], tolerance: f64) -> Result<Self> {
        if diagonal.len() <= LEAF {
            return Self::leaf(diagonal, beside);
        }
        let half = diagonal.len() / 2;
        let (coupling, (top, bottom)) = (beside[half - 1], diagonal.split_at_mut(half));
        top[half - 1] -= coupling.abs();
        bottom[0] -= coupling.abs();
        let (top, bottom) = rayon::join(
            || Self::new(top, beside, tolerance),
            || Self::new(bottom, &beside[half..], tolerance),
        );
        Ok(Self::merge([top?, bottom?], coupling, tolerance))
    }

    fn leaf(diagonal: &[f64], beside: &[f64]) -> Result<Self> {
        let n = diagonal.len();
        let (mut values, mut vectors) = (vec![0.0; n], vec![0.0; n * n]);
        let space =
            evd::self_adjoint_evd_scratch::<f64>(n, ComputeEigenvectors::Yes, Par::Seq, Default::default());
        evd::tridiagonal_self_adjoint_evd(
            ColRef::from_slice(diagonal).as_diagonal(),
            ColRef::from_slice(&beside[..n]).as_diagonal(),
            ColMut::from_slice_mut(&mut values).as_diagonal_mut(),
            Some(MatMut::from_column_major_slice_mut(&mut vectors, n, n)),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(space)),
            Default::default(),
        )
        .map_err(|_| Error::NotConverged)?;
        let ends = vectors.chunks(n).map(|vector| [vector[0], vector[n - 1]]).collect();
        Ok(Self { values, ends, node: Node::Leaf(vectors) })
    }

    /// In the halves' vectors, the matrix is D + ρzzᵀ.
    fn merge(halves: [Self; 2], coupling: f64, tolerance: f64) -> Self {
        let ([top, bottom], rho, unit) = (&halves, 2.0 * coupling.abs(), 0.5f64.sqrt());
        let mut d = [&top.values[..], &bottom.values].concat();
        let (mut z, mut ends): (Vec<_>, Vec<_>) = (top
            .ends
            .iter()
            .map(|[first, last]| (unit * last, [*first, 0.0])))
        .chain(bottom.ends.iter().map(|[first, last]| (unit.copysign(coupling) * first, [0.0, *last])))
        .unzip();

        // A pair deflates if its z is tiny, or if a rotation with a close neighbour can make it 0.
        let (mut kept, mut deflated, mut rotations) = (Vec::<usize>::new(), Vec::new(), Vec::new());
        for p in rising(&d) {
            if rho * z[p].abs() <= tolerance {
                deflated.push(p);
                continue;
            }
            if let Some(&q) = kept.last() {
                let length = (z[p] * z[p] + z[q] * z[q]).sqrt();
                let (c, s, gap) = (z[p] / length, -z[q] / length, d[p] - d[q]);
                if (gap * c * s).abs() <= tolerance {
                    (z[p], d[q], d[p]) = (length, d[q] + s * s * gap, d[q].max(d[p] - s * s * gap));
                    let (x, y) = (ends[q], ends[p]);
                    (ends[q], ends[p]) =
                        ([0, 1].map(|i| c * x[i] + s * y[i]), [0, 1].map(|i| c * y[i] - s * x[i]));
                    rotations.push([q as f64, p as f64, c, s]);
                    deflated.extend(kept.pop());
                }
            }
            kept.push(p);
        }

        let of_kept = |value: &dyn Fn(usize) -> f64| kept.iter().map(|&p| value(p)).collect::<Vec<_>>();
        let rows = [0, 1].map(|row| of_kept(&|p| ends[p][row]));
        let (secular, new_ends) =
            Secular::solve(of_kept(&|p| d[p]), &of_kept(&|p| z[p]), rho, [&rows[0], &rows[1]]);
        let values = secular
            .roots
            .iter()
            .map(|root| root.pole + root.offset)
            .chain(deflated.iter().map(|&p| d[p]))
            .collect();
        let ends = new_ends.into_iter().chain(deflated.iter().map(|&p| ends[p])).collect();
        let mut places = vec![0; d.len()];
        kept.iter().chain(&deflated).enumerate().for_each(|(place, &p)| places[p] = place);
        Self { values, ends, node: Node::Merge(Box::new(Merge { halves, rotations, places, secular })) }
    }
}

/// The indices in the order of their values.
pub(super) fn rising(values: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..values.len());
    order.sort_by(|&i, &j| values[i].total_cmp(&values[j]));
    order
}
