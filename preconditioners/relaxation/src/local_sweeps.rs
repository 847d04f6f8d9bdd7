//! The local sweeps of block-asynchronous relaxation (Anzt, Tomov, Dongarra and Heuveline, "A block-asynchronous
//! relaxation method for graphics processing units", 2013). Blocks meet only between applications, so runs repeat.

use reticulite_matrix::twin::{PATTERN_SOURCE, entry_threads, fill_rows, words};
use reticulite_matrix::{Csr, Device, Format, Loadable, Operator, Stored};
use reticulite_queue::{Buffer, Element, Machine, Recorder, Result, Twin, Vector};

use crate::{Divisor, Jacobi};

const BLOCK_ROWS: usize = 256;

/// Jacobi sweeps from zero on the matrix's diagonal blocks of 256 rows.
pub struct LocalSweeps<T> {
    blocks: Stored<T>,
    jacobi: Jacobi,
    sweeps: usize,
}

impl<T: Element> LocalSweeps<T> {
    /// For a square matrix on the recorder's device.
    pub fn new(q: &Recorder, a: &Csr<T, Device>, sweeps: usize) -> Result<Self> {
        let jacobi = Jacobi::new(q, T::KIND, a.rows(), Divisor::Diagonal);
        Ok(Self { blocks: Stored::new(q, a, Format::Packed)?, jacobi, sweeps })
    }
}

impl<T: Element> Operator for LocalSweeps<T> {
    fn apply(&self, q: &Recorder, b: Vector) -> Vector {
        let sweep = |x, _| q.value(x + self.jacobi.apply(q, q.value(b - self.blocks.apply(q, x))));
        (1..self.sweeps).fold(self.jacobi.apply(q, b), sweep)
    }
}

impl<T: Element> Loadable<T> for LocalSweeps<T> {
    fn load(&mut self, machine: &mut Machine, a: &Csr<T, Device>) -> Result<Option<Vec<String>>> {
        let queue = &machine.memory().queue().clone();
        queue.expect("the matrix", a.location())?;
        let mut local = Buffer::unspecified(queue, "the diagonal blocks", a.entries())?;
        let source = &[PATTERN_SOURCE, include_str!("local_sweeps.cu")];
        let words = words![a.layout(), a.stored_values(), BLOCK_ROWS, local];
        let rust = || {
            let (rows, values) = (a.layout().host(), a.stored_values().host()?);
            fill_rows(rows.offsets, local.host_mut()?, |row, local| {
                for (local, entry) in local.iter_mut().zip(rows.range(row)) {
                    let is_local = rows.columns[entry] as usize / BLOCK_ROWS == row / BLOCK_ROWS;
                    *local = if is_local { values[entry] } else { T::zero() };
                }
            })
        };
        // SAFETY: there is a value for each entry.
        unsafe {
            queue.twin(
                Twin { source, name: "keep_local", kind: T::KIND, threads: entry_threads(a.layout()) },
                &words,
                rust,
            )?
        };
        self.blocks.load(machine.memory(), &Csr::from_layout(a.layout(), local)?)?;
        self.jacobi.load(machine, a)
    }

    fn entries(&self) -> usize {
        self.blocks.layout().slots()
    }

    fn work(&self) -> usize {
        self.sweeps * self.entries()
    }
}
