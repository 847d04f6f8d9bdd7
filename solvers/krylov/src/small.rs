//! Dense problems the size of a basis, on the calling thread.
//!
//! faer's operators and `Mat` methods follow a global setting that belongs to the caller's program. With it they would
//! wait for threads to wake, and their bits could depend on how many there are.

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::evd::{self, ComputeEigenvectors::*};
use faer::linalg::qr::no_pivoting::factor;
use faer::linalg::{householder, matmul, triangular_solve};
use faer::traits::Conjugate;
use faer::{Accum, Col, Conj, Mat, MatRef, Par};
use reticulite_queue::Complex64;

/// A matrix of any of the problems here.
pub type Small = Mat<Complex64>;

fn with_space<R>(space: StackReq, work: impl FnOnce(&mut MemStack) -> R) -> R {
    work(MemStack::new(&mut MemBuffer::new(space)))
}

/// AB, where A may be an adjoint.
pub fn product(a: MatRef<impl Conjugate<Canonical = Complex64>>, b: &Small) -> Small {
    let mut c = Mat::zeros(a.nrows(), b.ncols());
    matmul::matmul(&mut c, Accum::Replace, a, b, Complex64::ONE, Par::Seq);
    c
}

/// The thin Q and the square R of a matrix with no more columns than rows.
pub fn qr(mut a: Small) -> [Small; 2] {
    let (m, n) = a.shape();
    let (mut taus, mut q) = (Mat::zeros(1, n), Mat::identity(m, n));
    with_space(factor::qr_in_place_scratch::<Complex64>(m, n, 1, Par::Seq, Default::default()), |space| {
        factor::qr_in_place(a.as_mut(), taus.as_mut(), Par::Seq, space, Default::default())
    });
    let space =
        householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<Complex64>(m, 1, n);
    with_space(space, |space| {
        let apply = householder::apply_block_householder_sequence_on_the_left_in_place_with_conj;
        apply(a.as_ref(), taus.as_ref(), Conj::No, q.as_mut(), Par::Seq, space)
    });
    [q, Mat::from_fn(n, n, |i, j| if i <= j { a[(i, j)] } else { Complex64::ZERO })]
}

/// R⁻¹B, for an upper triangular R.
pub fn solve_upper(r: &Small, mut b: Small) -> Small {
    triangular_solve::solve_upper_triangular_in_place(r.as_ref(), b.as_mut(), Par::Seq);
    b
}

/// The rising eigenvalues of a Hermitian matrix and their vectors, if it is finite.
pub fn hermitian_eigen(a: &Small) -> Option<(Col<Complex64>, Small)> {
    let n = a.is_all_finite().then_some(a.nrows())?;
    let (mut values, mut vectors) = (Col::zeros(n), Mat::zeros(n, n));
    with_space(evd::self_adjoint_evd_scratch::<Complex64>(n, Yes, Par::Seq, Default::default()), |space| {
        let (values, vectors) = (values.as_diagonal_mut(), Some(vectors.as_mut()));
        evd::self_adjoint_evd(a.as_ref(), values, vectors, Par::Seq, space, Default::default()).ok()
    })?;
    Some((values, vectors))
}

/// The eigenvalues of any finite matrix, and their vectors. If it is real, a conjugate pair's two columns hold the
/// real and the imaginary part of one vector.
pub fn eigen(a: &Small, is_real: bool) -> Option<(Col<Complex64>, Small)> {
    let n = a.is_all_finite().then_some(a.nrows())?;
    if !is_real {
        let (mut values, mut vectors) = (Col::zeros(n), Mat::zeros(n, n));
        with_space(evd::evd_scratch::<Complex64>(n, No, Yes, Par::Seq, Default::default()), |space| {
            let (values, vectors) = (values.as_diagonal_mut(), Some(vectors.as_mut()));
            evd::evd_cplx(a.as_ref(), values, None, vectors, Par::Seq, space, Default::default()).ok()
        })?;
        return Some((values, vectors));
    }
    let (a, [mut re, mut im]) = (Mat::from_fn(n, n, |i, j| a[(i, j)].re), [n, n].map(Col::zeros));
    let mut vectors = Mat::zeros(n, n);
    with_space(evd::evd_scratch::<f64>(n, No, Yes, Par::Seq, Default::default()), |space| {
        let (re, im, vectors) = (re.as_diagonal_mut(), im.as_diagonal_mut(), Some(vectors.as_mut()));
        evd::evd_real(a.as_ref(), re, im, None, vectors, Par::Seq, space, Default::default()).ok()
    })?;
    Some((
        Col::from_fn(n, |i| Complex64::new(re[i], im[i])),
        Mat::from_fn(n, n, |i, j| vectors[(i, j)].into()),
    ))
}
