//! NumPy arrays.

use std::io::{BufReader, ErrorKind, Read};

use half::f16;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::coding::{Cell, Coder, HIGH, LOW, UNSEEN};
use super::limits::Limits;
use super::naming::Naming;
use super::pack::{Packer, Record};
use super::{ReadOptions, Table, unreadable};
use crate::error::{Error, Result, require};
use crate::wording::quoted;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: u64 = 4096;
/// Elements decoded in one step.
const CHUNK: usize = 4096;

/// Appends the numbers in a run of little-endian elements.
type Decode = fn(&[u8], &mut Vec<f64>);

macro_rules! decode {
    ($type:ty) => {
        decode!($type, |number| number as f64)
    };
    ($type:ty, $widen:expr) => {
        |bytes, numbers| {
            let elements = bytes.as_chunks().0.iter().map(|bytes| <$type>::from_le_bytes(*bytes));
            numbers.extend(elements.map($widen))
        }
    };
}

/// An array whose header has been read.
pub(super) struct Array<R> {
    header: NpyHeader,
    source: BufReader<R>,
    bytes: Vec<u8>,
}

/// How an array's elements are stored.
pub(super) struct Element {
    size: usize,
    big_endian: bool,
    decode: Decode,
    /// Rounds a number to the type's precision.
    pub round: fn(f64) -> f64,
}

impl<R: Read> Array<R> {
    pub fn open(source: R) -> Result<Self> {
        let mut source = BufReader::with_capacity(1 << 18, source);
        Ok(Self { header: read_header(&mut source)?, source, bytes: Vec::new() })
    }

    pub fn shape(&self) -> Vec<usize> {
        self.header.shape().iter().map(|&n| usize::try_from(n).unwrap_or(usize::MAX)).collect()
    }

    pub fn element(&self) -> Result<Element> {
        let dtype = self.header.dtype();
        let refusal = || {
            Error::Input(format!(
                "the array's type is {}; convert it to real numbers, as with X.astype(float)",
                dtype.descr()
            ))
        };
        let DType::Plain(plain) = &dtype else { return Err(refusal()) };
        let (kind, size) = (plain.type_char(), plain.size_field());
        let decode: Decode = match (kind, size) {
            (TypeChar::Bool | TypeChar::Uint, 1) => decode!(u8),
            (TypeChar::Uint, 2) => decode!(u16),
            (TypeChar::Uint, 4) => decode!(u32),
            (TypeChar::Uint, 8) => decode!(u64),
            (TypeChar::Int, 1) => decode!(i8),
            (TypeChar::Int, 2) => decode!(i16),
            (TypeChar::Int, 4) => decode!(i32),
            (TypeChar::Int, 8) => decode!(i64),
            (TypeChar::Float, 2) => decode!(f16, f64::from),
            (TypeChar::Float, 4) => decode!(f32),
            (TypeChar::Float, 8) => decode!(f64, |number| number),
            _ => return Err(refusal()),
        };
        let round: fn(f64) -> f64 = match (kind, size) {
            (TypeChar::Float, 2) => |number| f16::from_f64(number).into(),
            (TypeChar::Float, 4) => |number| f64::from(number as f32),
            _ => |number| number,
        };
        let big_endian = plain.endianness() == Endianness::Big;
        Ok(Element { size: size as usize, big_endian, decode, round })
    }

