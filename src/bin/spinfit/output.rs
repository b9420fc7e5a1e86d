//! The file that a command writes.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use clap::{Arg, Args};
use spinfit::Error;
use spinfit::files::check_writable;

/// Extensions under which other programs could not open CSV.
const NOT_CSV: [&str; 5] = ["npy", "npz", "xlsx", "graphml", "gz"];

#[derive(Args)]
pub struct Output {
    /// The file to write, or - for standard output. It is replaced whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

/// Gives the flag of an [`Output`] a default.
pub fn optional_output(default: &'static str) -> impl FnOnce(Arg) -> Arg {
    move |output| output.required(false).default_value(default)
}

impl Output {
    pub fn path(&self) -> &Path {
        if self.output == Path::new("-") { Path::new("/dev/stdout") } else { &self.output }
    }

    pub fn is_standard_output(&self) -> bool {
        ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].map(Path::new).contains(&self.path())
    }

    /// Refuses, as a bad argument, a file that cannot be written or that is one of `inputs`.
    pub fn check<'a>(&self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> spinfit::Result<()> {
        check_writable(self.path(), &Vec::from_iter(inputs))
            .map_err(|error| Error::Input(error.to_string()))
    }

    /// For a command that writes only CSV: refuses a name that promises another format.
    pub fn check_csv(&self) -> spinfit::Result<()> {
        let extension = self.path().extension().unwrap_or_default();
        if NOT_CSV.iter().any(|other| extension.eq_ignore_ascii_case(other)) {
            let path = self.path().display();
            return Err(Error::Input(format!(
                "{path}: this command writes CSV; end the name in .csv"
            )));
        }
        Ok(())
    }

    /// Calls `write` with the path. A reader that has left standard output is no failure.
    pub fn write(&self, write: impl FnOnce(&Path) -> spinfit::Result<()>) -> spinfit::Result<()> {
        match write(self.path()) {
            Err(Error::Write { cause, .. })
                if cause.kind() == ErrorKind::BrokenPipe && self.is_standard_output() =>
            {
                Ok(())
            }
            written => written,
        }
    }
}
