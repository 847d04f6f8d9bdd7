//! A stage's pass over its rows: each operation in turn on a block, so that intermediates stay in L1.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::lanes::{self, Function, LANES, Stream};
use super::scalars::Scalars;
use crate::record::expr::{Op, Reduction, Term};
use crate::record::statement::{Action, Call, RowOp};
use crate::{Complex64, Element, Expr, Kind, Scalar, Vector, with_kind};

/// Rows handled by one operation before the next begins.
pub(super) const BLOCK: usize = 256;
/// A register holds a block of the widest kind.
const REGISTER_BYTES: usize = BLOCK * size_of::<Complex64>();

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line([Complex64; LANES]);

#[derive(Clone, Copy)]
enum Operand {
    /// An index into `vectors`.
    Memory(usize),
    Register(usize),
    /// An index into `scalars`.
    Scalar(usize),
}

enum Instruction {
    Map { function: Function, kind: Kind, operands: [Operand; 3], target: Operand },
    Reduce { how: Reduction, kind: Kind, operands: [Operand; 2], slot: usize },
    Product { call: Arc<Call>, inputs: [usize; 3], count: usize, target: Operand },
}

/// Instructions, each with the condition under which it runs, and their operands' present values.
#[derive(Default)]
pub(super) struct Pass {
    code: Vec<(Scalar, bool, Instruction)>,
    vectors: Vec<(Vector, usize)>,
    scalars: Vec<(Expr, Line)>,
    registers: usize,
    /// Whether its vectors are too long to be in the cache.
    streams: bool,
    pub reductions: Vec<(Scalar, Reduction)>,
}

impl Pass {
    /// Temporaries whose address is 0 live in registers.
    pub fn new(ops: &[RowOp], addresses: &[usize]) -> Self {
        let mut builder =
            Builder { pass: Self::default(), addresses, named: HashMap::new(), free: Vec::new() };
        ops.iter().for_each(|op| builder.add(op));
        Self { streams: ops.first().is_some_and(|op| op.rows > 20_000), ..builder.pass }
    }

    /// Reads the scalars and addresses for the next run. Returns whether any operation takes effect.
    pub fn bind(&mut self, scalars: &Scalars, addresses: &[usize]) -> bool {
        // Each write here costs every other thread a cache miss, so what has not changed is left alone.
        fn update<T: PartialEq>(place: &mut T, value: T) {
            if *place != value {
                *place = value;
            }
        }
        for (vector, address) in &mut self.vectors {
            update(address, scalars.address(*vector, addresses));
        }
        for (expr, line) in &mut self.scalars {
            let value = scalars.evaluate(expr);
            with_kind!(expr.kind, T => bytemuck::cast_slice_mut::<_, T>(&mut line.0)[..LANES].fill(value.cast()));
        }
        for (condition, active, instruction) in &mut self.code {
            update(active, scalars.holds(*condition));
            if let Instruction::Product { call, count, .. } = instruction {
                update(count, call.count.map_or(usize::MAX, |count| scalars.get(count).re as usize));
            }
        }
        self.code.iter().any(|(_, active, _)| *active)
    }

    /// Runs over these rows, and leaves their share of each reduction in `partials`.
    ///
    /// # Safety
    /// The addresses given to `bind` are alive, and other threads run this pass on other rows only.
    pub unsafe fn run(&self, rows: Range<usize>, partials: &mut [Complex64]) {
        thread_local!(static REGISTERS: RefCell<Vec<Line>> = const { RefCell::new(Vec::new()) });
        let mut registers = REGISTERS.take();
        let lines = self.registers * REGISTER_BYTES / size_of::<Line>();
        registers.resize(lines.max(registers.len()), Line([Complex64::ZERO; LANES]));
        partials.fill(Complex64::ZERO);
        for first in rows.clone().step_by(BLOCK) {
            // SAFETY: the caller's promise, and the registers are this thread's.
            unsafe {
                self.run_block(first..rows.end.min(first + BLOCK), registers.as_mut_ptr() as usize, partials)
            };
        }
        REGISTERS.set(registers);
    }

    unsafe fn run_block(&self, rows: Range<usize>, registers: usize, partials: &mut [Complex64]) {
        let stream = |operand| match operand {
            Operand::Memory(index) => {
                let (vector, address) = self.vectors[index];
                let bytes = vector.kind.bytes();
                Stream {
                    address: address + rows.start * bytes,
                    step: 1,
                    ahead: if self.streams { BLOCK * bytes } else { 0 },
                }
            }
            Operand::Register(index) => {
                Stream { address: registers + index * REGISTER_BYTES, step: 1, ahead: 0 }
            }
            Operand::Scalar(index) => {
                Stream { address: self.scalars[index].1.0.as_ptr() as usize, step: 0, ahead: 0 }
            }
        };
        for (_, _, instruction) in self.code.iter().filter(|(_, active, _)| *active) {
            // SAFETY: the recorder checked lengths and kinds, and the planner that a stage never gathers from
            // what it writes.
            unsafe {
                match *instruction {
                    Instruction::Map { function, kind, operands, target } => {
                        lanes::map(function, kind, operands.map(stream), stream(target), rows.len());
                    }
                    Instruction::Reduce { how, kind, operands, slot } => {
                        partials[slot] = merge(
                            how,
                            partials[slot],
                            lanes::reduce(how, kind, operands.map(stream), rows.len()),
                        );
                    }
                    Instruction::Product { ref call, inputs, count, target } => {
                        let inputs = inputs.map(|index| self.vectors[index].1);
                        call.kernel.run(call, inputs, count, rows.clone(), stream(target).address);
                    }
                }
            }
        }
    }
}

