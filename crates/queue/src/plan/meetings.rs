//! Where ranks add up their sums: as late as can be, so that one allreduce serves many.
//!
//! That follows from what each statement needs, and not from the stages, which differ from rank to rank.

use super::{must_follow, stores_into};
use crate::record::statement::{Access, Meeting, ScalarOp, Statement};

#[derive(Default)]
struct Agenda {
    statements: Vec<Statement>,
    next: Meeting,
    /// Scalar work that has to wait for it.
    held: Vec<ScalarOp>,
}

/// The statements with a meeting before the first rows, loop or host step that needs a spread vector's reduction.
pub(super) fn place(statements: Vec<Statement>) -> Vec<Statement> {
    let mut agenda = Agenda::default();
    for statement in statements {
        match statement {
            Statement::Scalar(op)
                if agenda.waits(&op.access()) || must_follow(&agenda.held, &op.access()) =>
            {
                agenda.held.push(op)
            }
            Statement::Scalar(_) => agenda.statements.push(statement),
            Statement::Rows(ref op) => {
                if agenda.waits(op.access()) {
                    agenda.meet();
                }
                agenda.next.scalars.extend(op.spread_reduction());
                agenda.statements.push(statement);
            }
            Statement::Meet(Meeting { vector, .. }) => {
                agenda.next.vector = vector;
                agenda.meet();
            }
            Statement::Loop { .. } | Statement::Host { .. } => {
                agenda.meet();
                agenda.statements.push(statement);
            }
        }
    }
    agenda.meet();
    agenda.statements
}

impl Agenda {
    fn waits(&self, access: &Access) -> bool {
        let sums = self.next.scalars.iter().map(|sum| sum.0);
        sums.chain(self.held.iter().filter_map(ScalarOp::target))
            .any(|scalar| access.scalars.contains(&scalar))
            || stores_into(&self.held, access)
    }

    fn meet(&mut self) {
        if !self.next.is_empty() {
            self.statements.push(Statement::Meet(std::mem::take(&mut self.next)));
        }
        self.statements.extend(self.held.drain(..).map(Statement::Scalar));
    }
}
