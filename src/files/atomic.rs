//! Output that is whole or absent: a kill or a full disk never damages an earlier file.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use same_file::{Handle, is_same_file};

use crate::error::{Error, Result, require};

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

enum Target {
    /// A regular file, present or not, with links followed so that they survive the rename.
    File(PathBuf),
    /// A device, a pipe or an open descriptor, which is written in place.
    Stream,
}

fn target(path: &Path) -> io::Result<Target> {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
        Ok(found) if !found.is_file() => return Ok(Target::Stream),
        Ok(found) if found.permissions().readonly() => {
            return Err(ErrorKind::PermissionDenied.into());
        }
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    if path.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(ErrorKind::IsADirectory.into());
    }
    let mut path = path.to_path_buf();
    for _ in 0..MAX_LINKS {
        // `/dev/stdout` leads here, and from here to whatever file the shell has opened.
        if path.starts_with("/proc") || path.starts_with("/dev/fd") {
            return Ok(Target::Stream);
        }
        let Ok(link) = fs::read_link(&path) else { break };
        path.pop();
        path.push(link);
    }
    Ok(Target::File(path))
}

/// Replaces `path` with what `contents` writes, or leaves it as it was.
pub(crate) fn write_atomically(
    path: &Path,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let fill = |file: &mut dyn Write| {
        let mut buffered = BufWriter::with_capacity(1 << 16, file);
        contents(&mut buffered)?;
        buffered.flush()
    };
    target(path)
        .and_then(|target| match target {
            Target::Stream => {
                let mut stream = Handle::from_file(File::options().append(true).open(path)?)?;
                // Reopened, a redirected standard output has its own offset, and later writes
                // through the original would land on top of ours.
                if Handle::stdout().is_ok_and(|stdout| stdout == stream) {
                    fill(&mut io::stdout().lock())
                } else {
                    fill(stream.as_file_mut())
                }
            }
            Target::File(path) => {
                let mut file = AtomicWriteFile::open(path)?;
                fill(&mut file)?;
                file.commit()
            }
        })
        .map_err(|cause| Error::Write { path: path.into(), cause })
}

/// Refuses an output that cannot be written or that is one of the inputs, and changes nothing.
///
/// Call it before long work, so that the result is not lost at the end.
///
/// ```
/// use spinfit::files::check_writable;
///
/// assert!(check_writable("no/such/folder/model.json", &["votes.csv"]).is_err());
/// ```
pub fn check_writable(output: impl AsRef<Path>, inputs: &[impl AsRef<Path>]) -> Result<()> {
    let output = output.as_ref();
    let unwritable = |cause| Error::Write { path: output.into(), cause };
    let Target::File(file) = target(output).map_err(unwritable)? else { return Ok(()) };
    let inputs = inputs.iter().map(AsRef::as_ref);
    let inputs = inputs.map(|input| if input == "-" { Path::new("/dev/stdin") } else { input });
    // Comparing opens both files, which would disturb a pipe.
    for input in inputs.filter(|input| input.is_file()) {
        require!(
            !is_same_file(input, &file).unwrap_or(false),
            "the output {} would overwrite the input {}; choose another output",
            output.display(),
            input.display()
        );
    }
    AtomicWriteFile::open(file).and_then(AtomicWriteFile::discard).map_err(unwritable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_only_the_earlier_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model.json");
        fs::write(&path, "earlier").unwrap();
        let outcome = write_atomically(&path, |out| {
            out.write_all(&[b'x'; 1 << 20])?;
            Err(ErrorKind::StorageFull.into())
        });
        assert!(matches!(outcome, Err(Error::Write { .. })));
        assert_eq!(fs::read_to_string(&path).unwrap(), "earlier");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
