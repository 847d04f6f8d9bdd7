//! What can go wrong below the solvers.

/// A failure of a queue or of a matrix operation.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The arguments are wrong: sizes that disagree, an index out of range, mixed locations.
    #[error("{0}")]
    Invalid(String),
    /// The CUDA driver, NVRTC or the device asked for is not there.
    #[error("{0}")]
    Unavailable(String),
    /// Memory was refused, before any of it was touched.
    #[error("out of memory: {what} needs {}, and {place} has {} free", size(*.needed), .free.map_or("less".into(), size))]
    OutOfMemory {
        /// What the memory was for.
        what: String,
        /// The host or a device, by name.
        place: String,
        /// Bytes asked for.
        needed: u128,
        /// Bytes available, where that is known.
        free: Option<u128>,
    },
    /// A CUDA call failed.
    #[error("CUDA: {0}")]
    Cuda(String),
    /// A function of the caller's gave up.
    #[error("{0}")]
    Callback(String),
}

/// The result of a queue or matrix operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// As text for other ranks.
    pub(crate) fn encode(&self) -> String {
        match self {
            Self::Invalid(cause) => format!("invalid\0{cause}"),
            Self::Unavailable(cause) => format!("unavailable\0{cause}"),
            Self::Cuda(cause) => format!("cuda\0{cause}"),
            Self::Callback(cause) => format!("callback\0{cause}"),
            Self::OutOfMemory { what, place, needed, free } => {
                format!(
                    "memory\0{what}\0{place}\0{needed}\0{}",
                    free.map_or(String::new(), |free| free.to_string())
                )
            }
        }
    }

    /// The error that a rank encoded, with its number.
    pub(crate) fn decode(rank: usize, text: &str) -> Self {
        let (kind, cause) = text.split_once('\0').unwrap_or_default();
        let (fields, cause) = (cause.split('\0').collect::<Vec<_>>(), format!("rank {rank}: {cause}"));
        match (kind, &fields[..]) {
            ("unavailable", _) => Self::Unavailable(cause),
            ("cuda", _) => Self::Cuda(cause),
            ("callback", _) => Self::Callback(cause),
            ("memory", &[what, place, needed, free]) => Self::OutOfMemory {
                what: what.into(),
                place: format!("{place} of rank {rank}"),
                needed: needed.parse().unwrap_or(0),
                free: free.parse().ok(),
            },
            _ => Self::Invalid(cause),
        }
    }
}

fn size(bytes: u128) -> String {
    match bytes as f64 {
        bytes if bytes < 1e9 => format!("{:.1} MB", bytes / 1e6),
        bytes => format!("{:.1} GB", bytes / 1e9),
    }
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)).into());
        }
    };
}
