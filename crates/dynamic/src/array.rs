//! The caller's arrays and streams.

use std::fmt;

use bytemuck::Pod;
use reticulite::matrix::Indices;
use reticulite::queue::{self, Kind, View, ViewMut, ensure, with_kind};
use reticulite::{Buffer, Element, Location, Queue, Result};

use crate::invalid;

/// What an array holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// Values.
    Number(Kind),
    /// Indices in 32 bits.
    I32,
    /// Indices in 64 bits.
    I64,
}

/// Each type with its name, in the order of the codes. Those start at 1, so that a zeroed array has none.
const TYPES: [(Type, &str); 6] = [
    (Type::Number(Kind::F32), "float32"),
    (Type::Number(Kind::F64), "float64"),
    (Type::Number(Kind::C32), "complex64"),
    (Type::Number(Kind::C64), "complex128"),
    (Type::I32, "int32"),
    (Type::I64, "int64"),
];

impl Type {
    /// The type that a binding's code stands for. An error names `what` it is the type of.
    pub fn from_code(what: &str, code: i32) -> Result<Self> {
        let entry = TYPES.get((code as usize).wrapping_sub(1));
        entry.map(|entry| entry.0).ok_or_else(|| invalid(format!("{what} has the unknown type {code}")))
    }

    /// Its code in the bindings.
    pub fn code(self) -> i32 {
        TYPES.iter().take_while(|entry| entry.0 != self).count() as i32 + 1
    }

    /// An error that names `what` unless it holds values.
    pub fn kind(self, what: &str) -> Result<Kind> {
        let Self::Number(kind) = self else {
            return Err(invalid(format!("{what} holds {self}, not real or complex numbers")));
        };
        Ok(kind)
    }

    fn bytes(self) -> usize {
        match self {
            Self::Number(kind) => kind.bytes(),
            Self::I32 => 4,
            Self::I64 => 8,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(TYPES[self.code() as usize - 1].1)
    }
}

/// An argument of a call, borrowed for that call.
pub struct Array {
    name: &'static str,
    /// Where its elements are.
    pub address: usize,
    /// How many there are.
    pub len: usize,
    /// What they are.
    pub element: Type,
    /// The device that holds them.
    pub home: Queue,
}

impl Array {
    /// Finds where the address lives. Errors about the array call it `name`.
    ///
    /// # Safety
    /// Unless it is null, the address is that of `len` elements of the type, which last as long as the result.
    /// Nothing else writes them meanwhile, and those of an output may be written.
    pub unsafe fn new(name: &'static str, address: usize, len: i64, code: i32) -> Result<Self> {
        let element = Type::from_code(name, code)?;
        ensure!(len >= 0, "{name} has the length {len}, which is negative, or in Fortran stands for gaps");
        ensure!(address != 0 || len == 0, "{name} is a null pointer");
        Ok(Self { name, address, len: len as usize, element, home: Queue::holding(address)? })
    }

    /// One of the library's own vectors, for a callback.
    pub(crate) fn lent<T: Element>(name: &'static str, queue: &Queue, view: View<T>) -> Self {
        let (address, len) = (view.address() as usize, view.len());
        Self { name, address, len, element: Type::Number(T::KIND), home: queue.clone() }
    }

    pub(crate) fn kind(&self) -> Result<Kind> {
        self.element.kind(self.name)
    }

    pub(crate) fn expect_len(&self, len: usize) -> Result<()> {
        ensure!(self.len == len, "{} has {} elements, but {len} are needed", self.name, self.len);
        Ok(())
    }

    /// An error if the two share memory, as an output must not with an input.
    pub(crate) fn expect_apart(&self, other: &Self) -> Result<()> {
        let end =
            |array: &Self| array.address.saturating_add(array.len.saturating_mul(array.element.bytes()));
        ensure!(
            end(self) <= other.address || end(other) <= self.address,
            "{} overlaps {}",
            self.name,
            other.name
        );
        Ok(())
    }

    fn named<V>(&self, element: Type, view: queue::Result<V>) -> Result<V> {
        ensure!(self.element == element, "{} holds {}, but {element} is needed", self.name, self.element);
        view.map_err(|error| invalid(format!("{}: {error}", self.name)))
    }

