//! A table as it is serialised.

use serde::{Deserialize, Serialize};

use super::{Data, Legend};
use crate::backend::bits::BitMatrix;
use crate::error::{Error, Result, require};

const DAMAGED: &str = "the serialised table is damaged";

#[derive(Serialize, Deserialize)]
pub struct Packed {
    names: Vec<String>,
    plus_one: String,
    legend: Legend,
    rows: usize,
    ones: Vec<u32>,
    missing: Option<Vec<u32>>,
}

impl From<Data> for Packed {
    fn from(Data { names, ones, missing, plus_one, legend }: Data) -> Self {
        let words = |bits: BitMatrix| bytemuck::cast_slice(bits.lines()).to_vec();
        let (rows, ones, missing) = (ones.rows(), words(ones), missing.map(words));
        Self { names, plus_one, legend, rows, ones, missing }
    }
}

impl TryFrom<Packed> for Data {
    type Error = Error;

    fn try_from(packed: Packed) -> Result<Self> {
        let Packed { names, plus_one, legend, rows, ones, missing } = packed;
        let overlap = ones.iter().zip(missing.iter().flatten()).any(|(one, gap)| one & gap != 0);
        require!(!overlap, "{DAMAGED}");
        let bits = |words: Vec<u32>| {
            BitMatrix::from_words(rows, names.len(), &words).ok_or(Error::Input(DAMAGED.into()))
        };
        let data = Self::from_bits(bits(ones)?)?.with_missing(missing.map(bits).transpose()?)?;
        data.with_plus_one(plus_one).with_legend(legend).with_names(names)
    }
}
