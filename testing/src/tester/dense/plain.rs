//! The arithmetic of the checks: ndarray's, in double precision, which shares no code with the routines.

use ndarray::{Array2, ArrayView2, Axis, ShapeBuilder, concatenate};
use rayon::prelude::*;
use reticulite::Complex64;
use reticulite::dense::Triangle;

pub type Plain = Array2<Complex64>;

pub fn from_fn(shape: (usize, usize), mut entry: impl FnMut(usize, usize) -> Complex64) -> Plain {
    Array2::from_shape_fn(shape.f(), |(i, j)| entry(i, j))
}

pub fn identity(n: usize) -> Plain {
    from_fn((n, n), |i, j| f64::from(i == j).into())
}

pub fn adjoint(a: &Plain) -> Plain {
    a.t().mapv(|entry| entry.conj())
}

/// The entries that `keeps` names, with `other` elsewhere.
pub fn masked(a: &Plain, other: f64, keeps: impl Fn(usize, usize) -> bool) -> Plain {
    from_fn(a.dim(), |i, j| if keeps(i, j) { a[(i, j)] } else { other.into() })
}

/// The triangle, with `other` outside it.
pub fn triangle_of(a: &Plain, triangle: Triangle, other: f64) -> Plain {
    masked(a, other, |i, j| if triangle == Triangle::Lower { i >= j } else { i <= j })
}

/// The Hermitian matrix with this lower triangle.
pub fn hermitian(a: &Plain) -> Plain {
    from_fn(a.dim(), |i, j| match i.cmp(&j) {
        std::cmp::Ordering::Less => a[(j, i)].conj(),
        std::cmp::Ordering::Equal => a[(i, i)].re.into(),
        std::cmp::Ordering::Greater => a[(i, j)],
    })
}

pub fn product(a: &Plain, b: &Plain) -> Plain {
    let real = a.iter().chain(b).all(|entry| entry.im == 0.0).then(|| a.mapv(|entry| entry.re));
    let multiply = |b: ArrayView2<Complex64>| match &real {
        Some(a) => a.dot(&b.mapv(|entry| entry.re)).mapv(Complex64::from),
        None => a.dot(&b),
    };
    let slabs = Vec::from_iter(b.axis_chunks_iter(Axis(1), b.ncols() / rayon::current_num_threads() + 1));
    let slabs: Vec<_> = slabs.into_par_iter().map(multiply).collect();
    concatenate(Axis(1), &Vec::from_iter(slabs.iter().map(|slab| slab.view())))
        .unwrap_or_else(|_| Plain::zeros((a.nrows(), 0)))
}

/// The largest of some sizes, or infinity if one is NaN.
pub fn largest(sizes: impl IntoIterator<Item = f64>) -> f64 {
    sizes.into_iter().fold(0.0, |largest, size| size.min(f64::INFINITY).max(largest))
}

pub fn norm_1(a: &Plain) -> f64 {
    largest(a.columns().into_iter().map(|column| column.iter().map(|entry| entry.norm()).sum()))
}

pub fn frobenius(a: &Plain) -> f64 {
    let scale = largest(a.iter().map(|entry| entry.l1_norm())).max(f64::MIN_POSITIVE);
    scale * a.iter().map(|entry| (entry / scale).norm_sqr()).sum::<f64>().sqrt()
}

/// No error is 0, whatever it is relative to.
pub fn relative(error: f64, size: f64) -> f64 {
    if error == 0.0 { 0.0 } else { error / size }
}

/// ‖I − XᴴY‖₁ over the vectors' length.
pub fn orthogonality(x: &Plain, y: &Plain) -> f64 {
    relative(norm_1(&(identity(x.ncols()) - product(&adjoint(x), y))), x.nrows() as f64)
}

/// ‖A − B‖₁ / (max(m, n) ‖A‖₁)
pub fn distance(a: &Plain, b: &Plain) -> f64 {
    relative(norm_1(&(a - b)), a.nrows().max(a.ncols()) as f64 * norm_1(a))
}
