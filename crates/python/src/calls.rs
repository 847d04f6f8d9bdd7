//! What every call shares: its arrays, the release of the GIL, signals and exceptions.

use std::cell::{Cell, OnceCell};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use reticulite::{Error, Result, queue};
use reticulite_dynamic::{Array, Stream};

/// Taking the GIL can cost milliseconds while other threads run, so signals are looked for no more often.
pub const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// With fewer entries, no set-up lasts long enough for anyone to interrupt it.
const WORTH_A_THREAD: usize = 100_000;

static IS_FORKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// What a callback raised during the call under way.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
    static POOL_AFTER_FORK: OnceCell<Option<ThreadPool>> = const { OnceCell::new() };
}

/// An array's address, length and type.
#[derive(Clone, Copy, FromPyObject, IntoPyObject)]
pub struct Lent(usize, i64, i32);

impl Lent {
    pub fn named(self, name: &'static str) -> Result<Array> {
        // SAFETY: the package's promise, which the crate's comment states.
        unsafe { Array::new(name, self.0, self.1, self.2) }
    }

    pub fn of(array: &Array) -> Self {
        Self(array.address, array.len as i64, array.element.code())
    }
}

pub fn stream_of(handle: Option<usize>) -> Stream {
    // SAFETY: the package's promise.
    unsafe { Stream::new(handle) }
}

/// A forked process has rayon's pool without its threads, and would wait for them for ever.
#[pyfunction]
pub fn note_fork() {
    IS_FORKED.store(true, Relaxed);
}

/// Runs Python from inside [`run`], which then raises what this raises.
pub fn call_back<R>(work: impl FnOnce(Python) -> PyResult<R>) -> queue::Result<R> {
    let outcome =
        Python::try_attach(work).ok_or_else(|| queue::Error::Callback("Python is shutting down".into()));
    outcome?.map_err(|raised| {
        RAISED.set(Some(raised));
        queue::Error::Callback("a callback raised an exception".into())
    })
}

pyo3::import_exception!(numpy.linalg, LinAlgError);

fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Queue(queue::Error::Invalid(_)) => PyValueError::new_err(message),
        Error::Queue(queue::Error::OutOfMemory { .. }) => PyMemoryError::new_err(message),
        Error::Dense(_) => LinAlgError::new_err(message),
        Error::File(_) => PyOSError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

fn run_here<R>(work: impl FnOnce() -> Result<R>) -> PyResult<R> {
    if IS_FORKED.load(Relaxed) {
        // Parallel work goes to the pool that the calling thread belongs to.
        POOL_AFTER_FORK
            .with(|pool| _ = pool.get_or_init(|| ThreadPoolBuilder::new().use_current_thread().build().ok()));
    }
    let outcome = work();
    RAISED.take().map_or_else(|| outcome.map_err(exception), Err)
}

/// Runs `work` without the GIL.
pub fn run<R: Send>(py: Python, work: impl FnOnce() -> Result<R> + Send) -> PyResult<R> {
    py.detach(|| run_here(work))
}

/// As [`run`], for a set-up that borrows nothing and calls nothing back. A set-up cannot be stopped, so a long one
/// gets a thread, and after Ctrl-C it is left to finish there.
pub fn run_interruptibly<R: Send + 'static>(
    py: Python,
    entries: usize,
    work: impl FnOnce() -> Result<R> + Send + 'static,
) -> PyResult<R> {
    if entries < WORTH_A_THREAD {
        return run(py, work);
    }
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(run_here(work)).is_ok())?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(SIGNAL_INTERVAL) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => {
                    Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()))?
                }
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(PyRuntimeError::new_err("internal error in set-up"));
                }
            }
        }
    })
}
