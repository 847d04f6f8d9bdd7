//! The planner: cuts a recording into stages, each one pass over one set of rows.

mod display;
mod meetings;
pub(crate) mod temporaries;

use std::ops::Range;
use std::sync::Arc;

use crate::ranks::Exchange;
use crate::record::statement::{Access, Action, Meeting, RowOp, ScalarOp, Statement};
use crate::{Scalar, Vector};

pub(crate) use display::Printed;

pub(crate) enum Step {
    Stage(Arc<Stage>),
    /// See [`Statement::Loop`].
    Loop {
        limit: usize,
        going: Scalar,
        body: Vec<Step>,
    },
    /// See [`Statement::Host`].
    Host {
        active: Scalar,
        closure: usize,
    },
}

/// Scalar work, then one pass over rows. A stage that reduces is always followed at once by another, whose
/// prologue is the first to see the results: the one place where blocks, threads or ranks must meet.
#[derive(Default)]
pub(crate) struct Stage {
    /// It comes before the prologue.
    pub meeting: Meeting,
    pub prologue: Vec<ScalarOp>,
    pub ops: Vec<RowOp>,
}

impl Stage {
    pub fn rows(&self) -> usize {
        self.ops.first().map_or(0, |op| op.rows)
    }

    /// The scalars that it reads, some more than once.
    pub fn scalars(&self) -> impl Iterator<Item = Scalar> + '_ {
        let in_rows = self.ops.iter().flat_map(|op| op.access().scalars.iter().copied());
        let met = self.meeting.scalars.iter().map(|sum| sum.0);
        self.prologue.iter().flat_map(|op| op.access().scalars).chain(in_rows).chain(met)
    }

    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.ops.iter().filter_map(|op| op.exchange.as_deref())
    }

    /// The rows that can run before the ghosts arrive, if it exchanges any.
    pub fn interior(&self) -> Option<Range<usize>> {
        let interiors = self.exchanges().map(|exchange| exchange.interior.clone());
        interiors.reduce(|a, b| a.start.max(b.start)..a.end.min(b.end))
    }

    /// The vectors that it uses, some more than once.
    pub fn vectors(&self) -> impl Iterator<Item = Vector> + '_ {
        let stored =
            |op: &ScalarOp| if let ScalarOp::Store { vector, .. } = op { Some(*vector) } else { None };
        self.prologue.iter().filter_map(stored).chain(self.ops.iter().flat_map(|op| op.access().vectors()))
    }

    pub fn reductions(&self) -> impl Iterator<Item = Scalar> + '_ {
        self.ops
            .iter()
            .filter_map(|op| if let Action::Reduce(target, ..) = op.action { Some(target) } else { None })
    }

    /// Whether the pass can take on `op` without a row seeing another row's work half done.
    fn admits(&self, op: &RowOp, access: &Access) -> bool {
        let alone = |op: &RowOp| {
            matches!(op.action, Action::Project { .. } | Action::Sweep(..)) || op.bundle().is_some()
        };
        !stores_into(&self.prologue, access)
            && self.ops.iter().all(|other| {
                let theirs = other.access();
                other.rows == op.rows
                    && !alone(other)
                    && !alone(op)
                    && !races(access, theirs)
                    && !races(theirs, access)
                    // New ghosts would replace those that it reads.
                    && op.exchange.as_ref().is_none_or(|new| theirs.gathers.iter().all(|x| x.id != new.x.id))
            })
    }
}

/// Calls `visit` for every stage, in the order written.
pub(crate) fn each_stage<'a>(steps: &'a [Step], visit: &mut impl FnMut(&'a Stage)) {
    for step in steps {
        match step {
            Step::Stage(stage) => visit(stage),
            Step::Loop { body, .. } => each_stage(body, visit),
            Step::Host { .. } => {}
        }
    }
}

/// Whether any stage involves other ranks.
pub(crate) fn communicates(steps: &[Step]) -> bool {
    let mut found = false;
    each_stage(steps, &mut |stage| found |= !stage.meeting.is_empty() || stage.interior().is_some());
    found
}

/// What a plan is made for.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub fuse: bool,
    pub has_ranks: bool,
    pub is_gpu: bool,
}

pub(crate) fn plan(statements: Vec<Statement>, style @ Style { fuse, .. }: Style) -> Vec<Step> {
    let (mut steps, mut run) = (Vec::new(), Run::default());
    for statement in if style.has_ranks { meetings::place(statements) } else { statements } {
        match statement {
            Statement::Meet(meeting) => run.add_meeting(meeting),
            Statement::Scalar(op) => run.add_scalar(op),
            Statement::Rows(op) => run.add_rows(op, fuse),
            Statement::Loop { limit, going, body } => {
                run.end(&mut steps, style);
                steps.push(Step::Loop { limit, going, body: plan(body, style) });
            }
            Statement::Host { active, closure } => {
                run.end(&mut steps, style);
                steps.push(Step::Host { active, closure });
            }
        }
    }
    run.end(&mut steps, style);
    steps
}

