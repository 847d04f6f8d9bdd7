//! Control flow. It is all predication: each operation names a scalar that says whether it takes effect.

use super::expr::{Expr, select};
use super::handle::{Program, Scalar, Scope};
use super::statement::{Action, Statement};
use super::{Frame, Recorded, Recorder};
use crate::{Kind, Memory, Result};

impl Recorder {
    /// Records what `body` does as a program of its own.
    pub fn program(&self, body: impl FnOnce()) -> Program {
        self.require(self.frames.borrow().is_empty(), || "programs cannot be nested".into());
        let guards = self.guards.get();
        let enabled = self.systems.get().map_or(1.0.into(), |systems| systems.enabled.into());
        let mut statements = self.nested(enabled, body);
        let has_guards = self.guards.get() > guards;
        if has_guards {
            statements.splice(..0, self.nested(1.0.into(), || self.assign_always(self.status, 0.0.into())));
        }
        let mut programs = self.programs.borrow_mut();
        programs.push(Recorded { statements, has_guards });
        Program { recorder: self.id, index: programs.len() - 1 }
    }

    /// Unless the condition holds, nothing after this point takes effect, and the run returns `code`.
    pub fn guard(&self, condition: impl Into<Expr>, code: impl Into<u8>) {
        let holds = self.scalar(condition.into().real());
        self.assign(self.status, select(holds, 0.0, f64::from(code.into()) + 1.0));
        self.guards.set(self.guards.get() + 1);
        self.narrow(holds.into());
    }

    /// Records `body` so that it takes effect only if the condition holds.
    pub fn when(&self, condition: impl Into<Expr>, body: impl FnOnce()) {
        let guards = self.guards.get();
        let statements = self.nested(self.active().and(condition.into().real()), body);
        statements.into_iter().for_each(|statement| self.push(statement));
        self.resume(guards);
    }

    /// Records `body` so that a guard that fails in it ends only the body.
    pub fn attempt(&self, body: impl FnOnce()) {
        self.nested(self.active().into(), body).into_iter().for_each(|statement| self.push(statement));
        self.assign(self.status, 0.0);
    }

    /// As [`attempt`](Self::attempt) for each of `count` bodies, which share no state that they write. They take
    /// turns, so that their sums share stages, and their products a pass over the matrix.
    pub fn side_by_side(&self, count: usize, body: impl Fn(usize)) {
        let record = |index| self.nested(self.active().into(), || body(index)).into_iter().peekable();
        let mut lists: Vec<_> = (0..count).map(record).collect();
        // Ranks may record different passes, and must still communicate in one order.
        if !self.ranks.borrow().is_alone() {
            lists.drain(..).flatten().for_each(|next| self.push(next));
        }
        let multiplies = |next: &Statement| matches!(next, Statement::Rows(op) if matches!(op.action, Action::Product(..)));
        while lists.iter_mut().any(|list| list.peek().is_some()) {
            if lists.iter_mut().all(|list| list.peek().is_none_or(multiplies)) {
                lists.iter_mut().filter_map(Iterator::next).for_each(|product| self.push(product));
            }
            for list in &mut lists {
                // A turn ends before a product, and before rows that need one of its sums.
                let mut awaited = Vec::new();
                let mut goes_on = |next: &Statement| {
                    let (reads, assigns) = next.scalars();
                    let waits = reads.iter().any(|scalar| awaited.contains(scalar));
                    let has_rows = matches!(next, Statement::Rows(_));
                    awaited.extend(assigns.filter(|_| waits || has_rows));
                    !(multiplies(next) || waits && has_rows)
                };
                std::iter::from_fn(|| list.next_if(&mut goes_on)).for_each(|next| self.push(next));
            }
        }
        self.assign(self.status, 0.0);
    }

    /// Repeats `body` while the condition holds, `limit` times at most. The body gets the number of the round,
    /// from 0. The result is the number of rounds that were begun.
    pub fn repeat(&self, limit: usize, condition: impl Into<Expr>, body: impl FnOnce(Scalar)) -> Scalar {
        let (going, round) = (self.variable(Kind::F64), self.variable(Kind::F64));
        let condition = round.below(limit as f64).and(condition.into().real());
        let decide = || self.assign_always(going, self.active().and(condition.clone()));
        self.assign_always(round, 0.0.into());
        decide();
        let guards = self.guards.get();
        let body = self.nested(going.into(), || {
            let index = self.scalar(round);
            self.assign(round, round + 1.0);
            body(index);
            decide();
        });
        self.push(Statement::Loop { limit, going, body });
        self.resume(guards);
        self.scalar(round)
    }

    /// Calls `closure` on the running thread, with all earlier operations done. It sees state only.
    /// Its error ends the run.
    pub fn host(&self, closure: impl FnMut(&mut Memory) -> Result<()> + Send + 'static) {
        let active = self.variable(Kind::F64);
        self.assign_always(active, self.active().into());
        self.closures.borrow_mut().push(Box::new(closure));
        self.push(Statement::Host { active, closure: self.closures.borrow().len() - 1 });
    }

    fn nested(&self, active: Expr, body: impl FnOnce()) -> Vec<Statement> {
        self.scopes.set(self.scopes.get() + 1);
        let scope = Scope { recorder: self.id, number: self.scopes.get() };
        let frame = Frame { scope, active: self.active(), statements: Vec::new() };
        self.frames.borrow_mut().push(frame);
        self.activate(active);
        body();
        self.frames.borrow_mut().pop().map(|frame| frame.statements).unwrap_or_default()
    }

    /// Carries a failure inside a nested closure on to what follows it.
    fn resume(&self, guards_before: usize) {
        if self.guards.get() > guards_before {
            self.narrow(self.status.equals(0.0));
        }
    }

    fn narrow(&self, condition: Expr) {
        self.activate(self.active().and(condition));
    }

    fn activate(&self, active: Expr) {
        let active = self.scalar(active);
        if let Some(frame) = self.frames.borrow_mut().last_mut() {
            frame.active = active;
        }
    }
}
