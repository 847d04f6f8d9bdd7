//! Writes a stage as a CUDA kernel.
//!
//! Sizes, addresses and the places of scalars are arguments, and names follow the order of first use, so
//! stages of the same shape share one compiled kernel.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};

use crate::plan::Stage;
use crate::record::expr::{Op, Term};
use crate::record::statement::{Access, Action, Call, RowOp, ScalarOp};
use crate::{Expr, Scalar, Vector};

const HELPERS: &str = include_str!("stage.cu");
/// The most threads in a block. Two such blocks fit a multiprocessor.
pub(super) const THREADS: usize = 512;

/// With fewer rows, a thread each still does not fill the device.
const UNROLL_FROM: usize = 1 << 18;
/// The bytes that a thread can load ahead of a product without spilling registers.
const HELD_BESIDE_PRODUCT: usize = 56;

/// What to pass for a kernel's parameter.
#[derive(Clone, Copy)]
pub(super) enum Argument {
    Word(u64),
    /// The address of the vector with this id.
    Vector(usize),
    Variables,
    NextVariables,
    VariableCount,
    Temporaries,
    Backwards,
    /// Where this stage's blocks leave their shares of its reduction with this number.
    Partials(usize),
    /// The same for the stage before.
    PreviousPartials(usize),
    PreviousBlocks,
    /// The bytes from one system's copy to the next's, of what the argument before points to.
    Stride,
    /// The system that the grid's first row of blocks works on.
    FirstSystem,
    /// Whether a launch has the rows that waited for ghosts, and adds to the partials of the one for the interior.
    Boundary,
}

/// A kernel's source. The long pieces that many share are kept apart, and are not hashed.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Text {
    pieces: Vec<&'static str>,
    own: String,
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.own.hash(state);
    }
}

impl Text {
    pub fn settle() -> Self {
        Self { pieces: Vec::new(), own: include_str!("settle.cu").into() }
    }

    pub fn source(&self) -> String {
        format!("{HELPERS}{}\n{}", self.pieces.concat(), self.own)
    }
}

pub(super) struct Kernel {
    pub text: Text,
    pub arguments: Vec<Argument>,
    /// Whether it writes the other copy of the variables, which then is the current one.
    pub flips: bool,
    /// Partial results that each block needs room for.
    pub partials: usize,
    /// The most threads that are of use, and the most in a block.
    pub threads: usize,
    pub block: usize,
    pub spread: Spread,
}

/// How a kernel covers the systems.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spread {
    /// A row of the grid's blocks each.
    Rows,
    /// A launch each, since all its blocks must run at once.
    Launches,
    /// Each thread works on all.
    Bundled,
}

/// What the stage's surroundings decide.
pub(super) struct Context<'a> {
    pub previous: Option<&'a Stage>,
    /// Temporary scalars that a later stage reads.
    pub lasting: &'a HashSet<Scalar>,
    /// Temporary vectors whose address is 0 are never stored.
    pub addresses: &'a [usize],
    pub systems: usize,
}

macro_rules! emit {
    ($text:expr, $($format:tt)+) => {{
        let line = format!($($format)+);
        $text += &line;
        $text.push('\n');
    }};
}

pub(super) fn generate(stage: &Stage, context: &Context) -> Kernel {
    let mut writer = Writer {
        context,
        parameters: Vec::new(),
        scalars: Vec::new(),
        vectors: Vec::new(),
        pieces: Vec::new(),
    };
    let assigned: Vec<_> = stage.prologue.iter().filter_map(ScalarOp::target).collect();
    let flips = assigned.iter().any(|scalar| scalar.is_variable());
    let spread = match stage.ops.first() {
        Some(op) if op.bundle().is_some() => Spread::Bundled,
        Some(RowOp { action: Action::Sweep(..), .. }) => Spread::Launches,
        _ => Spread::Rows,
    };
    let mut prologue = String::new();
    if spread != Spread::Bundled {
        if context.systems > 1 {
            emit!(
                prologue,
                "const u64 system = blockIdx.y + {};",
                writer.parameter("u64", Argument::FirstSystem)
            );
        }
        prologue += &writer.prologue(stage, &assigned, flips);
    }
    let (pass, partials, unroll) = match &stage.ops[..] {
        [] => (String::new(), 0, 1),
        [op @ RowOp { action: Action::Project { block, .. }, .. }] => {
            (writer.projection(op), block.cols + 1, 2)
        }
        [op @ RowOp { action: Action::Sweep(..), .. }] => (writer.sweep(op), 0, 1),
        [op] if spread == Spread::Bundled => (writer.bundle(op), 0, 1),
        _ => writer.pass(stage),
    };
    let (mut declarations, arguments): (Vec<_>, _) = writer.parameters.into_iter().unzip();
    declarations.retain(|declaration| !declaration.is_empty());
    // A sweep keeps a row's entries in registers while it waits, and needs more of them than a pass.
    let (threads, [block, resident]) = match stage.ops.first().map(|op| &op.action) {
        Some(Action::Sweep(_, call)) => (call.kernel.useful_threads(), [THREADS / 2, 3]),
        _ if spread == Spread::Bundled => (stage.rows(), [THREADS / 2, 2]),
        _ => (stage.rows().div_ceil(unroll), [THREADS, 2]),
    };
    let own = format!(
        "KERNEL __launch_bounds__({block}, {resident}) stage({}) {{\nwait_for_predecessor();\n{prologue}{pass}}}\n",
        declarations.join(", "),
    );
    Kernel { text: Text { pieces: writer.pieces, own }, arguments, flips, partials, threads, block, spread }
}

