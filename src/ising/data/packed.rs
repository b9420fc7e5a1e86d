//! A table as it is serialised.

use serde::{Deserialize, Serialize};

use super::Data;
use crate::backend::bits::BitMatrix;
use crate::error::{Error, Result, require};

const DAMAGED: &str = "the serialised table is damaged";

#[derive(Serialize, Deserialize)]
pub struct Packed {
    names: Vec<String>,
    plus_one: String,
    rows: usize,
    ones: Vec<u32>,
    missing: Option<Vec<u32>>,
}

impl From<Data> for Packed {
    fn from(Data { names, ones, missing, plus_one }: Data) -> Self {
        let words = |bits: BitMatrix| bytemuck::cast_slice(bits.lines()).to_vec();
        Self { names, plus_one, rows: ones.rows(), ones: words(ones), missing: missing.map(words) }
    }
}

impl TryFrom<Packed> for Data {
    type Error = Error;

    fn try_from(Packed { names, plus_one, rows, ones, missing }: Packed) -> Result<Self> {
        let overlap = ones.iter().zip(missing.iter().flatten()).any(|(one, gap)| one & gap != 0);
        require!(!overlap, "{DAMAGED}");
        let bits = |words: Vec<u32>| {
            BitMatrix::from_words(rows, names.len(), &words).ok_or(Error::Input(DAMAGED.into()))
        };
        let data = Self::from_bits(bits(ones)?)?.with_missing(missing.map(bits).transpose()?)?;
        data.with_plus_one(plus_one).with_names(names)
    }
}
