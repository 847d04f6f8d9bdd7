//! Formulas over scalars and vectors.

use std::sync::Arc;

use super::handle::{Scalar, Vector};
use crate::{Element, Kind};

/// A formula. It computes nothing until a [`Recorder`](crate::Recorder) takes it, and then it reads the
/// values that its handles have at that point.
///
/// Scalars take the precision of the vectors that they meet. A condition is 1 or 0.
#[derive(Clone, Debug)]
pub struct Expr {
    pub(crate) term: Term,
    pub(crate) kind: Kind,
    /// None for a scalar.
    pub(crate) rows: Option<usize>,
    /// As a vector's.
    pub(crate) whole: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Term {
    Constant(f64),
    Scalar(Scalar),
    Vector(Vector),
    /// The operands have the result's kind, except in a cast.
    Apply(Op, Arc<[Expr]>),
    Reduce(Reduction, Arc<[Expr]>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Op {
    Cast,
    Neg,
    Conj,
    Abs,
    Sqrt,
    Finite,
    Add,
    Sub,
    Mul,
    Div,
    Less,
    Equal,
    Select,
}

impl Op {
    /// What the operation means, for one element. Operands that it lacks are ignored.
    #[inline(always)]
    pub fn apply<T: Element>(self, a: T, b: T, c: T) -> T {
        let real = |value: f64| T::from_parts(value, 0.0);
        let truth = |holds: bool| if holds { T::one() } else { T::zero() };
        match self {
            Self::Cast => a,
            Self::Neg => -a,
            Self::Conj => a.conjugate(),
            Self::Abs => real(a.modulus()),
            Self::Sqrt => real(a.parts().0.sqrt()),
            Self::Finite => truth(a.finite()),
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a.over(b),
            Self::Less => truth(a.parts().0 < b.parts().0),
            Self::Equal => truth(a == b),
            Self::Select if a.is_zero() => c,
            Self::Select => b,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reduction {
    Dot,
    Largest,
}

/// Σ conj(aᵢ)·bᵢ, summed in double precision in a fixed order.
pub fn dot(a: impl Into<Expr>, b: impl Into<Expr>) -> Expr {
    let (kind, _, operands) = unify([a.into(), b.into()]);
    Expr { term: Term::Reduce(Reduction::Dot, operands), kind: kind.wide(), rows: None, whole: 0 }
}

/// The Euclidean norm. It is not scaled, so its square must be in range.
pub fn norm(a: Vector) -> Expr {
    dot(a, a).real().sqrt()
}

/// The largest absolute value, and infinity if any element is not finite.
pub fn largest(a: impl Into<Expr>) -> Expr {
    Expr {
        term: Term::Reduce(Reduction::Largest, Arc::new([a.into()])),
        kind: Kind::F64,
        rows: None,
        whole: 0,
    }
}

/// `then` where the condition holds, and `otherwise` elsewhere.
pub fn select(condition: impl Into<Expr>, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Expr {
    apply(Op::Select, [condition.into(), then.into(), otherwise.into()])
}

fn unify<const N: usize>(operands: [Expr; N]) -> (Kind, Option<usize>, Arc<[Expr]>) {
    let rows = operands.iter().find_map(|operand| operand.rows);
    let double = operands.iter().any(|operand| operand.rows.is_some() && operand.kind.is_double());
    let kind = Kind::of(operands.iter().any(|operand| operand.kind.is_complex()), double || rows.is_none());
    (kind, rows, Arc::new(operands.map(|operand| operand.convert(kind))))
}

fn apply<const N: usize>(op: Op, operands: [Expr; N]) -> Expr {
    let (kind, rows, operands) = unify(operands);
    let whole = operands.iter().map(|operand| operand.whole).max().unwrap_or(0);
    Expr { term: Term::Apply(op, operands), kind, rows, whole }
}

impl Expr {
    pub(crate) fn convert(self, kind: Kind) -> Self {
        match self.term {
            _ if self.kind == kind => self,
            Term::Constant(_) => Self { kind, ..self },
            _ => Self {
                kind,
                rows: self.rows,
                whole: self.whole,
                term: Term::Apply(Op::Cast, Arc::new([self])),
            },
        }
    }

    /// Calls `visit` for each handle and constant.
    pub(crate) fn leaves(&self, visit: &mut impl FnMut(&Term)) {
        match &self.term {
            Term::Apply(_, operands) | Term::Reduce(_, operands) => {
                operands.iter().for_each(|e| e.leaves(visit))
            }
            leaf => visit(leaf),
        }
    }
}

impl From<f64> for Expr {
    fn from(value: f64) -> Self {
        Self { term: Term::Constant(value), kind: Kind::F64, rows: None, whole: 0 }
    }
}

impl From<Scalar> for Expr {
    fn from(scalar: Scalar) -> Self {
        Self { term: Term::Scalar(scalar), kind: scalar.kind, rows: None, whole: 0 }
    }
}

impl From<Vector> for Expr {
    fn from(vector: Vector) -> Self {
        Self { term: Term::Vector(vector), kind: vector.kind, rows: Some(vector.rows), whole: vector.whole }
    }
}

macro_rules! operator {
    ($type:ty: $($trait:ident $method:ident),+) => {$(
        impl<R: Into<Expr>> std::ops::$trait<R> for $type {
            type Output = Expr;
            fn $method(self, other: R) -> Expr {
                apply(Op::$trait, [self.into(), other.into()])
            }
        }

        impl std::ops::$trait<$type> for f64 {
            type Output = Expr;
            fn $method(self, other: $type) -> Expr {
                apply(Op::$trait, [self.into(), other.into()])
            }
        }
    )+};
}

macro_rules! formulas {
    ($($type:ty),+) => {$(
        operator!($type: Add add, Sub sub, Mul mul, Div div);

        impl std::ops::Neg for $type {
            type Output = Expr;
            fn neg(self) -> Expr {
                apply(Op::Neg, [self.into()])
            }
        }

        impl $type {
            /// Converts to another element type. A real type keeps the real part; scalars stay double.
            pub fn cast(self, kind: Kind) -> Expr {
                let value: Expr = self.into();
                let kind = if value.rows.is_some() { kind } else { kind.wide() };
                value.convert(kind)
            }

            /// The real part.
            pub fn real(self) -> Expr {
                let value: Expr = self.into();
                let kind = value.kind.real();
                value.convert(kind)
            }

            /// The complex conjugate.
            pub fn conj(self) -> Expr {
                let value: Expr = self.into();
                if value.kind.is_complex() { apply(Op::Conj, [value]) } else { value }
            }

            /// The absolute value.
            pub fn abs(self) -> Expr {
                apply(Op::Abs, [self.into()]).real()
            }

            /// The square root of the real part.
            pub fn sqrt(self) -> Expr {
                apply(Op::Sqrt, [self.real()])
            }

            /// Whether the value is neither infinite nor NaN.
            pub fn is_finite(self) -> Expr {
                apply(Op::Finite, [self.into()]).real()
            }

            /// Whether the real part is less than the other's. False for NaN.
            pub fn below(self, other: impl Into<Expr>) -> Expr {
                apply(Op::Less, [self.real(), other.into().real()])
            }

            /// Whether the real part is greater than the other's. False for NaN.
            pub fn above(self, other: impl Into<Expr>) -> Expr {
                other.into().below(self)
            }

            /// Whether the two are equal.
            pub fn equals(self, other: impl Into<Expr>) -> Expr {
                apply(Op::Equal, [self.into(), other.into()]).real()
            }

            /// Whether both conditions hold.
            pub fn and(self, other: impl Into<Expr>) -> Expr {
                select(self, other, 0.0)
            }
        }
    )+};
}
formulas!(Expr, Scalar, Vector);
