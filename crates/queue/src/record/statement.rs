//! What a recorder takes down, and what each statement reads and writes.

use std::sync::Arc;

use super::expr::{Expr, Reduction, Term};
use super::handle::{Block, Scalar, Vector};
use crate::ranks::Exchange;
use crate::row_kernel::AnyKernel;
use crate::sweep::AnySweep;

pub(crate) enum Statement {
    Scalar(ScalarOp),
    Rows(RowOp),
    /// Runs the body until the variable `going` is 0, which it is after `limit` rounds at the latest.
    /// From then on the body changes nothing, so an executor may run it too often.
    Loop {
        limit: usize,
        going: Scalar,
        body: Vec<Statement>,
    },
    /// Calls a closure if the variable `active` is not 0.
    Host {
        active: Scalar,
        closure: usize,
    },
    /// The ranks add up all that is pending.
    Meet(Meeting),
}

/// What one allreduce completes: reductions of spread vectors, and a projection's shares.
#[derive(Default)]
pub(crate) struct Meeting {
    pub scalars: Vec<(Scalar, Reduction)>,
    pub vector: Option<Vector>,
}

impl Meeting {
    pub fn is_empty(&self) -> bool {
        self.scalars.is_empty() && self.vector.is_none()
    }
}

pub(crate) enum ScalarOp {
    Assign(Scalar, Expr),
    Store { active: Scalar, vector: Vector, index: Scalar, value: Scalar },
}

/// One pass over rows. Its scalars are all temporaries, which never change under it.
pub(crate) struct RowOp {
    pub rows: usize,
    /// The operation is skipped when this is 0.
    pub active: Scalar,
    pub action: Action,
    pub exchange: Option<Box<Exchange>>,
    /// Planning asks for it again and again.
    access: Box<Access>,
}

pub(crate) enum Action {
    Set(Vector, Expr),
    Reduce(Scalar, Reduction, Arc<[Expr]>),
    Product(Vector, Arc<Call>),
    Sweep(Vector, Arc<SweepCall>),
    Project { onto: Vector, block: Block, count: Scalar, vector: Vector },
}

/// A row kernel with its operands.
pub(crate) struct Call {
    pub kernel: Arc<dyn AnyKernel>,
    /// The values, x, and the extra vector.
    pub inputs: [Vector; 3],
    pub count: Option<Scalar>,
    /// Whether one walk over the values serves all systems. It then has a stage to itself, with no scalar work.
    pub is_bundled: bool,
}

impl Call {
    /// Whether one walk over the values can serve both.
    pub fn shares_walk(&self, other: &Self) -> bool {
        let matrix =
            |call: &Self| (Arc::as_ptr(&call.kernel).addr(), call.inputs[0], call.inputs[1].kind, call.count);
        self.kernel.can_bundle() && matrix(self) == matrix(other)
    }
}

/// A sweep with its operands.
pub(crate) struct SweepCall {
    pub kernel: Arc<dyn AnySweep>,
    /// The values and x.
    pub inputs: [Vector; 2],
    /// A second temporary that it overwrites on a GPU, and that nothing else reads.
    pub scratch: Vector,
}

#[derive(Default)]
pub(crate) struct Access {
    pub scalars: Vec<Scalar>,
    pub assigns: Option<Scalar>,
    /// Read only in the row at hand.
    pub reads: Vec<Vector>,
    /// Read in any row.
    pub gathers: Vec<Vector>,
    pub writes: Option<Vector>,
}

impl Access {
    pub fn vectors(&self) -> impl Iterator<Item = Vector> + '_ {
        self.reads.iter().chain(&self.gathers).chain(&self.writes).copied()
    }

    fn read(&mut self, expr: &Expr) {
        expr.leaves(&mut |leaf| match *leaf {
            Term::Scalar(scalar) => self.scalars.push(scalar),
            Term::Vector(vector) => self.reads.push(vector),
            _ => {}
        });
    }

    fn with_column_indices(mut self) -> Self {
        let indices: Vec<_> = self.vectors().filter_map(|vector| Some(vector.column?.index)).collect();
        self.scalars.extend(indices);
        self
    }
}

impl Statement {
    /// The scalars that an operation reads, and the one that it assigns.
    pub fn scalars(&self) -> (Vec<Scalar>, Option<Scalar>) {
        match self {
            Self::Scalar(op) => (op.access().scalars, op.target()),
            Self::Rows(op) => (op.access().scalars.clone(), op.access().assigns),
            _ => Default::default(),
        }
    }
}

impl ScalarOp {
    pub fn target(&self) -> Option<Scalar> {
        if let Self::Assign(target, _) = self { Some(*target) } else { None }
    }

    pub fn access(&self) -> Access {
        let mut access = Access::default();
        match self {
            Self::Assign(target, value) => {
                access.read(value);
                access.assigns = Some(*target);
            }
            &Self::Store { active, vector, index, value } => {
                access.scalars = vec![active, index, value];
                access.writes = Some(vector);
            }
        }
        access.with_column_indices()
    }
}

impl RowOp {
    /// The result and the call, if it is a bundled product.
    pub fn bundle(&self) -> Option<(Vector, &Call)> {
        match &self.action {
            Action::Product(target, call) if call.is_bundled => Some((*target, call)),
            _ => None,
        }
    }

    /// Makes it wait for a vector's ghosts, whose owners must have finished that vector.
    pub fn await_ghosts(&mut self, exchange: Exchange) {
        self.access.gathers.push(exchange.x);
        self.exchange = Some(exchange.into());
    }

    /// Its result, if that is only this rank's share of a reduction.
    pub fn spread_reduction(&self) -> Option<(Scalar, Reduction)> {
        match &self.action {
            Action::Reduce(target, how, operands) if operands.iter().any(|it| it.whole > 0) => {
                Some((*target, *how))
            }
            _ => None,
        }
    }

    pub fn access(&self) -> &Access {
        &self.access
    }

    pub fn new(rows: usize, active: Scalar, action: Action) -> Self {
        let mut access = Access { scalars: vec![active], ..Access::default() };
        match &action {
            Action::Set(target, value) => {
                access.read(value);
                access.writes = Some(*target);
            }
            Action::Reduce(target, _, operands) => {
                operands.iter().for_each(|operand| access.read(operand));
                access.assigns = Some(*target);
            }
            Action::Product(target, call) => {
                access.scalars.extend(call.count);
                access.gathers.extend(call.inputs);
                access.writes = Some(*target);
            }
            Action::Sweep(target, call) => {
                access.gathers.extend(call.inputs.into_iter().chain([call.scratch, *target]));
                access.writes = Some(*target);
            }
            &Action::Project { onto, block, count, vector } => {
                access.scalars.push(count);
                access.gathers.extend([block.all, vector]);
                access.writes = Some(onto);
            }
        }
        Self { rows, active, action, exchange: None, access: access.with_column_indices().into() }
    }
}
