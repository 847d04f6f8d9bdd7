//! Algebraic multigrid, set up where the matrix lives: three ways to coarsen, over one hierarchy and one cycle.

mod coarsest;
mod cycle;
mod hierarchy;
mod interpolation;
mod listing;
mod modes;
mod roots;
mod settings;
mod smoother;
mod strength;

use reticulite_matrix::twin::PATTERN_SOURCE;
use reticulite_queue::{Element, Twin};

pub use hierarchy::Multigrid;
pub use modes::{MAX_MODES, Modes};
pub use settings::{Coarsening, Cycle, Settings, Smoother};
pub use strength::hubs;

const WHAT: &str = "the multigrid hierarchy";

fn twin<T: Element>(name: &'static str, threads: usize) -> Twin {
    let source = &[
        PATTERN_SOURCE,
        include_str!("strength.cu"),
        include_str!("roots.cu"),
        include_str!("interpolation.cu"),
        include_str!("modes.cu"),
        include_str!("smoother.cu"),
    ];
    Twin { source, name, kind: T::KIND, threads }
}
