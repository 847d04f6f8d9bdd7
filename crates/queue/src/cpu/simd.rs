//! Vector instructions chosen at run time, and prefetching.

/// Evaluates an expression with the widest vector instructions that this CPU has.
/// Only what is inlined into it gains, so the functions that it calls are `#[inline(always)]`.
#[macro_export]
macro_rules! simd {
    ($work:expr) => {
        $crate::dispatch(
            #[inline(always)]
            || $work,
        )
    };
}

#[doc(hidden)]
#[inline(always)]
pub fn dispatch<R>(work: impl FnOnce() -> R) -> R {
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
pub(super) fn fetch_lines(address: usize, bytes: usize) {
    for line in (0..bytes.div_ceil(64)).map(|line| address + 64 * line) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch is a hint, and never faults. It goes to L2, which has room for more misses than L1.
        unsafe {
            std::arch::x86_64::_mm_prefetch(line as *const i8, std::arch::x86_64::_MM_HINT_T1);
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = line;
    }
}
