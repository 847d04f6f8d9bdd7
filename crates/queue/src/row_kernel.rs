//! The extension point for matrix formats: a sum for each row, fused with whatever follows it.

use std::ops::Range;
use std::sync::Arc;

use crate::record::statement::{Action, Call};
use crate::{Complex32, Complex64, Element, Kind, Location, Recorder, Scalar, Vector, simd};

/// What a row kernel reads. CUDA source gets the same four, as pointers and a count.
pub struct Operands<'a, V, T> {
    /// The matrix's values, in the sums' precision or in single precision.
    pub values: &'a [V],
    /// The vector to multiply.
    pub x: &'a [T],
    /// A second vector, such as the results of an earlier kernel. Without one, it is `x` again.
    pub extra: &'a [T],
    /// A number chosen at run time, or `usize::MAX`.
    pub count: usize,
}

/// A way to compute a sum for each row, written in Rust and in CUDA C.
///
/// The source defines a struct named [`NAME`](Self::NAME), of eight-byte fields, with the method
/// `template <class V, class T> __device__ T sum(u32 row, Operands<V, T> in) const`. Whole warps call it
/// together for 32 consecutive rows, the first of which exists and is a multiple of 32.
///
/// # Safety
/// The CUDA source must read only memory that `self` keeps alive, and operands within
/// [`lengths`](Self::lengths). It must write none.
pub unsafe trait RowKernel: Send + Sync + 'static {
    /// The CUDA struct's name.
    const NAME: &'static str;
    /// The pieces of source that define it. Pieces that several kernels share are included once.
    const SOURCE: &'static [&'static str];

    /// The number of sums.
    fn rows(&self) -> usize;
    /// The least lengths of the values, x and the extra vector.
    fn lengths(&self) -> [usize; 3];
    /// Where the kernel's own arrays are, if it has any.
    fn location(&self) -> Option<Location>;
    /// The CUDA struct's fields.
    fn words(&self) -> Vec<u64>;
    /// Computes the sums of the rows from `first`, a multiple of 256, on the CPU.
    /// Mark it `#[inline(always)]`, so that it is compiled for each set of vector instructions.
    fn sums<V: Element, T: Element>(&self, first: usize, operands: Operands<V, T>, sums: &mut [T]);
}

/// The handles that become a kernel's [`Operands`].
#[derive(Clone, Copy)]
pub struct Product {
    /// The matrix's values.
    pub values: Vector,
    /// The vector to multiply. It is widened if the values are wider.
    pub x: Vector,
    /// A second vector, of the result's type.
    pub extra: Option<Vector>,
    /// A number chosen at run time.
    pub count: Option<Scalar>,
}

impl Product {
    /// The plain product of these values and x.
    pub fn new(values: Vector, x: Vector) -> Self {
        Self { values, x, extra: None, count: None }
    }
}

impl Recorder {
    /// A temporary vector with the kernel's sums.
    pub fn product<K: RowKernel>(
        &self,
        kernel: Arc<K>,
        Product { values, x, extra, count }: Product,
    ) -> Vector {
        let kind = Kind::of(values.kind.is_complex(), values.kind.is_double() || x.kind.is_double());
        self.require(kind.is_complex() || !x.kind.is_complex(), || {
            "a real matrix meets a complex vector".into()
        });
        let x = if x.kind == kind { x } else { self.value(x.cast(kind)) };
        let inputs = [values, x, extra.unwrap_or(x)].map(|vector| self.pinned(vector));
        for (input, length) in inputs.iter().zip(kernel.lengths()) {
            self.require(input.rows >= length, || {
                format!("a product needs {length} elements, not {}", input.rows)
            });
        }
        self.require(inputs[2].kind == kind, || "a product's vectors differ in type".into());
        self.check(kernel.location().map_or(Ok(()), |location| self.queue().expect("the matrix", location)));
        let (target, count) =
            (self.temporary(kind, kernel.rows()), count.map(|count| self.scalar(count.real())));
        self.push_rows(target.rows, Action::Product(target, Arc::new(Call { kernel, inputs, count })));
        target
    }
}

/// A [`RowKernel`] with its types erased.
pub(crate) trait AnyKernel: Send + Sync {
    fn name(&self) -> &'static str;
    fn source(&self) -> &'static [&'static str];
    fn fields(&self) -> Vec<u64>;
    /// # Safety
    /// `inputs` are the addresses of the call's inputs, which nothing writes meanwhile, and `sums` that of
    /// `rows.len()` elements that nothing else touches.
    unsafe fn run(&self, call: &Call, inputs: [usize; 3], count: usize, rows: Range<usize>, sums: usize);
}

impl<K: RowKernel> AnyKernel for K {
    fn name(&self) -> &'static str {
        K::NAME
    }

    fn source(&self) -> &'static [&'static str] {
        K::SOURCE
    }

    fn fields(&self) -> Vec<u64> {
        self.words()
    }

    unsafe fn run(&self, call: &Call, inputs: [usize; 3], count: usize, rows: Range<usize>, sums: usize) {
        macro_rules! typed {
            ($V:ty, $T:ty) => {{
                use std::slice::{from_raw_parts, from_raw_parts_mut};
                // SAFETY: the recorder checked the kinds, and the caller vouches for the addresses.
                let (values, x, extra, sums) = unsafe {
                    (
                        from_raw_parts(inputs[0] as *const $V, call.inputs[0].rows),
                        from_raw_parts(inputs[1] as *const $T, call.inputs[1].rows),
                        from_raw_parts(inputs[2] as *const $T, call.inputs[2].rows),
                        from_raw_parts_mut(sums as *mut $T, rows.len()),
                    )
                };
                simd!(self.sums(rows.start, Operands { values, x, extra, count }, sums))
            }};
        }
        match (call.inputs[0].kind, call.inputs[1].kind.is_double()) {
            (Kind::F32, false) => typed!(f32, f32),
            (Kind::F32, true) => typed!(f32, f64),
            (Kind::F64, _) => typed!(f64, f64),
            (Kind::C32, false) => typed!(Complex32, Complex32),
            (Kind::C32, true) => typed!(Complex32, Complex64),
            (Kind::C64, _) => typed!(Complex64, Complex64),
        }
    }
}
