//! Parks, de Sturler, Mackey, Johnson and Maiti, "Recycling Krylov subspaces for sequences of linear systems", 2006.

use faer::Mat;
use reticulite_queue::{
    Block, Complex64, Element, Kind, Memory, Recorder, Result, Scalar, Vector, norm, select,
};

use crate::arnoldi::Arnoldi;
use crate::small::{self, Small, product, qr, solve_upper};
use crate::{MAX_STEP_ITERATIONS, Method, System};

/// GMRES whose cycles keep `recycled` of their `restart` vectors, which span the slowest modes, for the next cycle and
/// the next solve. The preconditioner is fixed during a solve.
pub fn gcrodr<'a>(q: &'a Recorder, system: System<'a>, restart: usize, recycled: usize) -> Method<'a> {
    let (System { a, m, r, .. }, kind) = (system, system.r.kind());
    let restart = restart.min(r.rows()).clamp(1, MAX_STEP_ITERATIONS);
    let most = recycled.min(restart / 2);
    // The basis begins with `held` columns C = AMU.
    let arnoldi @ Arnoldi { basis, h, w, w_norm, beta, columns, .. } = Arnoldi::new(q, system, restart, 1);
    let [u, next_u, next_c] = [(); 3].map(|()| q.block(kind, r.rows(), most));
    let [overlaps, of_u, of_basis, to_c] = [(); 4].map(|()| q.block(kind.wide(), restart + 1, most + 1));
    let (c, [held, kept]) = (q.vector(kind.wide(), restart + 1), [(); 2].map(|()| q.variable(Kind::F64)));
    let cycle = Cycle { h, overlaps, c, beta, columns, held, kept, of_u, of_basis, to_c, most };
    let start = move || {
        // The matrix may have changed, so C is made anew. It ends at a column that has lost its use.
        q.assign(kept, held);
        q.assign(held, 0.0);
        let round = q.variable(Kind::F64);
        q.assign(round, 0.0);
        q.repeat(most, held.below(kept).and(held.equals(round)), |j| {
            q.set(w, a.apply(q, m.apply(q, u.column(j))));
            let before = q.scalar(norm(w));
            for _ in 0..2 {
                q.project(c, basis, j, w);
                q.set(w, w - q.combine(basis, j, c));
                q.set(u.column(j), u.column(j) - q.combine(u, j, c));
            }
            let after = q.scalar(norm(w));
            q.set(basis.column(j), q.ratio(1.0, after) * w);
            q.set(u.column(j), q.ratio(1.0, after) * u.column(j));
            q.assign(held, j + after.above(kind.epsilon().sqrt() * before));
            q.assign(round, j + 1.0);
        });
    };
    let step = move || {
        let before = q.scalar(norm(r));
        q.project(c, basis, held, r);
        q.set(w, r - q.combine(basis, held, c));
        arnoldi.cycle(q, q.scalar(held), |_, _| ());
        q.set(basis.column(columns), q.ratio(1.0, w_norm) * w);
        let each = |count: Scalar, body: &dyn Fn(Scalar)| {
            let done = q.variable(Kind::F64);
            q.assign(done, 0.0);
            q.repeat(most, done.below(count), |j| {
                body(j);
                q.assign(done, j + 1.0);
            });
        };
        each(held, &|j| q.project(overlaps.column(j), basis, columns + 1.0, u.column(j)));
        q.host(move |memory| cycle.solve(memory));
        let direction =
            |j| q.combine(u, held, of_u.column(j)) + q.combine(basis, columns, of_basis.column(j));
        let dx = m.apply(q, q.value(direction(q.scalar(most as f64))));
        // A cycle that ran out of directions has no last vector to make new ones from.
        q.assign(kept, select(w_norm, kept, 0.0));
        each(kept, &|j| {
            q.set(next_u.column(j), direction(j));
            q.set(next_c.column(j), q.combine(basis, columns + 1.0, to_c.column(j)));
        });
        each(kept, &|j| {
            q.set(u.column(j), next_u.column(j));
            q.set(basis.column(j), next_c.column(j));
        });
        q.assign(held, select(kept, kept, held));
        arnoldi.conclude(q, dx, before);
    };
    Method { is_restarted: true, ..Method::new(start, step) }
}

