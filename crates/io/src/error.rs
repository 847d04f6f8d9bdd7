//! What can go wrong with a file.

use std::path::{Path, PathBuf};

/// A failure to read or write, shown as `file, line 7: cause`.
#[derive(Debug, thiserror::Error)]
#[error("{}{cause}", self.place())]
pub struct Error {
    /// The file. Only a failed cast has none, until [`Error::in_file`] names it.
    pub path: Option<PathBuf>,
    /// The line, counted from 1, where a text file has one to blame.
    pub line: Option<u64>,
    /// What went wrong: a [`std::io::Error`], a [`reticulite_queue::Error`], or a message.
    pub cause: Box<dyn std::error::Error + Send + Sync>,
}

/// The result of reading or writing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { path: None, line: None, cause: cause.into() }
    }

    /// Names the file that the error is about.
    pub fn in_file(self, path: impl AsRef<Path>) -> Self {
        Self { path: Some(path.as_ref().into()), ..self }
    }

    pub(crate) fn at_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }

    fn place(&self) -> String {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => format!("{}, line {line}: ", path.display()),
            (Some(path), None) => format!("{}: ", path.display()),
            (None, _) => String::new(),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        match cause.kind() {
            std::io::ErrorKind::UnexpectedEof => Self::new(format!("the file is cut short ({cause})")),
            _ => Self::new(cause),
        }
    }
}

impl From<reticulite_queue::Error> for Error {
    fn from(cause: reticulite_queue::Error) -> Self {
        Self::new(cause)
    }
}

/// An [`Error`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)+) => {
        $crate::Error::from(reticulite_queue::Error::Invalid(format!($($message)+)))
    };
}
pub(crate) use invalid;

/// The start of some text from a file, safe to print.
pub(crate) fn quote(text: &[u8]) -> String {
    const SHOWN: usize = 48;
    let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
    let cut = if text.len() > SHOWN { "…" } else { "" };
    // Text pasted from a web page has these, and no editor shows them.
    let note = if start.contains('\u{a0}') { " (with no-break spaces, where plain ones belong)" } else { "" };
    format!("`{}{cut}`{note}", start.escape_debug())
}
