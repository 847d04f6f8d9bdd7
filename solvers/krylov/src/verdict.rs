//! What to do after the true residual has been computed: stop, go on, or start again.

use crate::Reason;

/// The row-equilibrated residual may be this many times the tolerance.
const EQUILIBRATED_SLACK: f64 = 100.0;
/// Checks in a row that may fail to halve the true residual.
const PATIENCE: u32 = 3;

/// Relative residuals, recomputed from the solution.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Truth {
    pub plain: f64,
    /// With each row divided by its largest entry; 0 if that is not asked for.
    pub equilibrated: f64,
}

pub(crate) enum Verdict {
    Stop(Reason),
    /// Iterate until the method's own relative residual is at most `goal`.
    Iterate {
        goal: f64,
        restart: bool,
    },
}

pub(crate) struct Judge {
    tolerance: f64,
    epsilon: f64,
    /// What the method was last asked to reach.
    goal: Option<f64>,
    best: f64,
    strikes: u32,
}

impl Judge {
    pub fn new(tolerance: f64, epsilon: f64) -> Self {
        Self { tolerance, epsilon, goal: None, best: f64::INFINITY, strikes: 0 }
    }

    /// `estimate` is the method's own relative residual, and `stopped` why it cannot go on, if it cannot.
    pub fn judge(&mut self, truth: Truth, estimate: f64, stopped: Option<Reason>) -> Verdict {
        let equilibrated = truth.equilibrated / EQUILIBRATED_SLACK;
        if truth.plain <= self.tolerance && equilibrated <= self.tolerance {
            return Verdict::Stop(Reason::Converged);
        }
        if !truth.plain.is_finite() || !estimate.is_finite() {
            return Verdict::Stop(Reason::NotFinite);
        }
        // A guard may fail just because the method's residual is zero.
        let reached = self.goal.is_some_and(|goal| estimate <= goal);
        let stopped = stopped
            .filter(|reason| !reached || matches!(reason, Reason::MaxIterations | Reason::Interrupted));
        let worst = truth.plain.max(equilibrated);
        self.strikes = if worst < self.best / 2.0 { 0 } else { self.strikes + 1 };
        self.best = self.best.min(worst);
        match stopped {
            None | Some(Reason::Breakdown) if self.strikes < PATIENCE => {}
            reason => return Verdict::Stop(reason.unwrap_or(Reason::AccuracyLimit)),
        }
        let drifted = truth.plain > self.tolerance && truth.plain > 1.5 * estimate;
        let restart =
            self.goal.is_none() || drifted || stopped.is_some() || self.strikes > 0 || estimate == 0.0;
        let from = if restart { truth.plain } else { estimate };
        let mut goal = match self.goal {
            None => self.tolerance,
            Some(_) if drifted => self.tolerance / 2.0,
            Some(_) => 0.9 * self.tolerance * from / truth.plain,
        };
        // The equilibrated residual is not tracked, so assume that it falls as the estimate does.
        if equilibrated > self.tolerance && (self.goal.is_some() || equilibrated > truth.plain) {
            goal =
                goal.min(if estimate > 0.0 { estimate } else { from } * self.tolerance / equilibrated / 2.0);
        }
        // A recurrence goes on falling below what rounding allows, so look again in good time.
        let goal = goal.max(from * if drifted { 1e-3 } else { self.epsilon }).min(0.9 * from);
        self.goal = Some(goal);
        Verdict::Iterate { goal, restart }
    }
}