    fn read_bytes(&mut self, count: usize) -> Result<&mut [u8]> {
        self.bytes.resize(count, 0);
        match self.source.read_exact(&mut self.bytes) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(self.wrong_size("less")),
            result => result.map(|()| self.bytes.as_mut_slice()).map_err(unreadable),
        }
    }

    fn wrong_size(&self, comparison: &str) -> Error {
        let shape = self.header.shape();
        Error::Input(format!("the array holds {comparison} than its header's shape, {shape:?}"))
    }

    /// Passes each of the next `count` elements, and its index among them, to `visit`.
    fn visit(
        &mut self,
        element: &Element,
        count: usize,
        mut visit: impl FnMut(usize, f64) -> Result<()>,
    ) -> Result<()> {
        let mut numbers = Vec::new();
        for start in (0..count).step_by(CHUNK) {
            let bytes = self.read_bytes(CHUNK.min(count - start) * element.size)?;
            if element.big_endian {
                bytes.chunks_mut(element.size).for_each(<[u8]>::reverse);
            }
            numbers.clear();
            (element.decode)(bytes, &mut numbers);
            (start..).zip(&numbers).try_for_each(|(index, &number)| visit(index, number))?;
        }
        Ok(())
    }

    /// Passes every element, in the order stored, to `visit`.
    pub fn visit_all(mut self, visit: impl FnMut(usize, f64) -> Result<()>) -> Result<()> {
        let count = usize::try_from(self.header.len()).unwrap_or(usize::MAX);
        self.visit(&self.element()?, count, visit)?;
        self.finish()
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
pub(super) fn read(mut array: Array<impl Read>, options: &ReadOptions) -> Result<Table> {
    let element = array.element()?;
    let shape = array.shape();
    let &[height, width] = shape.as_slice() else {
        return Err(Error::Input(format!(
            "the array has the shape {shape:?}; reshape it to rows of observations and \
             columns of variables"
        )));
    };
    let (rows, variables) = if options.transpose { (width, height) } else { (height, width) };
    require!(rows > 0, "the table has no rows");
    Limits::new(options).check_table(rows, variables, 1)?;
    let mut naming = Naming::new(options)?;
    let columns = naming.admit_unnamed(variables)?;
    let mut coder = Coder::new(options)?;
    coder.round_threshold(element.round);

    let by_rows = array.header.order() == Order::C;
    let (records, length) = if by_rows { (height, width) } else { (width, height) };
    let record = if by_rows == options.transpose { Record::Variable } else { Record::Observation };
    let filtered = record == Record::Observation && naming.kept().len() < variables;
    let mut packer =
        Packer::new(record, if filtered { naming.kept().len() } else { length }, options)?;
    let mut known = KnownBytes::new(&element);
    let mut cells = Vec::new();
    for outer in 0..records {
        if record == Record::Variable && columns[outer].is_none() {
            array.visit(&element, length, |_, _| Ok(()))?;
            continue;
        }
        let refusal = |coder: &Coder, inner: usize, number: f64| {
            let (row, column) = if by_rows { (outer, inner) } else { (inner, outer) };
            coder.refuse_entry(row, column, number)
        };
        let mut code = |inner: usize, number: f64| {
            coder.code_number(number).ok_or_else(|| refusal(&coder, inner, number))
        };
        cells.clear();
        if element.size == 1 && !filtered {
            for start in (0..length).step_by(CHUNK) {
                let bytes = array.read_bytes(CHUNK.min(length - start))?;
                known.translate(bytes, &mut cells, |inner, number| code(start + inner, number))?;
            }
        } else {
            array.visit(&element, length, |inner, number| {
                if !filtered || columns[inner].is_some() {
                    cells.push(code(inner, number)?);
                }
                Ok(())
            })?;
        }
        packer.push(&cells)?;
    }
    array.finish()?;
    Table::new(packer.finish()?, &coder, naming, Vec::new())
}

/// The cells of the one-byte elements met so far.
struct KnownBytes {
    decode: Decode,
    cells: [Cell; 256],
}

impl KnownBytes {
    fn new(element: &Element) -> Self {
        Self { decode: element.decode, cells: [UNSEEN; 256] }
    }

    /// Appends the cells of `bytes`, asking `code` about each value once.
    fn translate(
        &mut self,
        bytes: &[u8],
        cells: &mut Vec<Cell>,
        mut code: impl FnMut(usize, f64) -> Result<Cell>,
    ) -> Result<()> {
        let union = |bytes: &[u8]| bytes.iter().fold(0, |all, byte| all | byte);
        if self.cells[..2] == [LOW, HIGH] && union(bytes) <= 1 {
            cells.extend_from_slice(bytes);
            return Ok(());
        }
        for (index, &byte) in bytes.iter().enumerate() {
            let known = &mut self.cells[usize::from(byte)];
            if *known == UNSEEN {
                let mut number = Vec::new();
                (self.decode)(&[byte], &mut number);
                *known = code(index, number[0])?;
            }
        }
        cells.extend(bytes.iter().map(|&byte| self.cells[usize::from(byte)]));
        Ok(())
    }
}
