//! The CPU's vector instructions for each element type, in the loops that the compiler does not vectorise well.

use bytemuck::{Pod, Zeroable};
use pulp::Simd;
use reticulite_queue::{Complex32, Complex64, Element};

pub(crate) trait Lanes: Element {
    type Vector<S: Simd>: Pod;

    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;
    /// ab + c
    fn mul_add<S: Simd>(
        simd: S,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
        c: Self::Vector<S>,
    ) -> Self::Vector<S>;
    /// āb + c
    fn conj_mul_add<S: Simd>(
        simd: S,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
        c: Self::Vector<S>,
    ) -> Self::Vector<S>;
    fn sum<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self;
}

macro_rules! lanes {
    ($($type:ty: $vector:ident, $splat:ident, $mul_add:ident, $conj_mul_add:ident, $add:ident, $sum:ident;)+) => {$(
        impl Lanes for $type {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn splat<S: Simd>(self, simd: S) -> S::$vector {
                simd.$splat(self)
            }

            #[inline(always)]
            fn mul_add<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                simd.$mul_add(a, b, c)
            }

            #[inline(always)]
            fn conj_mul_add<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                simd.$conj_mul_add(a, b, c)
            }

            #[inline(always)]
            fn sum<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> Self {
                simd.$sum(simd.$add(a, b))
            }
        }
    )+};
}

lanes! {
    f32: f32s, splat_f32s, mul_add_e_f32s, mul_add_e_f32s, add_f32s, reduce_sum_f32s;
    f64: f64s, splat_f64s, mul_add_e_f64s, mul_add_e_f64s, add_f64s, reduce_sum_f64s;
    Complex32: c32s, splat_c32s, mul_add_e_c32s, conj_mul_add_e_c32s, add_c32s, reduce_sum_c32s;
    Complex64: c64s, splat_c64s, mul_add_e_c64s, conj_mul_add_e_c64s, add_c64s, reduce_sum_c64s;
}

/// The elements that fill whole vectors.
#[inline(always)]
fn whole<T: Lanes, S: Simd>(len: usize) -> usize {
    len - len % (size_of::<T::Vector<S>>() / size_of::<T>())
}

/// xᴴy
#[inline(always)]
pub(crate) fn dot<T: Lanes, S: Simd>(simd: S, x: &[T], y: &[T]) -> T {
    let (end, [mut even, mut odd]) = (whole::<T, S>(x.len()), [T::Vector::<S>::zeroed(); 2]);
    for (&x, &y) in bytemuck::cast_slice(&x[..end]).iter().zip(bytemuck::cast_slice(&y[..end])) {
        (even, odd) = (odd, T::conj_mul_add(simd, x, y, even));
    }
    x[end..].iter().zip(&y[end..]).fold(T::sum(simd, even, odd), |sum, (x, &y)| sum + x.conjugate() * y)
}

/// y += αx
#[inline(always)]
pub(crate) fn add_multiple<T: Lanes, S: Simd>(simd: S, y: &mut [T], alpha: T, x: &[T]) {
    let (end, alphas) = (whole::<T, S>(x.len()), alpha.splat(simd));
    for (y, &x) in bytemuck::cast_slice_mut(&mut y[..end]).iter_mut().zip(bytemuck::cast_slice(&x[..end])) {
        *y = T::mul_add(simd, x, alphas, *y);
    }
    y[end..].iter_mut().zip(&x[end..]).for_each(|(y, &x)| *y += alpha * x);
}
