//! Takes eigenvectors of the tridiagonal matrix back to those of the band matrix.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use pulp::{Arch, Simd, WithSimd};
use reticulite_matrix::twin::{each_job, words};
use reticulite_queue::{Twin, prefetch, with_kind};

use super::chase::{BAND, groups, tile};
use crate::Result;
use crate::block::{BLOCK_SOURCE, Block, Work, pieces};
use crate::lanes::Lanes;
use crate::library::Library;

const SOURCE: &[&str] = &[BLOCK_SOURCE, include_str!("unchase.cu")];
/// What a CPU thread takes from each column, and how many vector registers of that it takes at once.
const SLAB_BYTES: usize = 256;
const REGISTERS: usize = 4;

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
                let height = SLAB_BYTES / vectors.kind.bytes();
                each_job(vectors.rows.div_ceil(height), &|job| {
                    let slab = vectors.part(job * height..vectors.rows.min((job + 1) * height), ..);
                    with_kind!(slab.kind, T => Arch::new().dispatch(Slab::<T>(slab, cast_slice(reflectors))));
                });
                Ok(())
            })?;
        }
    }
    Ok(())
}

/// Vectors on the host that one thread has to itself, and the reflectors.
struct Slab<'a, T>(Block<'a>, &'a [T]);

impl<T: Lanes> WithSimd for Slab<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (Self(slab, reflectors), zeros) = (self, [T::Vector::<S>::zeroed(); REGISTERS]);
        let (groups, height) = (slab.cols / BAND - 1, size_of_val(&zeros) / size_of::<T>());
        let mut space = vec![T::zero(); (slab.cols + 1) * height];
        let aligned = space.as_ptr().align_offset(size_of::<T::Vector<S>>()).min(height);
        let z: &mut [[T::Vector<S>; REGISTERS]] = cast_slice_mut(&mut space[aligned..][..slab.cols * height]);
        for rows in pieces(slab.rows, height) {
            // SAFETY: the rules of blocks hold, and no other thread has these rows.
            let column = |j| unsafe { slab.part(rows.clone(), ..).column::<T>(j) };
            z.iter_mut()
                .enumerate()
                .for_each(|(j, z)| cast_slice_mut(z)[..rows.len()].copy_from_slice(column(j)));
            for (steps, step) in (1..=groups).flat_map(|steps| (0..steps).map(move |step| (steps, step))) {
                for sweep in (0..BAND).rev() {
                    let v = &reflectors[(tile(steps, step) * BAND + sweep) * BAND..][..BAND];
                    prefetch(v, BAND * size_of_val(v));
                    let z = &mut z[(groups - steps + step) * BAND + 1 + sweep..][..BAND];
                    let (mut sums, mut weights) = (z[0], zeros);
                    for i in 1..BAND {
                        add_multiple::<T, S>(simd, &mut sums, v[i].conjugate(), z[i]);
                    }
                    add_multiple::<T, S>(simd, &mut weights, -v[0], sums);
                    add_multiple::<T, S>(simd, &mut z[0], T::one(), weights);
                    for i in 1..BAND {
                        add_multiple::<T, S>(simd, &mut z[i], v[i], weights);
                    }
                }
            }
            z.iter().enumerate().for_each(|(j, z)| column(j).copy_from_slice(&cast_slice(z)[..rows.len()]));
        }
    }
}

#[inline(always)]
fn add_multiple<T: Lanes, S: Simd>(
    simd: S,
    y: &mut [T::Vector<S>; REGISTERS],
    alpha: T,
    x: [T::Vector<S>; REGISTERS],
) {
    for register in 0..REGISTERS {
        y[register] = T::mul_add(simd, x[register], alpha.splat(simd), y[register]);
    }
}