    /// `U` is the Rust type of `element`.
    pub(crate) fn view_as<U: Pod>(&self, element: Type) -> Result<View<'_, U>> {
        // SAFETY: the promise made to `new`. The view is dropped unread unless the types agree.
        self.named(element, unsafe { View::from_raw(&self.home, self.address as *const U, self.len) })
    }

    /// `U` is the Rust type of `element`, and the array is an output.
    pub(crate) fn view_mut_as<U: Pod>(&mut self, element: Type) -> Result<ViewMut<'_, U>> {
        // SAFETY: as in `view_as`.
        self.named(element, unsafe { ViewMut::from_raw(&self.home, self.address as *mut U, self.len) })
    }

    pub(crate) fn view<T: Element>(&self) -> Result<View<'_, T>> {
        self.view_as(Type::Number(T::KIND))
    }

    pub(crate) fn view_mut<T: Element>(&mut self) -> Result<ViewMut<'_, T>> {
        self.view_mut_as(Type::Number(T::KIND))
    }

    /// Whether it holds indices in 64 bits, and not in 32.
    pub(crate) fn is_wide(&self) -> Result<bool> {
        let Self { name, element, .. } = self;
        ensure!(matches!(element, Type::I32 | Type::I64), "{name} holds {element}, not int32 or int64");
        Ok(*element == Type::I64)
    }

    pub(crate) fn indices(&self) -> Result<Indices<'_>> {
        match self.is_wide()? {
            true => self.view_as(Type::I64).map(Indices::I64),
            false => self.view_as(Type::I32).map(Indices::I32),
        }
    }
}

/// The CUDA stream that a call is ordered on. The default is none.
#[derive(Clone, Copy, Default)]
pub struct Stream(Option<usize>);

impl Stream {
    /// # Safety
    /// Whenever it is used with a GPU, the handle is a live stream of that GPU, or 0 for its default one.
    pub unsafe fn new(handle: Option<usize>) -> Self {
        Self(handle)
    }

    /// The first of the queues that is a GPU's, with the stream's handle.
    fn on<'a>(self, queues: &[&'a Queue]) -> Option<(&'a Queue, usize)> {
        queues.iter().copied().find(|queue| queue.location() != Location::Host).zip(self.0)
    }

    /// Runs the library's `work` as if on this stream.
    pub(crate) fn run<R>(self, queues: &[&Queue], work: impl FnOnce() -> Result<R>) -> Result<R> {
        let Some((queue, handle)) = self.on(queues) else { return work() };
        // SAFETY: the promise made to `new`.
        unsafe { queue.on_stream(handle, work)? }
    }

    /// Runs the caller's `work`, which uses this stream, in the middle of the queue's.
    pub(crate) fn call(self, queue: &Queue, work: impl FnOnce() -> queue::Result<()>) -> queue::Result<()> {
        let Some((queue, handle)) = self.on(&[queue]) else { return work() };
        // SAFETY: the promise made to `new`.
        unsafe { queue.yield_to_stream(handle, work)? }
    }
}

/// Overwrites one array of values with another, wherever the two live.
pub fn copy(stream: Stream, from: &Array, to: &mut Array) -> Result<()> {
    from.expect_len(to.len)?;
    from.expect_apart(to)?;
    stream.run(
        &[&from.home, &to.home.clone()],
        || with_kind!(to.kind()?, T => Ok(to.view_mut::<T>()?.copy_from(from.view::<T>()?)?)),
    )
}

/// Calls `work` with x and y where the queue runs, by way of copies of those that live elsewhere.
pub(crate) fn staged<T: Element, E: From<queue::Error>>(
    queue: &Queue,
    x: View<T>,
    mut y: ViewMut<T>,
    work: impl FnOnce(View<T>, ViewMut<T>) -> Result<(), E>,
) -> Result<(), E> {
    let bring = |view: View<T>| (view.location() != queue.location()).then(|| Buffer::copy_of(queue, view));
    let (x_here, y_here) = (bring(x).transpose()?, bring(y.view()).transpose()?);
    let x = x_here.as_ref().map_or(x, Buffer::view);
    let Some(mut y_here) = y_here else { return work(x, y) };
    work(x, y_here.view_mut())?;
    Ok(y.copy_from(&y_here)?)
}
