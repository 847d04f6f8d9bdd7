//! One call to solve: its vectors, its limits and its clock.

use crate::krylov::{Monitor, Outcome, Tolerances};
use crate::queue::{Memory, Result, View, ViewMut};
use crate::setup::Setup;
use crate::{Element, Observer, Queue, Reason, Report, Times};

pub(crate) struct Job<'a, 'b, T> {
    pub queue: &'a Queue,
    pub b: View<'b, T>,
    pub x: ViewMut<'b, T>,
    /// The columns of each.
    pub systems: usize,
    pub tolerances: Tolerances,
    pub times: Times,
    pub observer: Option<Observer<'a, T>>,
}

/// Changes the initial guess, given b, where the queue runs.
pub(crate) type Prepare<'a, T> = &'a dyn Fn(View<T>, ViewMut<T>) -> Result<()>;

impl<T: Element> Job<'_, '_, T> {
    /// Solves from `x`, and overwrites it unless the solve fails with a residual above `best`. What single precision
    /// cannot finish starts again in double, exactly as with `--mixed off`, and so do later solves.
    pub fn attempt(
        &mut self,
        setup: &mut Setup<T>,
        prepare: Option<Prepare<T>>,
        best: f64,
        monitor: Monitor,
    ) -> Result<Report> {
        if self.observer.is_some() {
            // Looking at x replaces a mixed solve's residual, which would change the iterates.
            self.times.measure(self.queue, |times| &mut times.solve, || setup.widen(self.queue))?;
        }
        let outcome = self.run(setup, prepare, monitor)?.remove(0);
        let (queue, converged) = (self.queue, outcome.reason == Reason::Converged);
        if setup.is_mixed() && !is_final(&outcome) {
            self.times.measure(queue, |times| &mut times.solve, || setup.widen(queue))?;
            let mut report = self.attempt(setup, prepare, best, monitor)?;
            report
                .notes
                .push(format!("abandoned single precision after {} iterations", outcome.history.len() - 1));
            return Ok(report);
        }
        if outcome.has_iterate && (converged || best == f64::INFINITY || outcome.residual <= best) {
            self.copy_out(setup, 0)?;
        }
        Ok(self.report(setup, outcome))
    }

    /// Solves for all columns of b at once. One that `is_done` does not accept keeps its guess, and gets no report.
    pub fn together(
        &mut self,
        setup: &mut Setup<T>,
        prepare: Option<Prepare<T>>,
        is_done: impl Fn(&Outcome) -> bool,
        monitor: Monitor,
    ) -> Result<Vec<Option<Report>>> {
        let outcomes = self.run(setup, prepare, monitor)?;
        for (system, _) in
            outcomes.iter().enumerate().filter(|(_, outcome)| outcome.has_iterate && is_done(outcome))
        {
            self.copy_out(setup, system)?;
        }
        Ok(outcomes
            .into_iter()
            .map(|outcome| is_done(&outcome).then(|| self.report(setup, outcome)))
            .collect())
    }

    fn run(
        &mut self,
        setup: &mut Setup<T>,
        prepare: Option<Prepare<T>>,
        monitor: Monitor,
    ) -> Result<Vec<Outcome>> {
        let (Self { queue, b, x, systems, tolerances, times, observer }, Setup { machine, driver, .. }) =
            (self, setup);
        for system in 0..*systems {
            let memory = machine.memory().select(system)?;
            let copy_in = || {
                memory.view_mut(driver.b)?.copy_from(b.slice(column(system, driver.b.own_rows()))?)?;
                memory.view_mut(driver.x)?.copy_from(x.view().slice(column(system, driver.x.own_rows()))?)
            };
            times.measure(queue, |times| &mut times.transfer, copy_in)?;
            if let Some(prepare) = prepare {
                let (b, x) = memory.view_pair(driver.b, driver.x)?;
                times.measure(queue, |times| &mut times.solve, || prepare(b, x))?;
            }
        }
        let mut observer =
            observer.as_mut().map(|observer| |memory: &Memory| observer(memory.view(driver.x)?));
        let observer = observer.as_mut().map(|observer| observer as _);
        let solve = || driver.solve_systems(machine, *systems, *tolerances, monitor, observer);
        times.measure(queue, |times| &mut times.solve, solve)
    }

    fn copy_out(&mut self, Setup { machine, driver, .. }: &mut Setup<T>, system: usize) -> Result<()> {
        let (mut x, memory) =
            (self.x.reborrow().slice(column(system, driver.x.own_rows()))?, machine.memory().select(system)?);
        self.times.measure(self.queue, |times| &mut times.transfer, || x.copy_from(memory.view(driver.x)?))
    }

    fn report(&self, setup: &Setup<T>, outcome: Outcome) -> Report {
        let report =
            setup.facts.report(self.queue, setup.method.name(), outcome.reason, outcome.history, self.times);
        Report {
            residual: outcome.residual,
            cosine: outcome.cosine,
            nullity: setup.nullity,
            outside_range: outcome.outside,
            products: outcome.products,
            b_norm: outcome.b_norm,
            mixed: setup.is_mixed(),
            ..report
        }
    }
}

/// The elements of a column of this length.
pub(crate) fn column(index: usize, len: usize) -> std::ops::Range<usize> {
    index * len..(index + 1) * len
}

/// Whether a solve in double precision, or by another method, would have ended the same way.
pub(crate) fn is_final(outcome: &Outcome) -> bool {
    !outcome.has_iterate
        || matches!(outcome.reason, Reason::Converged | Reason::Interrupted | Reason::MaxIterations)
}
