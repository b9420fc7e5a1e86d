//! Saves a long fit as it goes, so that a kill loses only its last round.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use spinfit::files::write_fit;
use spinfit::ising::Fit;

use crate::console::Console;

/// A shorter fit is quicker to repeat than to resume.
const WORTH_SAVING: Duration = Duration::from_secs(1);

pub struct Checkpoint {
    /// `None` if the output is no regular file.
    path: Option<PathBuf>,
    is_output: bool,
    is_written: bool,
}

impl Checkpoint {
    /// A half-done fit never replaces an earlier file, unless that is the one being resumed.
    pub fn new(output: &Path, resumed: Option<&Path>) -> Self {
        let is_output = output.symlink_metadata().is_err() || resumed == Some(output);
        let is_file = output.symlink_metadata().is_ok_and(|found| found.is_file());
        let path = if is_output {
            Some(output.into())
        } else {
            is_file.then(|| output.with_added_extension("checkpoint"))
        };
        Self { path, is_output, is_written: false }
    }

    /// A failure is only a warning, since the fit may yet be written at its end.
    pub fn save(&mut self, fit: &Fit, console: &Console) {
        let Some(path) = self.path.as_ref().filter(|_| fit.work.elapsed >= WORTH_SAVING) else {
            return;
        };
        match write_fit(path, fit) {
            Err(error) => console.warn(format_args!("progress is not saved: {error}")),
            Ok(()) if self.is_written => {}
            Ok(()) => {
                console.note(format_args!("saving progress to {}, for --resume", path.display()));
                self.is_written = true;
            }
        }
    }

    /// Once the output has been written.
    pub fn discard(self) {
        if let Some(path) = self.path.filter(|_| self.is_written && !self.is_output) {
            // A leftover checkpoint does no harm.
            let _ = fs::remove_file(path);
        }
    }
}