struct Writer<'a> {
    context: &'a Context<'a>,
    parameters: Vec<(String, Argument)>,
    scalars: Vec<Scalar>,
    vectors: Vec<Vector>,
    pieces: Vec<&'static str>,
}

fn position<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|other| *other == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

fn unique<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut unique = Vec::new();
    items.for_each(|item| _ = position(&mut unique, item));
    unique
}

impl Writer<'_> {
    fn parameter(&mut self, kind: &str, argument: Argument) -> String {
        let name = format!("p{}", self.parameters.len());
        self.parameters.push((format!("{kind} {name}"), argument));
        if self.context.systems == 1 || !kind.ends_with('*') {
            return name;
        }
        format!("shifted({name}, system * {})", self.parameter("u64", Argument::Stride))
    }

    fn word(&mut self, word: usize) -> String {
        self.parameter("u64", Argument::Word(word as u64))
    }

    /// A kernel's struct, which is one parameter but several words.
    fn structure(&mut self, name: &str, source: &[&'static str], fields: Vec<u64>) -> String {
        source.iter().for_each(|piece| _ = position(&mut self.pieces, piece));
        let parameter = format!("p{}", self.parameters.len());
        for (index, word) in fields.into_iter().enumerate() {
            let declaration = if index == 0 { format!("const {name} {parameter}") } else { String::new() };
            self.parameters.push((declaration, Argument::Word(word)));
        }
        parameter
    }

    fn scalar(&mut self, scalar: Scalar) -> String {
        format!("s{}", position(&mut self.scalars, scalar))
    }

    /// The registers that hold the vector's elements.
    fn element(&mut self, vector: Vector) -> String {
        format!("v{}", position(&mut self.vectors, vector))
    }

    fn pointer(&mut self, vector: Vector) -> String {
        let base = self.parameter(&format!("{}*", vector.kind.name()), Argument::Vector(vector.id));
        let Some(column) = vector.column else { return base };
        format!(
            "({base} + clamped({}, {}) * {})",
            self.scalar(column.index),
            self.word(column.count - 1),
            self.word(column.stride)
        )
    }

    fn formula(&mut self, expr: &Expr) -> String {
        let kind = expr.kind.name();
        match &expr.term {
            Term::Constant(value) => format!("make<{kind}>(__longlong_as_double({:#x}))", value.to_bits()),
            Term::Scalar(scalar) => format!("cast<{kind}>({})", self.scalar(*scalar)),
            Term::Vector(vector) => format!("{}[u]", self.element(*vector)),
            Term::Apply(Op::Cast, operands) => format!("cast<{kind}>({})", self.formula(&operands[0])),
            Term::Apply(op, operands) => format!("{op:?}({})", self.formulas(operands)),
            Term::Reduce(..) => unreachable!("the recorder makes each reduction an operation"),
        }
    }

    fn formulas(&mut self, exprs: &[Expr]) -> String {
        exprs.iter().map(|expr| self.formula(expr)).collect::<Vec<_>>().join(", ")
    }

    /// The first warp of every block does the scalar work and shares the results. Block 0 also keeps them.
    fn prologue(&mut self, stage: &Stage, assigned: &[Scalar], flips: bool) -> String {
        let (mut loads, mut work, mut keep, mut after) =
            (String::new(), String::new(), String::new(), String::new());
        let variables = self.parameter("const c64*", Argument::Variables);
        let next = self.parameter("c64*", Argument::NextVariables);
        let temporaries = self.parameter("c64*", Argument::Temporaries);
        let mut fresh = assigned.to_vec();
        let previous = self.context.previous.iter().flat_map(|stage| &stage.ops);
        let reductions = previous.filter_map(|op| {
            if let Action::Reduce(target, how, _) = op.action { Some((target, how)) } else { None }
        });
        let mut collected = Vec::new();
        for (index, (target, how)) in reductions.enumerate() {
            let (kind, name) = (target.kind.name(), self.scalar(target));
            let partials = self.parameter(&format!("const {kind}*"), Argument::PreviousPartials(index));
            emit!(
                work,
                "{kind} {name} = collect<{how:?}>({partials}, {});",
                self.parameter("u64", Argument::PreviousBlocks)
            );
            collected.push(format!("{name} = warp_reduce<{how:?}>({name});\n"));
            fresh.push(target);
        }
        work += &collected.concat();
        for scalar in unique(stage.scalars().chain(assigned.iter().copied())) {
            let (kind, name) = (scalar.kind.name(), self.scalar(scalar));
            if scalar.is_variable() || !fresh.contains(&scalar) {
                let from = if scalar.is_variable() { &variables } else { &temporaries };
                emit!(loads, "{kind} {name} = cast<{kind}>({from}[{}]);", self.word(scalar.index));
            } else if assigned.contains(&scalar) {
                emit!(loads, "{kind} {name};");
            }
        }
        for op in &stage.prologue {
            match *op {
                ScalarOp::Assign(target, ref value) => {
                    emit!(work, "{} = {};", self.scalar(target), self.formula(value))
                }
                ScalarOp::Store { active, vector, index, value } => {
                    let [active, index, value] = [active, index, value].map(|scalar| self.scalar(scalar));
                    let (rows, pointer, kind) =
                        (self.word(vector.rows), self.pointer(vector), vector.kind.name());
                    emit!(
                        keep,
                        "if ({active} && {index} >= 0 && {index} < {rows}) {pointer}[u64({index})] = cast<{kind}>({value});"
                    );
                }
            }
        }
        for scalar in unique(fresh.into_iter()) {
            if scalar.is_variable() || self.context.lasting.contains(&scalar) {
                let to = if scalar.is_variable() { &next } else { &temporaries };
                emit!(keep, "{to}[{}] = cast<c64>({});", self.word(scalar.index), self.scalar(scalar));
            }
        }
        let mut shared = String::new();
        for scalar in unique(stage.ops.iter().flat_map(|op| op.access().scalars.iter().copied())) {
            let (kind, name) = (scalar.kind.name(), self.scalar(scalar));
            emit!(shared, "__shared__ {kind} shared_{name};");
            emit!(work, "if (lane() == 0) shared_{name} = {name};");
            emit!(after, "const {kind} {name} = shared_{name};");
        }
        if flips {
            let count = self.parameter("u64", Argument::VariableCount);
            emit!(
                loads,
                "if (blockIdx.x == 0) for (u32 i = lane(); i < {count}; i += 32) {next}[i] = {variables}[i];"
            );
        }
        format!(
            "{shared}if (threadIdx.x < 32) {{\n{loads}{work}__syncwarp();\nif (thread() == 0) {{\n{keep}}}\n}}\n__syncthreads();\n{after}"
        )
    }

    fn projection(&mut self, op: &RowOp) -> String {
        let Action::Project { onto, block, count, vector } = op.action else { return String::new() };
        let arguments = [
            self.pointer(onto),
            self.word(onto.rows),
            self.pointer(block.all),
            self.word(block.stride),
            format!("clamped({}, {})", self.scalar(count), self.word(block.cols)),
            self.pointer(vector),
            self.word(block.rows),
            self.parameter("u64", Argument::Backwards),
            self.parameter(&format!("{}*", onto.kind.name()), Argument::Partials(1)),
            self.parameter("u32*", Argument::Partials(0)),
        ];
        format!("if ({}) project({});\n", self.scalar(op.active), arguments.join(", "))
    }

    fn sweep(&mut self, op: &RowOp) -> String {
        let Action::Sweep(target, call) = &op.action else { return String::new() };
        let kernel = self.structure(call.kernel.name(), call.kernel.source(), call.kernel.fields());
        let operands =
            [call.inputs[0], call.inputs[1], call.scratch, *target].map(|vector| self.pointer(vector));
        format!("if ({}) {kernel}.run({});\n", self.scalar(op.active), operands.join(", "))
    }

    /// A thread sums a row for all systems that take part.
    fn bundle(&mut self, op: &RowOp) -> String {
        let Some((target, call)) = op.bundle() else { return String::new() };
        let kernel = self.structure(call.kernel.name(), call.kernel.source(), call.kernel.fields());
        let (temporaries, index) =
            (self.parameter("const c64*", Argument::Temporaries), self.word(op.active.index));
        let [values, x, result] = [call.inputs[0], call.inputs[1], target].map(|vector| self.pointer(vector));
        let (rows, systems, kind) = (self.word(op.rows), self.context.systems, target.kind.name());
        format!(
            "u64 system = lane();\n\
             const u32 mask = __ballot_sync(ALL_LANES, system < {systems} && re({temporaries}[{index}]));\n\
             if (!mask) return;\n\
             system = 1;\nconst {kind}* const second = {x};\nsystem = 0;\n\
             const Bundles<{kind}, {systems}> x{{{x}, second - {x}}};\nconst auto* const values = {values};\n\
             for (u64 row = thread(); row - lane() < {rows}; row += gridDim.x * blockDim.x) {{\n\
             const auto sums = {kernel}.bundle_sum<Bundle<{kind}, {systems}>>(row, values, x);\n\
             UNROLL for (u64 system = 0; system < {systems}; system++)\n\
             if (row < {rows} && mask >> system & 1) {result}[row] = sums.at[system];\n}}\n"
        )
    }

    /// A product, and with it the stage's later ones that have its matrix. For those it is empty.
    fn products(&mut self, call: &Call, ops: &[RowOp]) -> String {
        let partners = ops.iter().filter_map(|op| match &op.action {
            Action::Product(target, other) if std::ptr::eq(call, &**other) || call.shares_walk(other) => {
                Some((op.active, *target, &**other))
            }
            _ => None,
        });
        let partners: Vec<_> = partners.collect();
        if !std::ptr::eq(partners[0].2, call) {
            return String::new();
        }
        let kernel = self.structure(call.kernel.name(), call.kernel.source(), call.kernel.fields());
        let (kind, count) = (partners[0].1.kind.name(), partners.len());
        if let [(active, target, _)] = partners[..] {
            let inputs = call.inputs.map(|input| self.pointer(input)).join(", ");
            let count =
                call.count.map_or("~0ull".into(), |count| format!("clamped({}, ~0ull)", self.scalar(count)));
            let operands = format!("Operands<{}, {kind}>{{{inputs}, {count}}}", call.inputs[0].kind.name());
            let (active, target) = (self.scalar(active), self.element(target));
            return format!("if ({active}) {target}[0] = {kernel}.sum(first + lane(), {operands});\n");
        }
        let (mut any, mut vectors, mut results) = (Vec::new(), Vec::new(), String::new());
        for (index, &(active, target, call)) in partners.iter().enumerate() {
            any.push(self.scalar(active));
            vectors.push(self.pointer(call.inputs[1]));
            emit!(results, "{}[0] = sums.at[{index}];", self.element(target));
        }
        let (any, vectors, values) = (any.join(" || "), vectors.join(", "), self.pointer(call.inputs[0]));
        format!(
            "if ({any}) {{\nconst auto sums = {kernel}.bundle_sum<Bundle<{kind}, {count}>>(first + lane(), {values}, \
             Several<{kind}, {count}>{{{{{vectors}}}}});\n{results}}}\n"
        )
    }

    /// Each thread loads all that it needs for a few rows, and only then computes and stores.
    fn pass(&mut self, stage: &Stage) -> (String, usize, usize) {
        let [mut before, mut registers, mut loads, mut sums, mut work, mut warp_end, mut block_end] =
            [const { String::new() }; 7];
        let accesses: Vec<_> = stage.ops.iter().map(|op| (op.active, op.access())).collect();
        let mut loaded_bytes = 0;
        for vector in
            unique(accesses.iter().flat_map(|(_, access)| access.reads.iter().chain(&access.writes).copied()))
        {
            let (name, is_temporary) = (self.element(vector), vector.scope.number != 0);
            emit!(registers, "{} {name}[ROWS];", vector.kind.name());
            let is_written = |earlier: &[(Scalar, &Access)], active| {
                earlier.iter().any(|(theirs, access)| {
                    access.writes == Some(vector) && (is_temporary || *theirs == active)
                })
            };
            let readers = accesses.iter().enumerate().filter(|(index, (active, access))| {
                access.reads.contains(&vector) && !is_written(&accesses[..*index], *active)
            });
            let conditions = unique(readers.map(|(_, (active, _))| self.scalar(*active)));
            if !is_temporary || self.context.addresses[vector.id] != 0 {
                emit!(before, "auto* const {name}_at = {};", self.pointer(vector));
            }
            if !conditions.is_empty() {
                emit!(loads, "if ({}) {name}[u] = {name}_at[row];", conditions.join(" || "));
                loaded_bytes += vector.kind.bytes();
            }
        }
        let (mut reductions, mut skip, mut adds) = (0, String::new(), String::new());
        if let Some(interior) = stage.interior() {
            let boundary = self.parameter("u64", Argument::Boundary);
            let (begin, end) = (self.word(interior.start), self.word(interior.end));
            // The first launch is left out if it has no rows.
            adds = format!(", {boundary} && {begin} < {end}");
            skip = format!(" || (first >= {begin} && first + 32 * ROWS <= {end}) == {boundary}");
        }
        for op in &stage.ops {
            let active = self.scalar(op.active);
            match &op.action {
                Action::Set(target, value) => {
                    emit!(work, "if ({active}) {}[u] = {};", self.element(*target), self.formula(value))
                }
                Action::Product(_, call) => sums += &self.products(call, &stage.ops),
                Action::Reduce(target, how, operands) => {
                    let (kind, name) = (target.kind.name(), format!("sum{reductions}"));
                    let partials = self.parameter(&format!("{kind}*"), Argument::Partials(reductions));
                    emit!(before, "{kind} {name} = {kind}();\n__shared__ {kind} {name}_shares[32];");
                    emit!(work, "if ({active}) {how:?}::add({name}, {});", self.formulas(operands));
                    emit!(warp_end, "leave_warp_share<{how:?}>({name}_shares, {name});");
                    emit!(
                        block_end,
                        "if (threadIdx.x / 32 == {reductions} % (blockDim.x / 32)) leave_block_share<{how:?}>({partials}, {name}_shares{adds});"
                    );
                    reductions += 1;
                }
                Action::Project { .. } | Action::Sweep(..) => unreachable!("it has a stage to itself"),
            }
            if let Some(target) = op
                .access()
                .writes
                .filter(|target| target.scope.number == 0 || self.context.addresses[target.id] != 0)
            {
                emit!(work, "if ({active}) {0}_at[row] = {0}[u];", self.element(target));
            }
        }
        let unroll = if sums.is_empty() && stage.rows() >= UNROLL_FROM {
            (96 / loaded_bytes.max(1)).clamp(1, 4)
        } else {
            1
        };
        let any = unique(stage.ops.iter().map(|op| self.scalar(op.active))).join(" || ");
        let (rows, backwards) = (self.word(stage.rows()), self.parameter("u64", Argument::Backwards));
        let each_row = format!(
            "UNROLL for (int u = 0; u < ROWS; u++) if (const u64 row = first + 32 * u + lane(); row < {rows})"
        );
        let loads = format!("{each_row} {{\n{loads}}}\n");
        let inputs = if loaded_bytes > HELD_BESIDE_PRODUCT { sums + &loads } else { loads + &sums };
        let barrier = if reductions > 0 { "__syncthreads();\n" } else { "" };
        let pass = format!(
            "if (!({any})) return;\nconstexpr int ROWS = {unroll};\n{before}\
             const u32 tiles = ({rows} + blockDim.x * ROWS - 1) / (blockDim.x * ROWS);\n\
             for (u32 tile = blockIdx.x; tile < tiles; tile += gridDim.x) {{\n\
             const u64 first = (u64({backwards} ? tiles - 1 - tile : tile) * blockDim.x + threadIdx.x - lane()) * ROWS;\n\
             if (first >= {rows}{skip}) continue;\n\
             {registers}{inputs}{each_row} {{\n{work}}}\n}}\n{warp_end}{barrier}{block_end}"
        );
        (pass, reductions, unroll)
    }
}
