//! How calls end: a code, and a message for the calling thread.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use reticulite::{Error, Result, queue};

use crate::traps::Held;

/// How a call ended. After any but `RETICULITE_OK`, `reticulite_message` gives the cause.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum reticulite_status {
    /// It succeeded.
    RETICULITE_OK = 0,
    /// The solve ran, but its true residual does not meet the tolerance. The report and x are filled in.
    RETICULITE_NOT_CONVERGED = 1,
    /// An argument is wrong.
    RETICULITE_INVALID = 2,
    /// The device or a CUDA library is not there.
    RETICULITE_UNAVAILABLE = 3,
    /// Memory was refused.
    RETICULITE_OUT_OF_MEMORY = 4,
    /// A CUDA call failed.
    RETICULITE_CUDA_FAILED = 5,
    /// A file cannot be read.
    RETICULITE_BAD_FILE = 6,
    /// A function of the caller's did not return 0.
    RETICULITE_CALLBACK_FAILED = 7,
    /// A fault in the library.
    RETICULITE_INTERNAL = 8,
}
use reticulite_status::*;

thread_local!(static MESSAGE: RefCell<CString> = RefCell::default());

fn status_of(error: &Error) -> reticulite_status {
    match error {
        Error::NotConverged(_) => RETICULITE_NOT_CONVERGED,
        Error::Dense(reticulite::dense::Error::NotConverged) => RETICULITE_NOT_CONVERGED,
        Error::Dense(_) => RETICULITE_INVALID,
        Error::File(_) => RETICULITE_BAD_FILE,
        Error::Queue(queue::Error::Invalid(_)) => RETICULITE_INVALID,
        Error::Queue(queue::Error::Unavailable(_)) => RETICULITE_UNAVAILABLE,
        Error::Queue(queue::Error::OutOfMemory { .. }) => RETICULITE_OUT_OF_MEMORY,
        Error::Queue(queue::Error::Cuda(_)) => RETICULITE_CUDA_FAILED,
        Error::Queue(queue::Error::Callback(_)) => RETICULITE_CALLBACK_FAILED,
        _ => RETICULITE_INTERNAL,
    }
}

/// Runs the body of a call, so that neither an error nor a panic leaves it.
pub(crate) fn guarded(body: impl FnOnce() -> Result<()>) -> reticulite_status {
    let _held = Held::new();
    let (status, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return RETICULITE_OK,
        Ok(Err(error)) => (status_of(&error), error.to_string()),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            (RETICULITE_INTERNAL, format!("internal error: {}", text.unwrap_or("a panic")))
        }
    };
    // A thread that is ending may have no place for it.
    _ = MESSAGE.try_with(|kept| kept.replace(CString::new(message.replace('\0', " ")).unwrap_or_default()));
    status
}

/// The cause of the calling thread's last failure, or "". The text lasts until that thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn reticulite_message() -> *const c_char {
    MESSAGE.try_with(|kept| kept.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The library's version, as "major.minor.patch".
#[unsafe(no_mangle)]
pub extern "C" fn reticulite_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status() {
        assert!(matches!(guarded(|| panic!("row {}", 7)), RETICULITE_INTERNAL));
        assert_eq!(MESSAGE.take().to_str(), Ok("internal error: row 7"));
    }
}
