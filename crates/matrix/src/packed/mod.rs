//! The packed format: slices of rows, each with the cheapest indices that fit it, and long rows apart.
//!
//! A slice whose rows share their distances from the diagonal lists those once. Others take 16 bits an entry
//! where that reaches, and 32 where it does not. The two devices differ in how they avoid padding.

mod cpu;
mod gpu;

use std::sync::Arc;

use reticulite_queue::{
    Buffer, Bundle, Element, Kind, Location, Operands, Product, Queue, Recorder, Result, RowKernel, Twin,
    Vector, View, ViewMut,
};

use crate::csr::PATTERN_SOURCE;
use crate::layout::CsrParts;
use crate::twin::{Disjoint, words};
use crate::{BlockProduct, Convertible, CsrLayout, Form, Layout, Matrix};

const STRUCT_SOURCE: &str = include_str!("packed.cu");
const TWINS: &[&str] = &[PATTERN_SOURCE, STRUCT_SOURCE, include_str!("pack.cu")];

/// The indices of a [`Packed`](crate::Packed) matrix.
///
/// Padding is multiplied too, so an infinity or NaN in x can reach rows that have no entry in its column.
pub struct PackedLayout {
    name: &'static str,
    /// On a GPU, long rows keep their columns here.
    csr: Arc<CsrLayout>,
    slots: usize,
    slices: Slices,
}

enum Slices {
    Cpu(Vec<cpu::Window>),
    Gpu(gpu::Slices),
}

impl PackedLayout {
    pub(crate) fn new(queue: &Queue, csr: &Arc<CsrLayout>, kind: Kind) -> Result<Self> {
        // A longer row would hold up its whole slice.
        let longest = 16 + 3 * csr.slots() / csr.rows().max(1);
        let (slices, slots) = match queue.location() {
            Location::Host => queue.install(|| cpu::pack(csr.host(), csr.cols, longest, kind.bytes())),
            Location::Cuda(_) => gpu::Slices::pack(queue, csr, longest, kind)?,
        };
        Ok(Self { name: "packed", csr: csr.clone(), slots, slices })
    }

    /// The same layout, under the name of the hybrid format.
    pub(crate) fn hyb(queue: &Queue, csr: &Arc<CsrLayout>, kind: Kind) -> Result<Self> {
        Ok(Self { name: "hyb", ..Self::new(queue, csr, kind)? })
    }

    /// The pieces of long rows that a GPU sums before the product.
    fn segments(&self) -> usize {
        if let Slices::Gpu(slices) = &self.slices { slices.segments() } else { 0 }
    }

    /// Copies values from CSR's order to this layout's, or back.
    ///
    /// # Safety
    /// Both arrays have their order's length, and live with the layout where the queue runs.
    unsafe fn copy<T: Element>(
        &self,
        queue: &Queue,
        from: View<T>,
        to: ViewMut<T>,
        packing: bool,
    ) -> Result<()> {
        let words = words![self.words(), from, to, packing, self.segments()];
        let threads = self.csr.rows().max(32 * self.segments());
        let rust = || {
            let (Slices::Cpu(windows), from, to) =
                (&self.slices, from.host()?, Disjoint::new(to.host_mut()?))
            else {
                return Ok(());
            };
            // SAFETY: entries and slots pair off one to one.
            let copy = |from_at: usize, to_at| unsafe { to.write(to_at, from[from_at]) };
            match packing {
                true => cpu::each_slot(windows, self.csr.host(), copy),
                false => cpu::each_slot(windows, self.csr.host(), |entry, slot| copy(slot, entry)),
            }
            Ok(())
        };
        // SAFETY: the caller's promise.
        unsafe {
            queue.twin(Twin { source: TWINS, name: "copy_values", kind: T::KIND, threads }, &words, rust)
        }
    }
}

