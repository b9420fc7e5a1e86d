//! Tells the formats apart by their first bytes.

use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use super::limits::MAX_BUFFERED_BYTES;
use super::lines::{self, Lines};
use super::{ReadOptions, Table, baskets, delimited, market, npy, npz, unreadable, workbook};
use crate::error::{Error, Result, require};

pub(super) type Stream<'a> = Box<dyn Read + 'a>;

/// Enough text to find its separator.
const HEAD_BYTES: u64 = 1 << 16;

const MATLAB: &str = "a MATLAB file; in MATLAB, save the matrix with writematrix(X, 'data.csv'), \
    or in Python with numpy.save('data.npy', scipy.io.loadmat(FILE)['X'])";
const SPSS: &str = "an SPSS file; in SPSS choose File > Export > CSV Data, \
    or in R run write.csv(haven::read_sav(FILE), 'data.csv')";
const R: &str = "an R file; in R run write.csv(readRDS(FILE), 'data.csv'), \
    or load(FILE) and then write.csv(X, 'data.csv')";

/// Formats that are recognised only to say how to convert them.
const FOREIGN: &[(&[&[u8]], &str)] = &[
    (&[b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"], MATLAB),
    (&[b"$FL2", b"$FL3"], SPSS),
    (&[b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n", b"X\n\0\0"], R),
    (&[b"<stata_dta>"], "a Stata file; in Stata run export delimited data.csv"),
    (&[b"\xd0\xcf\x11\xe0"], "an .xls or encrypted workbook; save it as plain .xlsx or CSV"),
    (&[b"PAR1\x15"], "a Parquet file; run pandas.read_parquet(FILE).to_csv('data.csv')"),
    (&[b"\x89HDF"], "an HDF5 file; run numpy.save('data.npy', h5py.File(FILE)['X'])"),
    (
        &[b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"],
        "compressed with bzip2, xz or zstd; decompress it, or if R saved it, use write.csv",
    ),
];

/// Reads `stream`. `file` is the same bytes, if they can be read in any order.
pub(super) fn read(
    stream: Stream,
    mut file: Option<&File>,
    name: &Path,
    options: &ReadOptions,
) -> Result<Table> {
    let (mut head, mut stream) = peek(stream)?;
    if head.starts_with(b"\x1f\x8b") {
        (head, stream) = peek(Box::new(MultiGzDecoder::new(stream)))?;
        file = None;
    }
    if head.starts_with(b"PK\x03\x04") {
        return match file {
            Some(file) => read_archive(BufReader::new(file), options),
            None => read_archive(buffer(stream)?, options),
        };
    }
    require!(
        options.sheet.is_none() && options.array.is_none(),
        "--sheet is for workbooks and --array for .npz files, and this is neither"
    );
    if head.starts_with(npy::MAGIC) {
        return npy::read(npy::Array::open(stream)?, options);
    }
    if let Some((_, advice)) =
        FOREIGN.iter().find(|(magics, _)| magics.iter().any(|magic| head.starts_with(magic)))
    {
        return Err(Error::Input(format!("this is {advice}")));
    }
    read_text(stream, name, options)
}

fn read_text(stream: Stream, name: &Path, options: &ReadOptions) -> Result<Table> {
    let (head, stream) = peek(lines::decode(stream))?;
    require!(
        !head.contains(&0),
        "this is not UTF-8 text, a workbook or a NumPy array; save it as CSV in UTF-8"
    );
    let head = String::from_utf8_lossy(&head);
    let lines = Lines::new(stream);
    let name = name.to_string_lossy().to_lowercase();
    let name = name.trim_end_matches(".gz");
    if options.baskets || name.ends_with(".basket") || name.ends_with(".baskets") {
        baskets::read(lines, &head, options)
    } else if head.starts_with("%%MatrixMarket") {
        market::read(lines, options)
    } else {
        delimited::read(lines, &head, options)
    }
}

fn read_archive(source: impl Read + Seek, options: &ReadOptions) -> Result<Table> {
    let archive = ZipArchive::new(source).map_err(unreadable)?;
    if archive.index_for_name("xl/workbook.xml").is_some() {
        workbook::read(archive.into_inner(), options)
    } else {
        npz::read(archive, options)
    }
}

/// The first bytes of a stream, and the whole stream again.
fn peek(mut stream: Stream) -> Result<(Vec<u8>, Stream)> {
    let mut head = Vec::new();
    stream.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(unreadable)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}

/// A zip archive keeps its index at the end, so one from a pipe has to be held whole.
fn buffer(stream: Stream) -> Result<Cursor<Vec<u8>>> {
    let mut bytes = Vec::new();
    stream.take(MAX_BUFFERED_BYTES as u64).read_to_end(&mut bytes).map_err(unreadable)?;
    require!(
        bytes.len() < MAX_BUFFERED_BYTES,
        "a piped or gzipped archive is limited to 1 GiB; pass it as a plain file"
    );
    Ok(Cursor::new(bytes))
}
