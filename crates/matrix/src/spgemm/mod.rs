//! Products of two CSR matrices, row by row (Gustavson, 1978).

mod cpu;
mod gpu;

use std::sync::Arc;

use reticulite_queue::{Buffer, Element, Kind, Location, Queue, Result, RowKernel, Twin, View, ensure};

use crate::csr::PATTERN_SOURCE;
use crate::twin::words;
use crate::{Csr, CsrLayout, Layout, Matrix};

const WHAT: &str = "a sparse product";

fn twin(name: &'static str, kind: Kind, threads: usize) -> Twin {
    Twin { source: &[PATTERN_SOURCE, include_str!("spgemm.cu")], name, kind, threads }
}

/// The symbolic phase of a product AB: its pattern, which serves any values of A and B.
///
/// Entries that cancel stay as stored zeros. The same values give the same bits in every run.
pub struct ProductPlan {
    a: Arc<CsrLayout>,
    b: Arc<CsrLayout>,
    c: Arc<CsrLayout>,
    steps: Steps,
}

enum Steps {
    Cpu,
    Gpu(gpu::Bins),
    /// A's rows are cut into pieces, which are multiplied and then summed by a matrix of ones.
    Pieces {
        multiply: Box<ProductPlan>,
        sum: Box<ProductPlan>,
    },
}

impl<T: Element, L> Csr<T, L> {
    /// The product of this matrix and `b`. To repeat it with new values, keep a [`ProductPlan`].
    pub fn times(&self, queue: &Queue, b: &Csr<T, L>) -> Result<Self> {
        ProductPlan::new(queue, self, b)?.multiply(queue, self, b)
    }
}

impl ProductPlan {
    /// Finds the pattern of AB.
    pub fn new<T: Element, L>(queue: &Queue, a: &Csr<T, L>, b: &Csr<T, L>) -> Result<Self> {
        a.expect_on(queue)?;
        b.expect_on(queue)?;
        ensure!(
            a.cols() == b.rows(),
            "a matrix with {} columns cannot multiply one with {} rows",
            a.cols(),
            b.rows()
        );
        Self::of_patterns(queue, &a.layout, &b.layout, T::KIND)
    }

    fn of_patterns(queue: &Queue, a: &Arc<CsrLayout>, b: &Arc<CsrLayout>, kind: Kind) -> Result<Self> {
        let plan = |c, steps| Ok(Self { a: a.clone(), b: b.clone(), c, steps });
        if queue.location() == Location::Host {
            return plan(queue.install(|| cpu::pattern(queue, a, b))?.into(), Steps::Cpu);
        }
        let Some((c, bins)) = gpu::pattern(queue, a, b, kind)? else {
            let (pieces, ones) = gpu::cut(queue, a, kind)?;
            let multiply = Box::new(Self::of_patterns(queue, &pieces.into(), b, kind)?);
            let sum = Box::new(Self::of_patterns(queue, &ones.into(), &multiply.c, kind)?);
            return plan(sum.c.clone(), Steps::Pieces { multiply, sum });
        };
        plan(c.into(), Steps::Gpu(bins))
    }

    /// The product's entries.
    pub fn entries(&self) -> usize {
        self.c.slots()
    }

    /// The numeric phase. The factors share their patterns with those planned for: they are the same matrices,
    /// or came from them by [`Csr::replace_values`] or by an earlier plan.
    pub fn multiply<T: Element, L>(&self, queue: &Queue, a: &Csr<T, L>, b: &Csr<T, L>) -> Result<Csr<T, L>> {
        a.expect_on(queue)?;
        ensure!(
            Arc::ptr_eq(&self.a, &a.layout) && Arc::ptr_eq(&self.b, &b.layout),
            "the plan was made for other patterns: give the same matrices new values with replace_values"
        );
        Ok(Matrix::from_parts(
            self.c.clone(),
            self.values(queue, Some(a.values.view()), b.values.view())?.into(),
            None,
        ))
    }

    /// Without values, A holds ones.
    fn values<T: Element>(&self, queue: &Queue, a: Option<View<T>>, b: View<T>) -> Result<Buffer<T>> {
        if let Steps::Pieces { multiply, sum } = &self.steps {
            return sum.values(queue, None, multiply.values(queue, a, b)?.view());
        }
        let mut c = Buffer::zeros(queue, WHAT, self.entries())?;
        let factors = words![self.a, self.b, self.c, a, b, c];
        if let Steps::Gpu(bins) = &self.steps {
            // SAFETY: the bins are those of C's rows, and each array has its pattern's length.
            unsafe {
                bins.launch(queue, ["accumulate", "accumulate_in_place"], T::KIND, &factors, self.c.rows())?
            };
        } else if let Some(a) = a {
            let rust = || cpu::values(self, a.host()?, b.host()?, c.host_mut()?);
            // SAFETY: no kernel runs on the CPU.
            unsafe { queue.twin(twin("accumulate", T::KIND, 0), &factors, rust)? };
        }
        Ok(c)
    }
}