impl Layout for PackedLayout {
    fn name(&self) -> &'static str {
        self.name
    }

    fn shape(&self) -> (usize, usize) {
        self.csr.shape()
    }

    fn slots(&self) -> usize {
        self.slots
    }

    fn index_bytes(&self) -> usize {
        match &self.slices {
            Slices::Cpu(windows) => windows.iter().map(cpu::Window::bytes).sum(),
            Slices::Gpu(slices) => slices.bytes(),
        }
    }

    fn product(self: Arc<Self>, q: &Recorder, values: Vector, x: Vector) -> Vector {
        let segments = self.segments();
        let extra = (segments > 0)
            .then(|| q.product(Arc::new(gpu::Segments(self.clone(), segments)), Product::new(values, x)));
        q.product(self, Product { extra, ..Product::new(values, x) })
    }

    unsafe fn fill<T: Element>(
        &self,
        queue: &Queue,
        _: &CsrLayout,
        from: View<T>,
        to: ViewMut<T>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy(queue, from, to, true) }
    }
}

impl Convertible for PackedLayout {
    unsafe fn to_csr<T: Element>(
        self: &Arc<Self>,
        queue: &Queue,
        values: &Arc<Buffer<T>>,
    ) -> Result<CsrParts<T>> {
        let mut unpacked = Buffer::zeros(queue, "the csr format", self.csr.slots())?;
        // SAFETY: the caller's promise, and there is a place for each entry.
        unsafe { self.copy(queue, values.view(), unpacked.view_mut(), false)? };
        Ok((self.csr.clone(), unpacked.into()))
    }

    fn transposed<T: Element, L>(
        a: &Matrix<T, Self, L>,
        queue: &Queue,
        conjugate: bool,
    ) -> Result<Matrix<T, Self, L>> {
        a.transposed_csr(queue, conjugate)?
            .convert(queue, |csr| Ok(Self { name: a.layout.name, ..Self::new(queue, csr, T::KIND)? }))
    }

    unsafe fn multiply_block<T: Element, L>(
        a: &Matrix<T, Self, L>,
        queue: &Queue,
        product: BlockProduct<T>,
    ) -> Result<()> {
        // SAFETY: the copy has the same shape and location.
        unsafe { CsrLayout::multiply_block(a.kept_csr(queue, Form::Plain)?, queue, product) }
    }
}

// SAFETY: the slices were measured and written from a valid CSR pattern, and shared offsets are clamped.
unsafe impl RowKernel for PackedLayout {
    const NAME: &'static str = "Packed";
    const SOURCE: &'static [&'static str] = &[PATTERN_SOURCE, STRUCT_SOURCE];

    fn rows(&self) -> usize {
        self.csr.rows()
    }

    fn lengths(&self) -> [usize; 3] {
        [self.slots, self.csr.cols, 32 * self.segments()]
    }

    fn location(&self) -> Option<Location> {
        self.csr.location()
    }

    fn words(&self) -> Vec<u64> {
        let own = if let Slices::Gpu(slices) = &self.slices { slices.words() } else { Vec::new() };
        [self.csr.words(), own].concat()
    }

    fn bundles(&self) -> bool {
        self.segments() == 0
    }

    #[inline(always)]
    fn bundle_sums<T: Element>(
        &self,
        first: usize,
        values: &[T],
        x: &[Bundle<T>],
        sums: &mut [Bundle<T>; cpu::WINDOW],
    ) {
        let Slices::Cpu(windows) = &self.slices else { return };
        assert!(x.len() >= self.csr.cols);
        // SAFETY: x has the matrix's columns.
        unsafe { windows[first / cpu::WINDOW].bundle_sums(values, x, sums) };
    }

    #[inline(always)]
    fn sums<V: Element, T: Element>(
        &self,
        first: usize,
        Operands { values, x, .. }: Operands<V, T>,
        sums: &mut [T],
    ) {
        let Slices::Cpu(windows) = &self.slices else { return };
        assert!(x.len() >= self.csr.cols);
        for (sums, first) in sums.chunks_mut(cpu::WINDOW).zip((first..).step_by(cpu::WINDOW)) {
            if let Some(next) = windows.get(first / cpu::WINDOW + 1) {
                next.announce(x);
            }
            let mut spare = None;
            let whole = sums.first_chunk_mut().unwrap_or_else(|| spare.insert([T::zero(); cpu::WINDOW]));
            // SAFETY: x has the matrix's columns.
            unsafe { windows[first / cpu::WINDOW].sums(values, x, whole) };
            if let Some(spare) = &spare {
                sums.copy_from_slice(&spare[..sums.len()]);
            }
        }
    }
}