/// Statements with no loop or host step between them.
#[derive(Default)]
struct Run {
    closed: Vec<Stage>,
    open: Stage,
    /// Scalar work that has to wait for the open stage.
    deferred: Vec<ScalarOp>,
}

impl Run {
    fn add_scalar(&mut self, op: ScalarOp) {
        let access = op.access();
        let waits = self.waits(&access)
            || must_follow(&self.deferred, &access)
            || self.open.ops.iter().any(|other| touches(other.access(), access.writes));
        if waits { &mut self.deferred } else { &mut self.open.prologue }.push(op);
    }

    fn add_rows(&mut self, op: RowOp, fuse: bool) {
        if op.bundle().is_some() {
            self.drain();
            return self.closed.push(Stage { ops: vec![op], ..Stage::default() });
        }
        let access = op.access();
        while self.waits(access) || !self.open.admits(&op, access) || !(fuse || self.open.ops.is_empty()) {
            self.close();
        }
        self.open.ops.push(op);
    }

    fn add_meeting(&mut self, meeting: Meeting) {
        if !self.open.ops.is_empty() || !self.open.meeting.is_empty() {
            self.close();
        }
        self.open.meeting = meeting;
    }

    fn waits(&self, access: &Access) -> bool {
        let deferred = self.deferred.iter().filter_map(ScalarOp::target);
        self.open.reductions().chain(deferred).any(|scalar| access.scalars.contains(&scalar))
            || stores_into(&self.deferred, access)
    }

    fn close(&mut self) {
        let next = Stage { prologue: std::mem::take(&mut self.deferred), ..Stage::default() };
        self.closed.push(std::mem::replace(&mut self.open, next));
    }

    /// Closes stages until all that was added is done, reductions included.
    fn drain(&mut self) {
        while !self.open.prologue.is_empty()
            || !self.open.ops.is_empty()
            || !self.open.meeting.is_empty()
            || self.closed.last().is_some_and(|stage| stage.reductions().next().is_some())
        {
            self.close();
        }
    }

    fn end(&mut self, steps: &mut Vec<Step>, style: Style) {
        self.drain();
        if style.fuse {
            sink_updates(&mut self.closed);
        }
        let mut has_partials = false;
        for stage in self.closed.drain(..) {
            // A GPU's blocks leave shares, which the next kernel adds up before the ranks can.
            if style.is_gpu && has_partials && !stage.meeting.is_empty() {
                steps.push(Step::Stage(Arc::default()));
            }
            has_partials = stage.reductions().next().is_some();
            steps.push(Step::Stage(Arc::new(stage)));
        }
    }
}

/// Moves an update into the next stage if that one reads more of its operands anyway.
/// This is how CG's `x += α p` comes to share its pass over p with the new direction.
fn sink_updates(stages: &mut [Stage]) {
    for next in 1..stages.len() {
        let [stage, next] = &mut stages[next - 1..=next] else { continue };
        for index in (0..stage.ops.len()).rev() {
            let (op, access) = (&stage.ops[index], stage.ops[index].access());
            let shared = |ops: &[RowOp]| {
                let others: Vec<_> =
                    ops.iter().filter(|other| !std::ptr::eq(*other, op)).map(RowOp::access).collect();
                access
                    .reads
                    .iter()
                    .filter(|&&read| others.iter().any(|other| touches(other, Some(read))))
                    .count()
            };
            let independent = |later: &RowOp| {
                let later = later.access();
                !touches(later, access.writes) && !touches(access, later.writes)
            };
            if matches!(op.action, Action::Set(target, _) if target.scope.number == 0)
                && stage.ops[index + 1..].iter().all(independent)
                && next.admits(op, access)
                && shared(&next.ops) > shared(&stage.ops)
            {
                next.ops.insert(0, stage.ops.remove(index));
            }
        }
    }
}

/// Whether scalar work would overwrite a variable that one of these operations uses.
fn must_follow(earlier: &[ScalarOp], access: &Access) -> bool {
    let uses = |op: &ScalarOp, target| op.target() == Some(target) || op.access().scalars.contains(&target);
    access.assigns.is_some_and(|target| target.is_variable() && earlier.iter().any(|op| uses(op, target)))
}

fn touches(access: &Access, vector: Option<Vector>) -> bool {
    vector.is_some_and(|vector| access.vectors().any(|other| other.id == vector.id))
}

fn stores_into(ops: &[ScalarOp], access: &Access) -> bool {
    ops.iter().any(|op| matches!(op, ScalarOp::Store { vector, .. } if touches(access, Some(*vector))))
}

/// Whether `other` sees what `writer` writes in another row, or under another name.
fn races(writer: &Access, other: &Access) -> bool {
    writer.writes.is_some_and(|written| {
        other.gathers.iter().any(|gathered| gathered.id == written.id)
            || other.vectors().any(|vector| vector.id == written.id && vector != written)
    })
}
