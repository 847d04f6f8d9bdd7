//! The Rayleigh-Ritz step on the host, in an orthonormal basis.

use faer::Mat;
use reticulite_krylov::small::{hermitian_eigen, product, qr};
use reticulite_queue::Complex64;

/// From A's projection onto (X, P, W), the weights of the next X and P, and A's projection onto those.
/// X has `block` columns, and P one for each of the `active` among them, if the basis has room.
///
/// P is made orthonormal here, among the other Ritz vectors (Duersch, Shao, Yang and Gu, "A robust and efficient
/// implementation of LOBPCG", 2018), so the basis never loses rank through it.
pub(crate) fn rotate(
    h: &Mat<Complex64>,
    block: usize,
    active: &[usize],
    largest: bool,
) -> Option<[Mat<Complex64>; 2]> {
    let (n, (values, vectors)) = (h.nrows(), hermitian_eigen(h)?);
    let place = |j| if largest { n - 1 - j } else { j };
    let vectors = Mat::from_fn(n, n, |i, j| vectors[(i, place(j))]);
    let steps = Mat::from_fn(n - block, active.len().min(n - block), |i, j| vectors[(block + i, active[j])]);
    let [p, _] = qr(product(vectors.get(block.., block..).adjoint(), &steps));
    let kept = Mat::from_fn(n, block + p.ncols(), |i, j| match i.min(j) < block {
        true => f64::from(i == j).into(),
        false => p[(i - block, j - block)],
    });
    let images = Mat::from_fn(n, kept.ncols(), |i, j| values[place(i)] * kept[(i, j)]);
    Some([product(vectors.as_ref(), &kept), product(kept.adjoint(), &images)])
}
