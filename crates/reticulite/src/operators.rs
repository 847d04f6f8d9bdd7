//! The matrix and the preconditioner as a machine holds them, in one precision.

use std::cell::{Cell, OnceCell};

use crate::built_in::{BuiltIn, Given, Target};
use crate::matrix::{Device, Identity, Stored};
use crate::queue::{Machine, Recorder, Result};
use crate::{Csr, Element, Operator, Options, Queue, Reason, Report, SolverChoice, Times};

pub(crate) struct Operators<T> {
    /// The system's matrix.
    pub stored: Option<Stored<T>>,
    pub built_in: Option<BuiltIn<T>>,
    /// The matrix that the preconditioner multiplies by, unless that is the system's.
    pub own: Option<Stored<T>>,
}

/// What a report says of them.
#[derive(Clone, Default)]
pub(crate) struct Facts {
    /// The format's name, and the values that it stores.
    pub format: Option<(&'static str, usize)>,
    pub preconditioner: Option<&'static str>,
    pub fill: f64,
    pub notes: Vec<String>,
}

/// Values for the system's matrix, and to build the preconditioner from. What gets None stays as it is.
pub(crate) type Values<'a, T> = [Option<&'a Csr<T, Device>>; 2];

impl<T: Element> Operators<T> {
    /// Declares them for a matrix, if there is one. Also returns whether the preconditioner multiplies by that.
    pub fn new(
        q: &Recorder,
        a: Option<&Csr<T, Device>>,
        given: Given<T>,
        method: SolverChoice,
        options: &Options,
    ) -> Result<(Self, bool)> {
        let (own, is_shared, approximation) =
            (OnceCell::new(), Cell::new(false), given.approximation().cloned());
        let stored = a.map(|a| Stored::new(q, a, options.storage())).transpose()?;
        let build = |basis| {
            let store = || match stored.as_ref().filter(|_| approximation.is_none()) {
                Some(shared) => {
                    is_shared.set(true);
                    Ok(shared.clone())
                }
                None => Stored::new(q, basis, options.storage()).map(|new| own.get_or_init(|| new).clone()),
            };
            BuiltIn::new(q, Target { a: basis, stored: &store, method }, given, options)
        };
        let built_in = approximation.as_ref().or(a).map_or(Ok(None), build)?;
        Ok((Self { stored, built_in, own: own.into_inner() }, is_shared.get()))
    }

    pub fn preconditioner(&self) -> &dyn Operator {
        self.built_in.as_ref().map_or(&Identity, |built_in| &*built_in.operator)
    }

    /// Takes the values, and updates the facts. False if the preconditioner has to be made anew for them.
    pub fn load(&mut self, machine: &mut Machine, values: Values<T>, facts: &mut Facts) -> Result<bool> {
        for (stored, a) in [&self.stored, &self.own].into_iter().zip(values) {
            stored.as_ref().zip(a).map_or(Ok(()), |(stored, a)| stored.load(machine.memory(), a))?;
        }
        facts.format = self.stored.as_ref().map(|stored| (stored.layout().name(), stored.layout().slots()));
        if let Some(((_, slots), stored)) = facts.format.as_mut().zip(self.stored.as_ref()) {
            *slots = stored.row_owners().ranks().total(*slots)?;
        }
        let Some((built_in, basis)) = self.built_in.as_mut().zip(values[1]) else { return Ok(true) };
        let Some(notes) = built_in.load(machine, basis)? else { return Ok(false) };
        (facts.preconditioner, facts.fill, facts.notes) = (Some(built_in.name), built_in.fill(basis)?, notes);
        Ok(true)
    }

    /// As [`load`](Self::load), for values other than those that it was made from.
    pub fn reload(&mut self, machine: &mut Machine, values: Values<T>, facts: &mut Facts) -> Result<bool> {
        let (queue, refreshed) = (machine.memory().queue(), self.built_in.as_ref().zip(values[1]));
        Ok(refreshed.map_or(Ok(true), |(built_in, basis)| built_in.suits(queue, basis))?
            && self.load(machine, values, facts)?)
    }
}

impl Facts {
    /// The report of a run with this history, which is not empty.
    pub fn report(
        &self,
        queue: &Queue,
        solver: &'static str,
        reason: Reason,
        history: Vec<f64>,
        times: Times,
    ) -> Report {
        let (format, stored) = self.format.unwrap_or(("operator", 0));
        Report {
            converged: reason == Reason::Converged,
            reason,
            iterations: history.len() - 1,
            residual: history[history.len() - 1],
            cosine: None,
            nullity: 0,
            outside_range: None,
            history,
            products: 0,
            b_norm: 1.0,
            mixed: false,
            stored,
            device: queue.location(),
            solver,
            preconditioner: self.preconditioner.unwrap_or("none"),
            format,
            fill: self.fill,
            advice: None,
            notes: self.notes.clone(),
            times,
        }
    }
}
