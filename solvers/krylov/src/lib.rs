//! Krylov methods, each written once, and the driver that checks their answers.
//!
//! A method records how to start and how to take a step. The [`Driver`] owns the loop and the verdict.

mod arnoldi;
mod bicg;
mod bicgstab;
mod bicgstab_l;
mod bidiagonal;
mod bombardment;
mod cg;
mod cgs;
mod cocg;
mod driver;
mod gcrodr;
mod gmres;
mod idr;
mod inner;
mod lsmr;
mod lsqr;
mod method;
mod minres;
mod nullspace;
mod pipelined_cg;
mod reason;
mod richardson;
pub mod small;
mod smoothing;
mod tfqmr;

pub use bicg::{bicg, qmr};
pub use bicgstab::bicgstab;
pub use bicgstab_l::bicgstab_l;
pub use bombardment::bombardment;
pub use cg::{cg, fcg};
pub use cgs::cgs;
pub use cocg::cocg;
pub use driver::{Driver, LeastSquares, Monitor, Observer, Outcome, Problem, Tolerances};
pub use gcrodr::gcrodr;
pub use gmres::{fgmres, gmres};
pub use idr::idr;
pub use inner::inner_solve;
pub use lsmr::lsmr;
pub use lsqr::lsqr;
pub use method::{
    Adjoint, MAX_STEP_ITERATIONS, MAX_UNROLLED, Measure, Method, Progress, System, divisor, require,
};
pub use minres::minres;
pub use nullspace::Nullspace;
pub use pipelined_cg::pipelined_cg;
pub use reason::Reason;
pub use richardson::richardson;
pub use tfqmr::tfqmr;