/// A cycle's dense problems. With V the basis and W = (U, V's later columns), AMW = VG.
#[derive(Clone, Copy)]
struct Cycle {
    /// G's columns after those of the identity; VᴴU; and Vᴴr, but for β.
    h: Block,
    overlaps: Block,
    c: Vector,
    beta: Scalar,
    columns: Scalar,
    held: Scalar,
    /// The results: `kept` columns of weights for the next U and C, and in the column `most`, those for x.
    kept: Scalar,
    of_u: Block,
    of_basis: Block,
    to_c: Block,
    most: usize,
}

impl Cycle {
    fn solve(self, memory: &mut Memory) -> Result<()> {
        let (n, held) = (memory.get(self.columns)?.re as usize, memory.get(self.held)?.re as usize);
        let (h, overlaps) = (memory.download(self.h.all())?, memory.download(self.overlaps.all())?);
        let (c, beta, stride) = (memory.download(self.c)?, memory.get(self.beta)?, self.h.stride());
        let unit = |i, j| Complex64::from(f64::from(i == j));
        let g =
            Mat::from_fn(n + 1, n, |i, j| if j < held || i > j + 1 { unit(i, j) } else { h[j * stride + i] });
        let w = Mat::from_fn(n + 1, n, |i, j| if j < held { overlaps[j * stride + i] } else { unit(i, j) });
        let [q, r] = qr(g.clone());
        let least_squares = |b: &Small| solve_upper(&r, product(q.adjoint(), b));
        let y = least_squares(&Mat::from_fn(n + 1, 1, |i, _| if i == held { beta } else { c[i] }));
        let y = if y.is_all_finite() { y } else { Mat::zeros(n, 1) };
        let is_real = !self.c.kind().is_complex();
        let slowest = slowest_modes(&least_squares(&w), self.most.min(n), is_real);
        let [to_c, r] = qr(product(g.as_ref(), &slowest));
        let to_u = product(slowest.as_ref(), &solve_upper(&r, Mat::identity(r.nrows(), r.nrows())));
        let kept = if to_u.is_all_finite() { to_u.ncols() } else { 0 };
        let weight = |k: usize, rows: std::ops::Range<usize>| match (k % stride, k / stride) {
            (i, j) if rows.contains(&i) && j == self.most => y[(i, 0)],
            (i, j) if rows.contains(&i) && j < kept => to_u[(i, j)],
            _ => Complex64::ZERO,
        };
        memory.upload(self.of_u.all(), |k| weight(k, 0..held))?;
        memory.upload(self.of_basis.all(), |k| weight(k, held..n))?;
        let is_inside = |k: usize| k % stride <= n && k / stride < kept;
        memory.upload(self.to_c.all(), |k| {
            if is_inside(k) { to_c[(k % stride, k / stride)] } else { Complex64::ZERO }
        })?;
        memory.set(self.kept, kept as f64)
    }
}

/// The harmonic Ritz vectors of the smallest values, which are those of the largest eigenvalues of G⁺VᴴW.
fn slowest_modes(matrix: &Small, count: usize, is_real: bool) -> Small {
    let n = matrix.nrows();
    let Some((values, vectors)) = (count > 0).then(|| small::eigen(matrix, is_real)).flatten() else {
        return Mat::zeros(n, 0);
    };
    let mut order = Vec::from_iter(0..n);
    order.sort_by(|&a, &b| values[b].modulus().total_cmp(&values[a].modulus()));
    Mat::from_fn(n, count, |i, j| vectors[(i, order[j])])
}
