//! Ghysels and Vanroose, "Hiding global synchronization latency in the preconditioned conjugate gradient
//! algorithm", 2014.

use reticulite_queue::{Kind, Recorder, dot, norm, select};

use crate::{Method, Reason, System, require};

/// CG with all of an iteration's sums in one place. It keeps more vectors, and rounding limits it sooner, whereupon
/// the driver starts it again.
pub fn pipelined_cg<'a>(q: &'a Recorder, System { a, m, x, r, progress, .. }: System<'a>) -> Method<'a> {
    // u = Mr and w = Au. The direction p has the same chain: s = Ap, ms = Ms and z = A·ms.
    let [u, w, p, s, ms, z] = q.vectors_like(r);
    let [rho, alpha, beta] = [(); 3].map(|()| q.variable(Kind::F64));
    let start = move || {
        q.set(u, m.apply(q, r));
        q.set(w, a.apply(q, u));
        [p, s, ms, z].into_iter().for_each(|vector| q.set(vector, 0.0));
        q.assign(
            rho,
            require(q, dot(r, u).real(), |rho| rho.abs().above(0.0), Reason::IndefinitePreconditioner),
        );
        q.assign(
            alpha,
            rho / require(q, dot(u, w).real(), |delta| delta.abs().above(0.0), Reason::Indefinite),
        );
        q.assign(beta, 0.0);
    };
    let step = move || {
        let mw = q.value(m.apply(q, w));
        q.set(z, a.apply(q, mw) + beta * z);
        q.set(ms, mw + beta * ms);
        q.set(s, w + beta * s);
        q.set(p, u + beta * p);
        q.set(x, x + alpha * p);
        q.set(r, r - alpha * s);
        q.set(u, u - alpha * ms);
        q.set(w, w - alpha * z);
        let [next, delta, residual] = [dot(r, u).real(), dot(u, w).real(), norm(r)].map(|sum| q.scalar(sum));
        progress.report(q, residual);
        q.assign(beta, next / rho);
        let length = select(next, next / (delta - beta * next / alpha), 0.0);
        q.assign(alpha, require(q, length, |length| (length / alpha).above(0.0), Reason::Breakdown));
        q.assign(rho, next);
    };
    Method::new(start, step)
}
