//! The `Copy` names that a recorder gives to its scalars, vectors and programs.

use crate::Kind;

/// Which recorder made a handle, and which of its nested scopes may use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scope {
    pub recorder: u32,
    /// 0 for state, which every program of the recorder may use.
    pub number: u32,
}

/// A number that stays on the device. It is `f64`, or a pair of them, whatever the vectors are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub(crate) scope: Scope,
    /// Variables and temporaries are counted apart.
    pub(crate) index: usize,
    pub(crate) kind: Kind,
}

impl Scalar {
    pub(crate) fn is_variable(self) -> bool {
        self.scope.number == 0
    }
}

/// A vector on the device, or one column of a [`Block`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Vector {
    pub(crate) scope: Scope,
    pub(crate) id: usize,
    pub(crate) kind: Kind,
    /// Those that this rank holds.
    pub(crate) rows: usize,
    /// The length that it claims if it is spread over ranks, and otherwise 0. In a statement it is always 0.
    pub(crate) whole: usize,
    pub(crate) column: Option<Column>,
}

/// A column chosen at run time. An index outside the block means the nearest column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Column {
    pub index: Scalar,
    pub count: usize,
    pub stride: usize,
}

impl Vector {
    /// The element type.
    pub fn kind(self) -> Kind {
        self.kind
    }

    /// The number of elements. For a vector that is spread over ranks, it is the length that declares another like
    /// it: that of the whole, or 16384 if that is more.
    pub fn rows(self) -> usize {
        self.rows.max(self.whole)
    }

    /// The same elements as this rank's part of a vector that is spread like `model`.
    pub fn spread_like(self, model: Self) -> Self {
        Self { whole: model.whole, ..self }
    }

    /// The number of elements that this rank holds.
    pub fn own_rows(self) -> usize {
        self.rows
    }
}

/// Vectors of one length side by side, such as a Krylov basis.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub(crate) all: Vector,
    pub(crate) rows: usize,
    pub(crate) whole: usize,
    pub(crate) cols: usize,
    pub(crate) stride: usize,
}

impl Block {
    /// The column whose index, from 0, is the value that `index` has wherever the column is used.
    pub fn column(self, index: Scalar) -> Vector {
        Vector {
            rows: self.rows,
            whole: self.whole,
            column: Some(Column { index, count: self.cols, stride: self.stride }),
            ..self.all
        }
    }

    /// All columns as one vector, [`stride`](Self::stride) elements apart.
    pub fn all(self) -> Vector {
        self.all
    }

    /// The distance from one column to the next.
    pub fn stride(self) -> usize {
        self.stride
    }
}

/// A recorded program, which its [`Machine`](crate::Machine) can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Program {
    pub(crate) recorder: u32,
    pub(crate) index: usize,
}
