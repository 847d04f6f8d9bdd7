//! Plans as text. State is `v3` and `a3`; temporaries are `t3` and `s3`.

use std::fmt::{Display, Formatter, Result};

use super::Step;
use crate::ranks::Exchange;
use crate::record::expr::{Op, Term};
use crate::record::statement::{Action, ScalarOp};
use crate::{Expr, Scalar, Vector};

/// Steps, and how far to indent them.
pub(crate) struct Printed<'a>(pub &'a [Step], pub usize);

impl Display for Printed<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let indent = "  ".repeat(self.1);
        for step in self.0 {
            match step {
                Step::Host { active, .. } => writeln!(f, "{indent}host step if {active}")?,
                Step::Loop { going, body, .. } => {
                    write!(f, "{indent}while {going}\n{}", Printed(body, self.1 + 1))?
                }
                Step::Stage(stage) => {
                    if !stage.meeting.is_empty() {
                        let sums = stage.meeting.scalars.iter().map(|sum| sum.0.to_string());
                        let sums: Vec<_> =
                            sums.chain(stage.meeting.vector.map(|it| it.to_string())).collect();
                        writeln!(f, "{indent}allreduce {}", list(&sums))?;
                    }
                    writeln!(f, "{indent}stage of {} rows", stage.rows())?;
                    for Exchange { halo, x, interior } in stage.exchanges() {
                        writeln!(
                            f,
                            "{indent}  halo: {} ghosts of {x}, behind rows {interior:?}",
                            halo.ghosts().len()
                        )?;
                    }
                    stage.prologue.iter().try_for_each(|op| writeln!(f, "{indent}  {op}"))?;
                    stage
                        .ops
                        .iter()
                        .try_for_each(|op| writeln!(f, "{indent}  rows: {} if {}", op.action, op.active))?;
                }
            }
        }
        Ok(())
    }
}

impl Display for ScalarOp {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Assign(target, value) => write!(f, "{target} = {value}"),
            Self::Store { active, vector, index, value } => {
                write!(f, "{vector}[{index}] = {value} if {active}")
            }
        }
    }
}

impl Display for Action {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Set(target, value) => write!(f, "{target} = {value}"),
            Self::Reduce(target, how, operands) => write!(f, "{target} = {how:?}({})", list(operands)),
            Self::Product(target, call) => {
                write!(f, "{target} = {}({})", call.kernel.name(), list(&call.inputs[..2]))
            }
            Self::Sweep(target, call) => {
                write!(f, "{target} = {}({})", call.kernel.name(), list(&call.inputs))
            }
            Self::Project { onto, block, count, vector } => {
                write!(f, "{onto} = Project({}, {count}, {vector})", block.all)
            }
        }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match &self.term {
            Term::Constant(value) => write!(f, "{value:?}"),
            Term::Scalar(scalar) => scalar.fmt(f),
            Term::Vector(vector) => vector.fmt(f),
            Term::Apply(Op::Cast, operands) => write!(f, "{}({})", self.kind.name(), operands[0]),
            Term::Apply(op, operands) => write!(f, "{op:?}({})", list(operands)),
            Term::Reduce(how, operands) => write!(f, "{how:?}({})", list(operands)),
        }
    }
}

impl Display for Scalar {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}{}", if self.is_variable() { 'a' } else { 's' }, self.index)
    }
}

impl Display for Vector {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}{}", if self.scope.number == 0 { 'v' } else { 't' }, self.id)?;
        self.column.map_or(Ok(()), |column| write!(f, "[:, {}]", column.index))
    }
}

fn list(items: &[impl Display]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
