//! The eigenpairs of D + ρzzᵀ, for rising poles D that are well apart, a z without small entries, and ρ > 0.
//!
//! Roots are found by Li's "middle way" (1993). The vectors are those of a nearby z for which the computed roots
//! are exact, after Gu and Eisenstat (1994), which keeps them orthogonal.

use std::ops::Range;

use rayon::prelude::*;
use reticulite_queue::simd;

const LANES: usize = 8;
/// Bisection alone would have ended by then.
const MOST_STEPS: usize = 200;

/// An eigenvalue as its distance from the nearest pole, so that its distance from each is known to all digits.
#[derive(Clone, Copy)]
pub(super) struct Root {
    pub pole: f64,
    pub offset: f64,
}

impl Root {
    /// `pole` − λ
    #[inline(always)]
    pub fn to(self, pole: f64) -> f64 {
        (pole - self.pole) - self.offset
    }
}

/// Folds a function of the arrays' entries in `range`, in lanes that the compiler can make vectors of.
#[inline(always)]
fn fold<const IN: usize, const OUT: usize>(
    arrays: [&[f64]; IN],
    range: Range<usize>,
    start: f64,
    merge: impl Fn(f64, f64) -> f64,
    terms: impl Fn([f64; IN]) -> [f64; OUT],
) -> [f64; OUT] {
    let (chunks, mut lanes) =
        (arrays.map(|array| array[range.clone()].as_chunks::<LANES>().0), [[start; LANES]; OUT]);
    for index in 0..range.len() / LANES {
        let chunks = chunks.map(|chunks| &chunks[index]);
        for lane in 0..LANES {
            let terms = terms(chunks.map(|chunk| chunk[lane]));
            (0..OUT).for_each(|out| lanes[out][lane] = merge(lanes[out][lane], terms[out]));
        }
    }
    let mut totals = lanes.map(|lanes| lanes.into_iter().fold(start, &merge));
    for index in range.end - range.len() % LANES..range.end {
        let terms = terms(arrays.map(|array| array[index]));
        (0..OUT).for_each(|out| totals[out] = merge(totals[out], terms[out]));
    }
    totals
}

/// The root of f(λ) = 1/ρ + Σ zᵢ²/(dᵢ − λ) that follows pole `j`. ‖z‖ is at most 1.
#[inline(always)]
fn root(d: &[f64], z: &[f64], rho: f64, j: usize) -> Root {
    let is_last = j + 1 == d.len();
    let gap = if is_last { 4.0 * rho } else { d[j + 1] - d[j] };
    let mut root = Root { pole: d[j], offset: gap / 2.0 };
    // The two poles around it, and the bracket, as offsets.
    let (mut poles, mut low, mut high) = ([0.0, gap], 0.0, gap);
    for step in 0..MOST_STEPS {
        let mut sides = [[0.0; 2]; 2];
        for (side, range) in sides.iter_mut().zip([0..j + 1, j + 1..d.len()]) {
            *side = fold(
                [d, z],
                range,
                0.0,
                |a, b| a + b,
                |[d, z]| {
                    let quotient = z / root.to(d);
                    [z * quotient, quotient * quotient]
                },
            );
        }
        let [[below, below_slope], [above, above_slope]] = sides;
        let f = 1.0 / rho + below + above;
        if step == 0 && f < 0.0 && !is_last {
            (root, poles, low, high) = (Root { pole: d[j + 1], offset: -gap / 2.0 }, [-gap, 0.0], -gap, 0.0);
        }
        let rounding = 1.0 / rho + above - below + root.offset.abs() * (below_slope + above_slope);
        if f.abs() <= f64::EPSILON * rounding {
            break;
        }
        *(if f < 0.0 { &mut low } else { &mut high }) = root.offset;
        // The root of the c + s/(p − μ) + t/(q − μ) that has each side's value and slope.
        let ([p, q], [to_p, to_q]) = (poles, poles.map(|pole| pole - root.offset));
        let (s, t) = (to_p * to_p * below_slope, to_q * to_q * above_slope);
        let c = f - to_p * below_slope - to_q * above_slope;
        let (a, b) = (c * (p + q) + s + t, s * q + t * p);
        let spread = (a * a - 4.0 * b * c).abs().sqrt();
        let guess = if a <= 0.0 { (a - spread) / (2.0 * c) } else { 2.0 * b / (a + spread) };
        let next = if low < guess && guess < high { guess } else { (low + high) / 2.0 };
        if guess == root.offset || next <= low || next >= high {
            break;
        }
        root.offset = next;
    }
    root
}

/// A result for each index, on all threads if each takes a pass over as many numbers.
fn for_each<R: Send>(len: usize, result: impl Fn(usize) -> R + Send + Sync) -> Vec<R> {
    (0..len).into_par_iter().with_min_len(8192usize.div_ceil(len.max(1))).map(result).collect()
}

/// Vector j has the entries `scales[j] * weights[i] / roots[j].to(poles[i])`.
pub(super) struct Secular {
    pub poles: Vec<f64>,
    pub weights: Vec<f64>,
    pub roots: Vec<Root>,
    pub scales: Vec<f64>,
}

impl Secular {
    /// Also returns the products of the two `rows` with each vector.
    pub fn solve(poles: Vec<f64>, z: &[f64], rho: f64, rows: [&[f64]; 2]) -> (Self, Vec<[f64; 2]>) {
        let (d, len) = (&poles[..], poles.len());
        let roots = for_each(len, |j| simd!(root(d, z, rho, j)));
        let (origins, offsets): (Vec<_>, Vec<_>) = roots.iter().map(|root| (root.pole, root.offset)).unzip();
        let weights = for_each(len, |i| {
            let ratio = |[pole, offset, other]: [f64; 3]| [Root { pole, offset }.to(d[i]) / (d[i] - other)];
            let product = |range| simd!(fold([&origins, &offsets, d], range, 1.0, |a, b| a * b, ratio)[0]);
            (product(0..i) * product(i + 1..len) * roots[i].to(d[i])).abs().sqrt().copysign(z[i])
        });
        let ends = for_each(len, |j| {
            let root = roots[j];
            let [squares, first, last] = simd!(fold(
                [d, &weights, rows[0], rows[1]],
                0..len,
                0.0,
                |a, b| a + b,
                |[d, weight, first, last]| {
                    let entry = weight / root.to(d);
                    [entry * entry, first * entry, last * entry]
                }
            ));
            let scale = squares.sqrt().recip();
            (scale, [first * scale, last * scale])
        });
        let (scales, ends) = ends.into_iter().unzip();
        (Self { poles, weights, roots, scales }, ends)
    }
}
