//! The dense routines, on arrays of any element type.

use reticulite::dense::{self, DenseView, DenseViewMut, EigenOptions, Form};
use reticulite::queue::{ensure, with_kind};
use reticulite::{Buffer, DeviceChoice, Element, Location, Options, Queue, Result};

use crate::{Array, Stream, Type, invalid};

/// A dense matrix by columns, in the caller's array.
#[expect(missing_docs)]
pub struct Dense {
    pub array: Array,
    pub shape: (usize, usize),
    /// The leading dimension.
    pub stride: usize,
}

impl Dense {
    /// The queue that the options name. By default it is where the array is, or a GPU for a large one on the host.
    pub fn queue_for(&self, options: &Options) -> Result<Queue> {
        match options.device {
            DeviceChoice::Auto if self.array.home.location() != Location::Host => Ok(self.array.home.clone()),
            _ => options.dense_queue(self.array.len),
        }
    }

    /// A copy of the array, unless it is where the queue runs.
    fn staged<T: Element>(&self, queue: &Queue) -> Result<Option<Buffer<T>>> {
        let view = self.array.view()?;
        Ok((view.location() != queue.location()).then(|| Buffer::copy_of(queue, view)).transpose()?)
    }

    /// Calls `work` with the matrix where the queue runs. What it writes comes back, if that `is_wanted`.
    fn change<T: Element, R>(
        &mut self,
        queue: &Queue,
        is_wanted: bool,
        work: impl FnOnce(DenseViewMut<T>) -> Result<R>,
    ) -> Result<R> {
        let Some(mut copy) = self.staged(queue)? else {
            return work(DenseViewMut::new(self.array.view_mut()?, self.shape, self.stride)?);
        };
        let result = work(DenseViewMut::new(&mut copy, self.shape, self.stride)?)?;
        if is_wanted {
            self.array.view_mut()?.copy_from(&copy)?;
        }
        Ok(result)
    }

    /// As [`dense::lu`]. The exchanges go to an array of integers, and count from `base`.
    pub fn lu(&mut self, queue: &Queue, stream: Stream, pivots: &mut Array, base: usize) -> Result<()> {
        pivots.expect_len(self.shape.0.min(self.shape.1))?;
        pivots.expect_apart(&self.array)?;
        pivots.is_wide()?;
        let exchanges = stream.run(&[&self.array.home.clone(), queue], || {
            with_kind!(self.array.kind()?, T => self.change::<T, _>(queue, true, |a| Ok(dense::lu(queue, a)?)))
        })?;
        let rows = exchanges.into_iter().map(|row| row + base);
        stream.run(&[&pivots.home.clone()], || match pivots.element {
            Type::I64 => {
                Ok(pivots.view_mut_as(Type::I64)?.copy_from(&Vec::from_iter(rows.map(|row| row as i64)))?)
            }
            _ => Ok(pivots.view_mut_as(Type::I32)?.copy_from(&Vec::from_iter(rows.map(|row| row as i32)))?),
        })
    }

    /// As [`dense::lu_solve`], with what [`lu`](Self::lu) left here and in `pivots`.
    pub fn lu_solve(
        &self,
        queue: &Queue,
        stream: Stream,
        (pivots, base): (&Array, usize),
        form: Form,
        b: &mut Self,
    ) -> Result<()> {
        b.array.expect_apart(&self.array)?;
        stream.run(&[&b.array.home.clone(), &self.array.home, &pivots.home, queue], || {
            let rows: Vec<i64> = match pivots.is_wide()? {
                true => pivots.view_as(Type::I64)?.read()?.into(),
                false => pivots.view_as::<i32>(Type::I32)?.read()?.iter().map(|&row| row.into()).collect(),
            };
            let exchange = |row: i64| usize::try_from(row).ok().and_then(|row| row.checked_sub(base));
            let exchanges: Option<Vec<_>> = rows.into_iter().map(exchange).collect();
            let exchanges = exchanges
                .ok_or_else(|| invalid(format!("a pivot is below {base}, which they count from")))?;
            with_kind!(self.array.kind()?, T => {
                let copy = self.staged::<T>(queue)?;
                let values = copy.as_ref().map_or(self.array.view()?, Buffer::view);
                let factors = DenseView::new(values, self.shape, self.stride)?;
                b.change(queue, true, |b| Ok(dense::lu_solve(queue, factors, &exchanges, form, b)?))
            })
        })
    }

    /// As [`dense::eigen`]. The values go to the start of an array of doubles, and their number is returned.
    pub fn eigen(
        &mut self,
        queue: &Queue,
        stream: Stream,
        b: Option<&mut Self>,
        options: &EigenOptions,
        values: &mut Array,
    ) -> Result<usize> {
        let most = options.selection.bounds(self.shape.0)?.len();
        ensure!(values.len >= most, "values has {} elements, but up to {most} are needed", values.len);
        values.view::<f64>()?;
        values.expect_apart(&self.array)?;
        b.iter().try_for_each(|b| b.array.expect_apart(&self.array).and(b.array.expect_apart(values)))?;
        let homes = [&self.array, b.as_ref().map_or(&self.array, |b| &b.array), values]
            .map(|array| array.home.clone());
        stream.run(&[&homes[0], &homes[1], &homes[2], queue], || {
            let found = with_kind!(self.array.kind()?, T => self.change::<T, _>(queue, options.vectors, |a| match b {
                Some(b) => b.change(queue, true, |b| Ok(dense::eigen(queue, a, Some(b), options)?)),
                None => Ok(dense::eigen(queue, a, None, options)?),
            }))?;
            values.view_mut::<f64>()?.slice(0..found.values.len())?.copy_from(&found.values)?;
            Ok(found.values.len())
        })
    }
}
