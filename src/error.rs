//! The crate's one error type. A run that does not converge is a status, never an error.

use std::{io, path::PathBuf};

/// Why an operation could not be carried out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Data, a model or a setting is invalid. The message names the cause and, if there is one, the
    /// fix.
    #[error("{0}")]
    Input(String),
    /// A file could not be opened or read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system reported.
        cause: io::Error,
    },
    /// A file could not be written. Whatever it held before is intact.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system reported.
        cause: io::Error,
    },
    /// The back end is missing, too small for the problem, or failed.
    #[error("{0}")]
    Device(String),
    /// The progress callback stopped work that has no partial result.
    #[error("cancelled")]
    Cancelled,
}

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns [`Error::Input`] with a formatted message unless the condition holds.
///
/// State what must be true, so that a NaN fails it.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Input(format!($($message)+)));
        }
    };
}
pub(crate) use require;
