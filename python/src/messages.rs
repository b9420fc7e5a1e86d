//! The library's errors and warnings, as Python's.

use std::io;
use std::mem::take;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use spinfit::Error;

/// The library calls each setting by its flag. The others are parameters of the same name.
const REMEDIES: [(&str, &str); 6] = [
    ("lambda", "lam"),
    ("resume", "resume(X)"),
    ("recoded", "booleans"),
    ("drop", "DataFrame.drop"),
    ("names", "a DataFrame"),
    ("transpose", "X.T"),
];

/// A message with Python's name in place of each flag. Quoted text is the user's, and stays.
pub fn respell(message: &str) -> String {
    let (mut respelt, mut rest, mut is_quoted) = (String::new(), message, false);
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if let Some(tail) = rest.strip_prefix(" --").filter(|_| !is_quoted) {
            let end = tail.find(|letter: char| !letter.is_ascii_lowercase() && letter != '-');
            let flag;
            (flag, rest) = tail.split_at(end.unwrap_or(tail.len()));
            let remedy = REMEDIES.iter().find(|(known, _)| *known == flag);
            respelt.push(' ');
            respelt +=
                &remedy.map_or_else(|| format!("`{}`", flag.replace('-', "_")), |r| r.1.into());
            continue;
        }
        is_quoted ^= first == '"';
        length += usize::from(rest.starts_with("\\\"") || rest.starts_with("\\\\"));
        respelt += &rest[..length];
        rest = &rest[length..];
    }
    respelt
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for spinfit::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| match error {
            Error::Input(message) => PyValueError::new_err(respell(&message)),
            Error::Read { path, cause } | Error::Write { path, cause } => os_error(&path, &cause),
            other => PyRuntimeError::new_err(respell(&other.to_string())),
        })
    }
}

/// Of the subclass that suits its kind, such as `FileNotFoundError`.
fn os_error(path: &Path, cause: &io::Error) -> PyErr {
    match cause.raw_os_error().filter(|_| cfg!(unix)) {
        Some(code) => {
            PyOSError::new_err((code, cause.kind().to_string(), path.as_os_str().to_owned()))
        }
        None => io::Error::new(cause.kind(), format!("{}: {cause}", path.display())).into(),
    }
}

/// Holds what the library's threads log, until a thread of Python's can pass it on.
struct Warnings(Mutex<Vec<String>>);

static WARNINGS: Warnings = Warnings(Mutex::new(Vec::new()));

impl Warnings {
    fn lock(&self) -> MutexGuard<'_, Vec<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl log::Log for Warnings {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("spinfit")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            self.lock().push(respell(&record.args().to_string()));
        }
    }

    fn flush(&self) {}
}

pub fn collect_warnings() {
    if log::set_logger(&WARNINGS).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
}

pub fn issue_warnings(py: Python) -> PyResult<()> {
    let messages = take(&mut *WARNINGS.lock());
    messages.into_iter().try_for_each(|message| {
        // The first level is the estimator's method, and the second its caller.
        py.import("warnings")?.call_method1("warn", (message, py.None(), 2)).map(drop)
    })
}
