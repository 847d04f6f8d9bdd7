//! The CPU's loops over one block of rows, written so that the compiler vectorises them.

use crate::record::expr::{Op, Reduction};
use crate::{Complex64, Element, Kind, with_kind};

/// Elements handled at once.
pub(super) const LANES: usize = 16;

/// Runs `work` with the widest vector instructions that this CPU has. It must be `#[inline(always)]`.
#[inline(always)]
pub(crate) fn simd<R>(work: impl FnOnce() -> R) -> R {
    struct Work<F>(F);
    impl<R, F: FnOnce() -> R> pulp::WithSimd for Work<F> {
        type Output = R;

        #[inline(always)]
        fn with_simd<S: pulp::Simd>(self, _: S) -> R {
            self.0()
        }
    }
    pulp::Arch::new().dispatch(Work(work))
}

/// Asks the CPU to fetch as many bytes as `items` has, from `ahead` bytes further on.
#[inline(always)]
pub fn prefetch<T>(items: &[T], ahead: usize) {
    fetch_lines(items.as_ptr() as usize + ahead, size_of_val(items));
}

#[inline(always)]
fn fetch_lines(address: usize, bytes: usize) {
    for line in (0..bytes.div_ceil(64)).map(|line| address + 64 * line) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch is a hint, and never faults.
        unsafe {
            std::arch::x86_64::_mm_prefetch(line as *const i8, std::arch::x86_64::_MM_HINT_T0);
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = line;
    }
}

/// An operand. A scalar is `LANES` copies that every row reads, so one loop serves both.
#[derive(Clone, Copy)]
pub(super) struct Stream {
    pub address: usize,
    /// 1 for a vector, 0 for a scalar.
    pub step: usize,
    /// How many bytes ahead to prefetch.
    pub ahead: usize,
}

impl Stream {
    #[inline(always)]
    unsafe fn load<T: Element, const N: usize>(self, row: usize) -> [T; N] {
        let address = self.address + row * self.step * size_of::<T>();
        if N > 1 && self.ahead > 0 {
            fetch_lines(address + self.ahead, size_of::<[T; N]>());
        }
        // SAFETY: the callers' streams hold this row's elements.
        unsafe { (address as *const [T; N]).read() }
    }
}

/// An element-wise function of up to three streams.
#[derive(Clone, Copy)]
pub(super) enum Function {
    Plain(Op),
    /// a·b + c
    MulAdd,
    /// c − a·b
    MulSub,
    Cast {
        from: Kind,
    },
}

/// # Safety
/// The streams and the target hold `rows` elements of their kinds. They are the same or do not overlap.
pub(super) unsafe fn map(function: Function, kind: Kind, streams: [Stream; 3], target: Stream, rows: usize) {
    macro_rules! over_rows {
        ($from:ty, $count:expr, |$a:pat_param, $b:pat_param, $c:pat_param| $value:expr) => {
            simd(
                #[inline(always)]
                || {
                    // SAFETY: the caller's promise.
                    unsafe {
                        map_rows::<$from, _, $count>(
                            streams,
                            target,
                            rows,
                            #[inline(always)]
                            |$a, $b, $c| $value,
                        )
                    }
                },
            )
        };
    }
    with_kind!(kind, T => match function {
        Function::MulAdd => over_rows!(T, 3, |a, b, c| a * b + c),
        Function::MulSub => over_rows!(T, 3, |a, b, c| c - a * b),
        Function::Plain(Op::Add) => over_rows!(T, 2, |a, b, _| a + b),
        Function::Plain(Op::Sub) => over_rows!(T, 2, |a, b, _| a - b),
        Function::Plain(Op::Mul) => over_rows!(T, 2, |a, b, _| a * b),
        Function::Plain(Op::Div) => over_rows!(T, 2, |a, b, _| a.over(b)),
        Function::Plain(op) => over_rows!(T, 3, |a, b, c| op.apply(a, b, c)),
        Function::Cast { from } => with_kind!(from, F => over_rows!(F, 1, |a, _, _| a.cast::<T>())),
    });
}

