//! The extension point for matrix formats: a sum for each row, fused with whatever follows it.

use std::ops::Range;
use std::sync::Arc;

use crate::record::statement::{Action, Call};
use crate::{
    Complex32, Complex64, Element, Kind, Location, MAX_SYSTEMS, Recorder, Scalar, Vector, simd, with_kind,
};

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

/// A row's elements in all systems.
pub type Bundle<T> = [T; MAX_SYSTEMS];

/// With fewer values, a matrix stays in the cache from one system to the next.
const BUNDLED_VALUES: usize = 100_000;
/// A CPU works on whole bundles, which fewer systems do not repay.
pub(crate) const BUNDLED_ON_CPU: usize = 6;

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

    /// Whether it can serve several systems, or vectors, in one walk, by [`bundle_sums`](Self::bundle_sums) and in CUDA by
    /// `template <class T, class V, class X> __device__ T bundle_sum(u32 row, const V* values, X x) const`.
    /// There `T` holds all systems' elements, `x[column]` gives one, and `add_product` multiplies it.
    fn bundles(&self) -> bool {
        false
    }

    /// As [`sums`](Self::sums), for all systems and the 256 rows from `first`.
    fn bundle_sums<T: Element>(
        &self,
        _first: usize,
        _values: &[T],
        _x: &[Bundle<T>],
        _sums: &mut [Bundle<T>; 256],
    ) {
        unreachable!("it is called only if the kernel bundles");
    }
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
        let least = if self.queue().location() == Location::Host { BUNDLED_ON_CPU } else { 2 };
        let is_bundled = kernel.bundles()
            && (values.kind, values.column, x.column, extra, count) == (kind, None, None, None, None)
            && values.rows >= BUNDLED_VALUES
            && self
                .systems
                .get()
                .is_some_and(|systems| systems.count >= least && values.id < systems.shared_vectors);
        self.push_rows(
            target.rows,
            Action::Product(target, Arc::new(Call { kernel, inputs, count, is_bundled })),
        );
        target
    }
}

/// A [`RowKernel`] with its types erased.
pub(crate) trait AnyKernel: Send + Sync {
    fn name(&self) -> &'static str;
    fn source(&self) -> &'static [&'static str];
    fn fields(&self) -> Vec<u64>;
    fn can_bundle(&self) -> bool;
    /// # Safety
    /// `inputs` are the addresses of the call's inputs, which nothing writes meanwhile, and `sums` that of
    /// `rows.len()` elements that nothing else touches.
    unsafe fn run(&self, call: &Call, inputs: [usize; 3], count: usize, rows: Range<usize>, sums: usize);
    /// # Safety
    /// The addresses are those of the call's values, of a bundle for each element of its x, and of 256 more that
    /// nothing else touches.
    unsafe fn run_bundle(&self, call: &Call, first: usize, addresses: [usize; 3]);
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

    fn can_bundle(&self) -> bool {
        self.bundles()
    }

    unsafe fn run_bundle(&self, call: &Call, first: usize, [values, x, sums]: [usize; 3]) {
        use std::slice::from_raw_parts;
        with_kind!(call.inputs[0].kind, T => {
            // SAFETY: the caller's promise. A bundled call's values and x have one type.
            let (values, x, sums) = unsafe {
                (from_raw_parts(values as *const T, call.inputs[0].rows), from_raw_parts(x as _, call.inputs[1].rows), &mut *(sums as *mut _))
            };
            simd!(self.bundle_sums(first, values, x, sums))
        });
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
