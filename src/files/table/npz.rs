//! Archives of NumPy arrays, among them SciPy's sparse matrices.

use std::io::{Read, Seek};

use zip::ZipArchive;

use super::limits::Limits;
use super::npy::{self, Array, Sink};
use super::numbers::Number;
use super::sparse::SparseReader;
use super::{ReadOptions, Table, unreadable};
use crate::error::{Error, Result, require};
use crate::wording::{list, quoted};

pub(super) fn read(archive: ZipArchive<impl Read + Seek>, options: &ReadOptions) -> Result<Table> {
    let files = archive.file_names().flatten();
    let names: Vec<_> =
        files.filter_map(|file| Some(file.strip_suffix(".npy")?.to_owned())).collect();
    require!(
        !names.is_empty(),
        "this zip archive is neither an .xlsx workbook nor an .npz file; unzip it, or save it as CSV"
    );
    let mut archive = Archive(archive);
    let has = |wanted: &str| names.iter().any(|name| name == wanted);
    if let Some(name) = &options.array {
        require!(has(name), "--array must be one of {}", list(&names));
        return npy::read(archive.open(name)?, options);
    }
    if ["format", "shape", "data"].into_iter().all(has) {
        return archive.read_sparse(options);
    }
    let mut tables: Vec<_> = names.iter().collect();
    if names.len() > 1 {
        tables.retain(|name| archive.open(name).is_ok_and(|array| array.shape().len() == 2));
    }
    require!(tables.len() == 1, "pass --array with one of {}", list(&names));
    npy::read(archive.open(tables[0])?, options)
}

struct Archive<R>(ZipArchive<R>);

impl<R: Read + Seek> Archive<R> {
    fn open(&mut self, name: &str) -> Result<Array<impl Read>> {
        Array::open(self.0.by_name(&format!("{name}.npy")).map_err(unreadable)?)
    }

    fn indices(&mut self, name: &str, limits: &mut Limits) -> Result<Vec<usize>> {
        let array = self.open(name)?;
        let count = array.shape().iter().product::<usize>() as u64;
        limits.check_bytes(count.saturating_mul(2 * size_of::<usize>() as u64))?;
        let mut indices = Indices { name, indices: Vec::new() };
        array.pour(&mut indices)?;
        Ok(indices.indices)
    }

    /// Reads what `scipy.sparse.save_npz` writes.
    fn read_sparse(&mut self, options: &ReadOptions) -> Result<Table> {
        let limits = &mut Limits::new(options);
        let format = self.open("format")?.into_word()?;
        let &[height, width] = self.indices("shape", limits)?.as_slice() else {
            return Err(Error::Input("the sparse array is not two-dimensional".into()));
        };
        // For each entry, `minor` has one index. `major` has the other, or where its runs start.
        let (major, minor) = match format.as_str() {
            "csr" | "csc" => (self.indices("indptr", limits)?, self.indices("indices", limits)?),
            "coo" => (self.indices("row", limits)?, self.indices("col", limits)?),
            other => {
                return Err(Error::Input(format!(
                    "the sparse format {} is not supported; save X.tocsr() in its place",
                    quoted(other)
                )));
            }
        };
        let data = self.open("data")?;
        let (compressed, by_columns) = (format != "coo", format == "csc");
        let consistent = if compressed {
            major.len().checked_sub(1) == Some(if by_columns { width } else { height })
                && major.is_sorted()
                && (major[0], major[major.len() - 1]) == (0, minor.len())
        } else {
            major.len() == minor.len()
        };
        require!(
            consistent && data.shape() == [minor.len()],
            "the sparse matrix's arrays disagree"
        );

        let reader = SparseReader::new([height, width], &[], options)?;
        let mut run = 0;
        let positions = minor.iter().enumerate().map(|(entry, &inner)| {
            while compressed && major[run + 1] <= entry {
                run += 1;
            }
            let outer = if compressed { run } else { major[entry] };
            if by_columns { (inner, outer) } else { (outer, inner) }
        });
        let mut entries = Entries { reader, positions };
        data.pour(&mut entries)?;
        entries.reader.finish()
    }
}

struct Indices<'a> {
    name: &'a str,
    indices: Vec<usize>,
}

impl Sink for Indices<'_> {
    fn take<T: Number>(&mut self, numbers: &[T]) -> Result<()> {
        for index in numbers.iter().map(|number| number.widen()) {
            require!(index as usize as f64 == index, "the matrix's {} holds {index}", self.name);
            self.indices.push(index as usize);
        }
        Ok(())
    }
}

/// Gives each of a sparse matrix's values the next position.
struct Entries<P> {
    reader: SparseReader,
    positions: P,
}

impl<P: Iterator<Item = (usize, usize)>> Sink for Entries<P> {
    fn take<T: Number>(&mut self, numbers: &[T]) -> Result<()> {
        let mut entries = numbers.iter().zip(&mut self.positions);
        entries.try_for_each(|(&number, (down, across))| self.reader.set(down, across, number))
    }
}