/// Joins two shares of a reduction.
pub(super) fn merge(how: Reduction, a: Complex64, b: Complex64) -> Complex64 {
    match how {
        Reduction::Dot => a + b,
        Reduction::Largest => a.re.max(b.re).into(),
    }
}

struct Builder<'a> {
    pass: Pass,
    addresses: &'a [usize],
    /// The register of each temporary that is never stored.
    named: HashMap<usize, usize>,
    free: Vec<usize>,
}

impl Builder<'_> {
    fn add(&mut self, op: &RowOp) {
        let instruction = match &op.action {
            Action::Set(target, value) => {
                let target = self.vector(*target);
                return self.compute(op.active, value, target);
            }
            Action::Reduce(target, how, operands) => {
                self.pass.reductions.push((*target, *how));
                let (kind, slot) = (operands[0].kind, self.pass.reductions.len() - 1);
                let [a, b, _] = self.operands(op.active, &operands.iter().collect::<Vec<_>>());
                Instruction::Reduce { how: *how, kind, operands: [a, b], slot }
            }
            Action::Product(target, call) => {
                let inputs = call.inputs.map(|input| self.memory(input));
                Instruction::Product { call: call.clone(), inputs, count: 0, target: self.vector(*target) }
            }
            Action::Project { .. } => return,
        };
        self.pass.code.push((op.active, false, instruction));
    }

    fn compute(&mut self, active: Scalar, expr: &Expr, target: Operand) {
        fn factors(expr: &Expr) -> Option<&[Expr]> {
            if let Term::Apply(Op::Mul, factors) = &expr.term { Some(factors) } else { None }
        }
        let (function, operands) = match &expr.term {
            Term::Apply(Op::Cast, operands) => {
                (Function::Cast { from: operands[0].kind }, vec![&operands[0]])
            }
            Term::Apply(op, operands) => match (op, factors(&operands[0]), operands.get(1).and_then(factors))
            {
                (Op::Add, _, Some([a, b])) => (Function::MulAdd, vec![a, b, &operands[0]]),
                (Op::Sub, _, Some([a, b])) => (Function::MulSub, vec![a, b, &operands[0]]),
                (Op::Add, Some([a, b]), _) => (Function::MulAdd, vec![a, b, &operands[1]]),
                _ => (Function::Plain(*op), operands.iter().collect()),
            },
            _ => (Function::Cast { from: expr.kind }, vec![expr]),
        };
        let operands = self.operands(active, &operands);
        self.pass.code.push((
            active,
            false,
            Instruction::Map { function, kind: expr.kind, operands, target },
        ));
    }

    /// Emits up to three operands. The instruction that reads them must come next, as their registers are freed.
    fn operands(&mut self, active: Scalar, exprs: &[&Expr]) -> [Operand; 3] {
        let mut borrowed = Vec::new();
        let mut operand = |expr: &&Expr| match expr.term {
            Term::Vector(vector) => self.vector(vector),
            Term::Apply(..) => {
                let register = self.free.pop().unwrap_or_else(|| self.register());
                borrowed.push(register);
                self.compute(active, expr, Operand::Register(register));
                Operand::Register(register)
            }
            _ => {
                self.pass.scalars.push(((*expr).clone(), Line([Complex64::ZERO; LANES])));
                Operand::Scalar(self.pass.scalars.len() - 1)
            }
        };
        let operands: Vec<_> = exprs.iter().map(&mut operand).collect();
        self.free.extend(borrowed);
        std::array::from_fn(|index| operands[index.min(operands.len() - 1)])
    }

    fn vector(&mut self, vector: Vector) -> Operand {
        if vector.scope.number == 0 || self.addresses[vector.id] != 0 {
            return Operand::Memory(self.memory(vector));
        }
        if !self.named.contains_key(&vector.id) {
            let register = self.register();
            self.named.insert(vector.id, register);
        }
        Operand::Register(self.named[&vector.id])
    }

    fn memory(&mut self, vector: Vector) -> usize {
        self.pass.vectors.push((vector, 0));
        self.pass.vectors.len() - 1
    }

    fn register(&mut self) -> usize {
        self.pass.registers += 1;
        self.pass.registers - 1
    }
}
