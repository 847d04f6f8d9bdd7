//! Takes eigenvectors of the tridiagonal matrix back to those of the band matrix.

use reticulite_matrix::twin::{each_job, words};
use reticulite_queue::{Element, Twin, simd, with_kind};

use super::chase::{BAND, groups, tile};
use crate::Result;
use crate::block::{BLOCK_SOURCE, Block, Work};
use crate::library::Library;

const SOURCE: &[&str] = &[BLOCK_SOURCE, include_str!("unchase.cu")];
/// The real numbers that a CPU thread takes from each column.
const LANES: usize = 32;

/// The columns that `unchase` needs for vectors of this length. Those past the length are zero.
pub(super) fn padded(n: usize) -> usize {
    (groups(n) + 1) * BAND
}

/// Applies the reflectors of the chase, from the last one, to vectors that are stored as rows.
pub(super) fn unchase(on: &dyn Library, reflectors: &Work, vectors: Block) -> Result<()> {
    let groups = vectors.cols / BAND - 1;
    assert!(reflectors.all().cols == tile(groups + 1, 0) * BAND);
    // A tile follows the step before it, and the same step of the next group. The CPU takes all fronts as one.
    for front in 0..(2 * groups).saturating_sub(1).min(if on.is_gpu() { usize::MAX } else { 1 }) {
        let steps = (front + 1).saturating_sub(groups)..front / 2 + 1;
        let threads = steps.len() * vectors.rows.next_multiple_of(256);
        let twin = Twin { source: SOURCE, name: "unchase", kind: vectors.kind, threads };
        // SAFETY: each tile lies within the padded vectors, and the rules of blocks hold.
        unsafe {
            on.queue().twin(twin, &words![vectors, reflectors.bytes, groups, front, steps.start], || {
                let reflectors = reflectors.bytes.host()?;
                with_kind!(vectors.kind, T => in_slabs::<T>(bytemuck::cast_slice(reflectors), vectors));
                Ok(())
            })?;
        }
    }
    Ok(())
}

/// # Safety
/// The block is on the host, and its rules hold.
unsafe fn in_slabs<T: Element>(reflectors: &[T], vectors: Block) {
    #[derive(Clone, Copy)]
    #[repr(align(64))]
    struct Lanes<R>([R; LANES]);

    let (groups, height) = (vectors.cols / BAND - 1, LANES * size_of::<T::Real>() / size_of::<T>());
    each_job(vectors.rows.div_ceil(height), &|job| {
        let slab = vectors.part(job * height..vectors.rows.min((job + 1) * height), ..);
        // SAFETY: the caller's promise, and each job has its own rows.
        let column = |j| bytemuck::cast_slice_mut::<T, T::Real>(unsafe { slab.column(j) });
        let mut z = vec![Lanes([0.0.cast(); LANES]); vectors.cols];
        z.iter_mut().enumerate().for_each(|(j, z)| z.0[..column(j).len()].copy_from_slice(column(j)));
        simd!(for steps in 1..=groups {
            for (step, sweep) in (0..steps).flat_map(|step| (0..BAND).rev().map(move |sweep| (step, sweep))) {
                let v = &reflectors[(tile(steps, step) * BAND + sweep) * BAND..][..BAND];
                let (head, tail) = z[(groups - steps + step) * BAND + 1 + sweep..][..BAND].split_at_mut(1);
                let mut sum = Product::new(head[0].0);
                tail.iter().zip(&v[1..]).for_each(|(z, v)| sum.add(v.conjugate(), &z.0));
                let mut weight = Product::new([0.0.cast(); LANES]);
                weight.add(-v[0], &sum.total());
                let (weight, turned) = (weight.total(), times_i(&weight.total()));
                add_real(&mut head[0].0, 1.0, &weight);
                for (z, v) in tail.iter_mut().zip(&v[1..]) {
                    add_real(&mut z.0, v.parts().0, &weight);
                    if T::KIND.is_complex() {
                        add_real(&mut z.0, v.parts().1, &turned);
                    }
                }
            }
        });
        z.iter().enumerate().for_each(|(j, z)| column(j).copy_from_slice(&z.0[..slab.rows * LANES / height]));
    });
}

#[inline(always)]
fn add_real<R: Element>(y: &mut [R; LANES], alpha: f64, x: &[R; LANES]) {
    (0..LANES).for_each(|lane| y[lane] += alpha.cast::<R>() * x[lane]);
}

#[inline(always)]
fn times_i<R: Element>(x: &[R; LANES]) -> [R; LANES] {
    std::array::from_fn(|lane| if lane % 2 == 0 { -x[lane + 1] } else { x[lane - 1] })
}

/// A sum of multiples of lanes. The factors' real and imaginary parts are kept apart, so that no loop shuffles.
struct Product<T: Element>([[T::Real; LANES]; 2]);

impl<T: Element> Product<T> {
    #[inline(always)]
    fn new(start: [T::Real; LANES]) -> Self {
        Self([start, [0.0.cast(); LANES]])
    }

    #[inline(always)]
    fn add(&mut self, factor: T, x: &[T::Real; LANES]) {
        add_real(&mut self.0[0], factor.parts().0, x);
        if T::KIND.is_complex() {
            add_real(&mut self.0[1], factor.parts().1, x);
        }
    }

    #[inline(always)]
    fn total(&self) -> [T::Real; LANES] {
        let mut total = self.0[0];
        if T::KIND.is_complex() {
            add_real(&mut total, 1.0, &times_i(&self.0[1]));
        }
        total
    }
}