#[inline(always)]
unsafe fn map_rows<F: Element, T: Element, const COUNT: usize>(
    streams: [Stream; 3],
    target: Stream,
    rows: usize,
    function: impl Fn(F, F, F) -> T,
) {
    // Whole groups are loaded before they are stored, so a target that is also an operand stays vectorised.
    macro_rules! group {
        ($n:expr, $row:expr) => {{
            // SAFETY: the group's rows are below `rows`.
            unsafe {
                let a = streams[0].load::<F, { $n }>($row);
                let b = if COUNT > 1 { streams[1].load($row) } else { a };
                let c = if COUNT > 2 { streams[2].load($row) } else { a };
                let mut results = [T::zero(); $n];
                for lane in 0..$n {
                    results[lane] = function(a[lane], b[lane], c[lane]);
                }
                let address = target.address + $row * size_of::<T>();
                if target.ahead > 0 {
                    fetch_lines(address + target.ahead, size_of_val(&results));
                }
                (address as *mut [T; $n]).write(results);
            }
        }};
    }
    for group in 0..rows / LANES {
        group!(LANES, group * LANES);
    }
    for row in rows / LANES * LANES..rows {
        group!(1, row);
    }
}

/// # Safety
/// The streams hold `rows` elements of this kind.
pub(super) unsafe fn reduce(how: Reduction, kind: Kind, [a, b]: [Stream; 2], rows: usize) -> Complex64 {
    // SAFETY: the caller's promise.
    with_kind!(kind, T => simd(#[inline(always)] || unsafe {
        match how {
            Reduction::Dot => dots::<T, 1>([a], b, rows)[0],
            Reduction::Largest => largest::<T>(a, rows).into(),
        }
    }))
}

#[inline(always)]
unsafe fn largest<T: Element>(stream: Stream, rows: usize) -> f64 {
    let mut largest = 0.0f64;
    for row in 0..rows {
        // SAFETY: the row is below `rows`.
        let [value] = unsafe { stream.load::<T, 1>(row) };
        let size = value.magnitude();
        largest = if size > largest { size } else { largest };
    }
    largest
}

/// The dot product of each of `lefts` with `right`.
///
/// # Safety
/// The streams hold `rows` elements of `T`.
#[inline(always)]
pub(super) unsafe fn dots<T: Element, const N: usize>(
    lefts: [Stream; N],
    right: Stream,
    rows: usize,
) -> [Complex64; N] {
    // Over the interleaved parts of complex numbers, `straight` sums to the real part, and `crossed` has the
    // imaginary part's two terms in alternate lanes.
    let parts = if T::KIND.is_complex() { 2 } else { 1 };
    let (mut straight, mut crossed) = ([[0.0; LANES]; N], [[0.0; LANES]; N]);
    macro_rules! group {
        ($n:expr, $at:expr) => {{
            // SAFETY: the parts are those of rows below `rows`.
            let b = unsafe { right.load::<T::Real, { $n }>($at) };
            for left in 0..N {
                // SAFETY: as above.
                let a = unsafe { lefts[left].load::<T::Real, { $n }>($at) };
                for lane in 0..$n {
                    straight[left][lane] += a[lane].parts().0 * b[lane].parts().0;
                    if parts == 2 {
                        crossed[left][lane] += a[lane].parts().0 * b[(lane ^ 1) % $n].parts().0;
                    }
                }
            }
        }};
    }
    let whole = rows * parts / LANES * LANES;
    for group in 0..whole / LANES {
        group!(LANES, group * LANES);
    }
    let mut sums = [Complex64::ZERO; N];
    for left in 0..N {
        let ([even, odd], [plus, minus]) = (fold(straight[left]), fold(crossed[left]));
        sums[left] = Complex64::new(even + odd, plus - minus);
        for row in whole / parts..rows {
            // SAFETY: the row is below `rows`.
            let ([a], [b]) = unsafe { (lefts[left].load::<T, 1>(row), right.load::<T, 1>(row)) };
            sums[left] += (a.cast::<T::Wide>().conjugate() * b.cast()).cast::<Complex64>();
        }
    }
    sums
}

/// The sums of the even and of the odd lanes. Out of line, or it would dictate the loop's vector width.
#[inline(never)]
fn fold(mut lanes: [f64; LANES]) -> [f64; 2] {
    for width in [8, 4, 2] {
        for lane in 0..width {
            lanes[lane] += lanes[lane + width];
        }
    }
    [lanes[0], lanes[1]]
}
