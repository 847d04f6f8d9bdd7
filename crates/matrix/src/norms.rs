//! Norms of a matrix and of its rows, recorded as products, so that every format and device has them.

use reticulite_queue::{Buffer, Element, Kind, Queue, Recorder, Result, Vector, dot, largest, select};

use crate::{Convertible, Layout, Matrix};

/// A matrix norm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    /// The largest sum of absolute values in a column.
    One,
    /// The largest sum of absolute values in a row.
    Infinity,
    /// The square root of the sum of squares.
    Frobenius,
    /// The largest absolute value.
    Max,
}

impl<T: Element, F: Convertible, L> Matrix<T, F, L> {
    /// A norm, in double precision. It is infinite if a value is not finite.
    pub fn norm(&self, queue: &Queue, norm: Norm) -> Result<f64> {
        if norm == Norm::One {
            return self.to_csr(queue)?.transpose(queue)?.norm(queue, Norm::Infinity);
        }
        let q = Recorder::new(queue);
        let (values, result) = (q.constant(&self.values), q.variable(Kind::F64));
        let program = q.program(|| match norm {
            Norm::Max => q.assign(result, largest(values)),
            Norm::Frobenius => {
                // Squares of the values over the largest neither overflow nor vanish.
                let size = q.scalar(largest(values));
                let scaled = q.value(values.cast(T::KIND.wide()).abs() / size);
                q.assign(result, select(size.is_finite().and(size), size * dot(scaled, scaled).sqrt(), size));
            }
            _ => q.assign(result, largest(row_sums(&q, self, q.value(values.cast(T::KIND.wide()).abs())))),
        });
        let mut machine = q.finish()?;
        machine.run(program)?;
        Ok(machine.memory().get(result)?.re)
    }

    /// The Euclidean norm of each row. Its square must be within the range of `f64`.
    pub fn row_norms(&self, queue: &Queue) -> Result<Buffer<f64>> {
        let (q, mut norms) = (Recorder::new(queue), Buffer::zeros(queue, "the rows' norms", self.rows())?);
        let (values, result) = (q.constant(&self.values), q.output(Kind::F64, self.rows()));
        let size = values.cast(T::KIND.wide()).abs();
        let program = q.program(|| q.set(result, row_sums(&q, self, q.value(size.clone() * size)).sqrt()));
        q.finish()?.run_with(program, &[], &mut [(result, norms.view_mut())])?;
        Ok(norms)
    }
}

fn row_sums<T: Element, F: Layout, L>(q: &Recorder, a: &Matrix<T, F, L>, values: Vector) -> Vector {
    let ones = q.vector(Kind::F64, a.cols());
    q.set(ones, 1.0);
    a.layout.clone().product(q, values, ones)
}
