//! Irregular vectors, made where they are needed.

use std::sync::Arc;

use crate::{Element, Expr, Kind, Location, Operands, Product, Recorder, RowKernel, Vector};

const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

struct Noise(usize);

impl Recorder {
    /// A temporary vector of real numbers in (−1, 1) that depend on the row, the rank and a whole number alone.
    pub fn noise(&self, kind: Kind, rows: usize, seed: impl Into<Expr>) -> Vector {
        let ((whole, rows), ranks) = (self.share_of(rows), self.ranks.borrow().clone());
        let seed = if whole > 0 {
            seed.into() * ranks.count() as f64 + self.scalar(ranks.rank() as f64)
        } else {
            seed.into()
        };
        let (unread, count) = (self.vector(kind, 0), Some(self.scalar(seed)));
        Vector {
            whole,
            ..self.product(Arc::new(Noise(rows)), Product { count, ..Product::new(unread, unread) })
        }
    }
}

// SAFETY: it reads nothing.
unsafe impl RowKernel for Noise {
    const NAME: &'static str = "Noise";
    const SOURCE: &'static [&'static str] = &[include_str!("noise.cu")];

    fn rows(&self) -> usize {
        self.0
    }

    fn lengths(&self) -> [usize; 3] {
        [0; 3]
    }

    fn location(&self) -> Option<Location> {
        None
    }

    fn words(&self) -> Vec<u64> {
        vec![MULTIPLIER, self.0 as u64]
    }

    fn sums<V: Element, T: Element>(&self, first: usize, operands: Operands<V, T>, sums: &mut [T]) {
        for (sum, row) in sums.iter_mut().zip(first as u64 + 1 + operands.count as u64 * self.0 as u64..) {
            let mixed = row.wrapping_mul(MULTIPLIER);
            *sum = T::from_parts(
                (mixed ^ mixed >> 32).wrapping_mul(MULTIPLIER) as i64 as f64 / 2f64.powi(63),
                0.0,
            );
        }
    }
}
