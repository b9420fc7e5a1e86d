//! NumPy arrays.

use std::io::{ErrorKind, Read};

use bytemuck::Pod;
use half::f16;
use npyz::{DType, Endianness, NpyHeader, TypeChar};

use super::dense::{DenseReader, Order};
use super::numbers::Number;
use super::{ReadOptions, Table, unreadable};
use crate::error::{Error, Result, require};
use crate::wording::quoted;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: u64 = 4096;
/// Bytes read in one step.
const CHUNK_BYTES: usize = 1 << 17;

/// Takes an array's elements a run at a time, whatever their type.
pub(super) trait Sink {
    fn take<T: Number>(&mut self, numbers: &[T]) -> Result<()>;
}

impl Sink for DenseReader {
    fn take<T: Number>(&mut self, numbers: &[T]) -> Result<()> {
        self.push_numbers(numbers)
    }
}

/// An array whose header has been read.
pub(super) struct Array<R> {
    header: NpyHeader,
    source: R,
}

impl<R: Read> Array<R> {
    pub fn open(mut source: R) -> Result<Self> {
        Ok(Self { header: read_header(&mut source)?, source })
    }

    pub fn shape(&self) -> Vec<usize> {
        self.header.shape().iter().map(|&n| usize::try_from(n).unwrap_or(usize::MAX)).collect()
    }

    /// Passes every element, in the order stored, to `sink`.
    pub fn pour<S: Sink>(self, sink: &mut S) -> Result<()> {
        let dtype = self.header.dtype();
        let refusal = || {
            Error::Input(format!(
                "the array's type is {}; convert it to real numbers, as with X.astype(float)",
                dtype.descr()
            ))
        };
        let DType::Plain(plain) = &dtype else { return Err(refusal()) };
        let pour = match (plain.type_char(), plain.size_field()) {
            (TypeChar::Bool | TypeChar::Uint, 1) => Self::pour_as::<u8, S>,
            (TypeChar::Uint, 2) => Self::pour_as::<u16, S>,
            (TypeChar::Uint, 4) => Self::pour_as::<u32, S>,
            (TypeChar::Uint, 8) => Self::pour_as::<u64, S>,
            (TypeChar::Int, 1) => Self::pour_as::<i8, S>,
            (TypeChar::Int, 2) => Self::pour_as::<i16, S>,
            (TypeChar::Int, 4) => Self::pour_as::<i32, S>,
            (TypeChar::Int, 8) => Self::pour_as::<i64, S>,
            (TypeChar::Float, 2) => Self::pour_as::<f16, S>,
            (TypeChar::Float, 4) => Self::pour_as::<f32, S>,
            (TypeChar::Float, 8) => Self::pour_as::<f64, S>,
            _ => return Err(refusal()),
        };
        pour(self, plain.endianness() != Endianness::of_machine(), sink)
    }

    fn pour_as<T: Number + Pod, S: Sink>(mut self, is_swapped: bool, sink: &mut S) -> Result<()> {
        let mut remaining = usize::try_from(self.header.len()).unwrap_or(usize::MAX);
        let mut numbers = vec![T::default(); CHUNK_BYTES / size_of::<T>()];
        while remaining > 0 {
            numbers.truncate(remaining);
            remaining -= numbers.len();
            let bytes = bytemuck::cast_slice_mut(&mut numbers);
            self.source.read_exact(bytes).map_err(|error| match error.kind() {
                ErrorKind::UnexpectedEof => self.wrong_size("less"),
                _ => unreadable(error),
            })?;
            if is_swapped && size_of::<T>() > 1 {
                bytes.chunks_exact_mut(size_of::<T>()).for_each(<[u8]>::reverse);
            }
            sink.take(&numbers)?;
        }
        self.finish()
    }

    fn wrong_size(&self, comparison: &str) -> Error {
        let shape = self.header.shape();
        Error::Input(format!("the array holds {comparison} than its header's shape, {shape:?}"))
    }

    /// The letters of an array that holds one short string.
    pub fn into_word(self) -> Result<String> {
        let mut bytes = Vec::new();
        self.source.take(MAX_HEADER_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
        Ok(bytes.into_iter().filter(u8::is_ascii_alphabetic).map(char::from).collect())
    }

    /// Reads on to the end, which is also where a decompressor verifies its checksum.
    fn finish(mut self) -> Result<()> {
        match self.source.read(&mut [0]).map_err(unreadable)? {
            0 => Ok(()),
            _ => Err(self.wrong_size("more")),
        }
    }
}

/// Parses the header, after refusing those on which npyz would overflow or take exponential time.
fn read_header(source: &mut impl Read) -> Result<NpyHeader> {
    let damaged = |cause: &str| Error::Input(format!("the .npy header is damaged: {cause}"));
    let mut header = Vec::new();
    let mut extend = |header: &mut Vec<u8>, count: u64| {
        let read = source.take(count).read_to_end(header).map_err(unreadable)?;
        if read as u64 == count { Ok(()) } else { Err(damaged("it is cut short")) }
    };
    extend(&mut header, 8)?;
    let length_bytes = if header[6] == 1 { 2 } else { 4 };
    extend(&mut header, length_bytes)?;
    let length = header[8..].iter().rfold(0, |length, &byte| length << 8 | u64::from(byte));
    let start = header.len();
    extend(&mut header, length.min(MAX_HEADER_BYTES))?;

    let text = String::from_utf8_lossy(&header[start..]);
    require!(
        length <= MAX_HEADER_BYTES && text.matches(['(', '[', '{']).count() <= 2,
        "the array is not a plain matrix; convert it, as with \
         numpy.lib.recfunctions.structured_to_unstructured(X)"
    );
    let shape = text.split(['(', ')']).nth(1).unwrap_or("");
    let mut sizes = shape.split(',').map(str::trim).filter(|size| !size.is_empty());
    let cells =
        sizes.try_fold(1u64, |cells, size| cells.checked_mul(size.parse::<u64>().ok()?.max(1)));
    if cells.is_none() {
        return Err(damaged(&format!("no array has the shape {}", quoted(shape))));
    }
    NpyHeader::from_reader(header.as_slice()).map_err(|error| damaged(&quoted(&error.to_string())))
}

/// Reads a two-dimensional array as a table.
pub(super) fn read(array: Array<impl Read>, options: &ReadOptions) -> Result<Table> {
    let shape = array.shape();
    let &[height, width] = shape.as_slice() else {
        return Err(Error::Input(format!(
            "the array has the shape {shape:?}; reshape it to rows of observations and \
             columns of variables"
        )));
    };
    let order = if array.header.order() == npyz::Order::C { Order::Rows } else { Order::Columns };
    let mut reader = DenseReader::new([height, width], order, &[], options)?;
    array.pour(&mut reader)?;
    reader.finish()
}
