//! From the values in a file to spins.

use std::fmt::{self, Display};

use super::ReadOptions;
use super::numbers::Number;
use crate::error::{Error, Result, require};
use crate::ising::Legend;
use crate::wording::quoted;

/// A coded cell. Each flag is a bit of its own, so that whole rows are packed by shifts.
pub(super) type Cell = u8;
pub(super) const LOW: Cell = 0;
pub(super) const HIGH: Cell = 1;
pub(super) const MISSING: Cell = 2;
/// In a reader's table of remembered values, one that the coder has yet to accept.
pub(super) const UNSEEN: Cell = 0x80;
pub(super) const SLOTS: usize = 1024;

const MISSING_WORDS: [&str; 4] = ["", "na", "nan", "?"];
/// Low, then high.
const WORD_PAIRS: [[&str; 2]; 3] = [["false", "true"], ["no", "yes"], ["n", "y"]];
/// The numbers that plainly pair with 1.
const PARTNERS: [f64; 3] = [0.0, -1.0, 2.0];

/// A key's place in a table of remembered values.
pub(super) fn slot(key: u64) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOTS.ilog2())) as usize
}

/// What a cell holds, apart from how it is spelled.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    /// Never NaN, which is the word `nan`.
    Number(f64),
    /// Trimmed and in lower case.
    Word(String),
}

impl Value {
    pub fn parse(text: &str) -> Self {
        let text = text.trim();
        let number = text
            .parse()
            .ok()
            .or_else(|| with_decimal_comma(text).filter(|_| !may_be_thousands(text)));
        number.map_or_else(|| Self::Word(text.to_lowercase()), Self::number)
    }

    pub fn number(number: f64) -> Self {
        if number.is_nan() { Self::Word("nan".into()) } else { Self::Number(number) }
    }

    /// Whether a reader with no options would take this for anything but a name.
    pub fn is_plain(&self) -> bool {
        matches!(self, Self::Number(_)) || self.is_blank() || self.word_pair().is_some()
    }

    fn is_blank(&self) -> bool {
        matches!(self, Self::Word(word) if MISSING_WORDS.contains(&word.as_str()))
    }

    /// The index in [`WORD_PAIRS`], and the side.
    fn word_pair(&self) -> Option<(usize, Cell)> {
        let Self::Word(word) = self else { return None };
        let index = WORD_PAIRS.as_flattened().iter().position(|known| known == word)?;
        Some((index / 2, (index % 2) as Cell))
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) if number.abs() >= 1e16 => write!(f, "{number:e}"),
            Self::Number(number) => number.fmt(f),
            Self::Word(word) => word.fmt(f),
        }
    }
}

fn with_decimal_comma(text: &str) -> Option<f64> {
    let (whole, fraction) = text.split_once(',')?;
    if fraction.is_empty() { None } else { format!("{whole}.{fraction}").parse().ok() }
}

/// Whether a number is written like `1,500`, which has two readings.
fn may_be_thousands(text: &str) -> bool {
    let three_digits = text.split_once(',').is_some_and(|(_, fraction)| fraction.len() == 3);
    three_digits && with_decimal_comma(text).is_some_and(|number| number.abs() >= 1.0)
}

/// What a value would be, judged without the rest of the file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Missing,
    /// A number or a word that stands for a spin.
    Spin,
    OtherNumber,
    OtherText,
}

/// Codes values one at a time, and learns the file's coding as it goes.
///
/// An accepted value always gets the same cell, so readers may remember it. That is why 1 is high
/// even in a file coded 1/2: [`Self::one_is_low`] says so at the end.
pub(super) struct Coder {
    threshold: Option<f64>,
    /// The bytes in the floats now being coded, and what rounds a stated number as they were.
    precision: usize,
    round: fn(f64) -> f64,
    /// Values by cell: low, high, missing.
    listed: [Vec<Value>; 3],
    /// The side that `--one` or `--zero` alone leaves to the first other value.
    open_side: Option<Cell>,
    /// Listing one number or one plain word switches off the plain meaning of the others.
    plain_numbers: bool,
    plain_words: bool,
    seen_one: bool,
    seen_partner: Option<f64>,
    seen_pairs: [bool; WORD_PAIRS.len()],
    /// The bits and cells of numbers lately coded.
    recent: Box<[(u64, Cell); SLOTS]>,
    /// For each cell, the last new number to get it, apart from NaN.
    examples: [Option<f64>; 3],
}

impl Coder {
    pub fn new(options: &ReadOptions) -> Result<Self> {
        let listed = [&options.zero, &options.one, &options.missing]
            .map(|texts| texts.iter().map(|text| Value::parse(text)).collect::<Vec<_>>());
        let [zero, one, missing] = &listed;
        for (list, others) in [(zero, one), (zero, missing), (one, missing)] {
            if let Some(value) = list.iter().find(|value| others.contains(value)) {
                let message = format!("{value} is in more than one of --one, --zero and --missing");
                return Err(Error::Input(message));
            }
        }
        require!(options.threshold.is_none_or(f64::is_finite), "--threshold must be finite");
        let spins = || zero.iter().chain(one);
        Ok(Self {
            threshold: options.threshold,
            precision: size_of::<f64>(),
            round: |exact| exact,
            open_side: match (zero.is_empty(), one.is_empty(), options.threshold) {
                (true, false, None) => Some(LOW),
                (false, true, None) => Some(HIGH),
                _ => None,
            },
            plain_numbers: !spins().any(|value| matches!(value, Value::Number(_))),
            plain_words: !spins().any(|value| value.word_pair().is_some()),
            seen_one: false,
            seen_partner: None,
            seen_pairs: Default::default(),
            recent: Box::new([(0, UNSEEN); _]),
            examples: [None; 3],
            listed,
        })
    }

    /// Has stated numbers rounded as those of type `T` were, so that a stored 0.7 is at least 0.7.
    pub fn set_precision<T: Number>(&mut self) {
        let is_float = T::narrow(0.5).widen() == 0.5;
        let precision = if is_float { size_of::<T>() } else { size_of::<f64>() };
        if std::mem::replace(&mut self.precision, precision) != precision {
            self.round = if is_float { |exact| T::narrow(exact).widen() } else { |exact| exact };
            self.recent.fill((0, UNSEEN));
            self.examples = [None; 3];
        }
    }

    fn rounded_threshold(&self) -> Option<f64> {
        self.threshold.map(|exact| exact.min((self.round)(exact)))
    }

    /// The threshold, if it decides every finite number.
    pub fn lone_threshold(&self) -> Option<f64> {
        let lists_number = self.listed.iter().flatten().any(|v| matches!(v, Value::Number(_)));
        self.rounded_threshold().filter(|_| !lists_number)
    }

    /// A number of type `T` for each cell, or any number with [`UNSEEN`] where none is known.
    pub fn examples<T: Number>(&self) -> [(T, Cell); 3] {
        [LOW, HIGH, MISSING].map(|cell| match self.examples[usize::from(cell)] {
            Some(number) if T::narrow(number).widen() == number => (T::narrow(number), cell),
            _ => (T::default(), UNSEEN),
        })
    }

    /// The cell of a value whose meaning the options fix.
    fn stated(&self, value: &Value) -> Option<Cell> {
        let is_value = |listed: &Value| match listed {
            &Value::Number(exact) => *value == Value::Number((self.round)(exact)),
            word => word == value,
        };
        if let Some(cell) = self.listed.iter().position(|list| list.iter().any(is_value)) {
            return Some(cell as Cell);
        }
        match value {
            Value::Number(number) if number.is_finite() => {
                self.rounded_threshold().map(|threshold| Cell::from(*number >= threshold))
            }
            _ => value.is_blank().then_some(MISSING),
        }
    }

    /// Whether any text might yet be taken for a spin.
    pub fn has_open_side(&self) -> bool {
        self.open_side.is_some()
    }

    pub fn kind(&self, text: &str) -> Kind {
        let value = Value::parse(text);
        match (self.stated(&value), &value) {
            (Some(MISSING), _) => Kind::Missing,
            (Some(_), _) => Kind::Spin,
            (_, Value::Number(number)) if *number == 1.0 || PARTNERS.contains(number) => Kind::Spin,
            (_, Value::Number(_)) => Kind::OtherNumber,
            _ if value.word_pair().is_some() => Kind::Spin,
            _ if may_be_thousands(text) => Kind::OtherNumber,
            _ => Kind::OtherText,
        }
    }

    /// The value's cell, or `None` if the coding has no place for it.
    pub fn code(&mut self, value: &Value) -> Option<Cell> {
        if let Some(cell) = self.stated(value) {
            return Some(cell);
        }
        match (value, value.word_pair()) {
            (&Value::Number(number), _) if self.plain_numbers => self.code_plain_number(number),
            (_, Some((pair, cell))) if self.plain_words => {
                self.seen_pairs[pair] |= self.seen_partner.is_none_or(|partner| partner == 0.0);
                self.seen_pairs[pair].then_some(cell)
            }
            _ => {
                let side = self.open_side.take()?;
                self.listed[usize::from(side)].push(value.clone());
                Some(side)
            }
        }
    }

    /// As [`Self::code`], but quick for the few values that fill an array.
    #[inline]
    pub fn code_number(&mut self, number: f64) -> Option<Cell> {
        match self.recent[slot(number.to_bits())] {
            (bits, cell) if bits == number.to_bits() && cell != UNSEEN => Some(cell),
            _ => self.remember_number(number),
        }
    }

    #[inline(never)]
    fn remember_number(&mut self, number: f64) -> Option<Cell> {
        let cell = self.code(&Value::number(number))?;
        self.recent[slot(number.to_bits())] = (number.to_bits(), cell);
        if !number.is_nan() {
            self.examples[usize::from(cell)] = Some(number);
        }
        Some(cell)
    }

    fn code_plain_number(&mut self, number: f64) -> Option<Cell> {
        if number == 1.0 {
            self.seen_one = true;
            return Some(HIGH);
        }
        // Beside yes and no, -1 or 2 is more likely "don't know" than either.
        let beside_words =
            self.seen_pairs.contains(&true) || self.listed[..2].iter().any(|list| !list.is_empty());
        let partner = PARTNERS.into_iter().find(|&partner| partner == number)?;
        let allowed = partner == 0.0 || !beside_words;
        (allowed && *self.seen_partner.get_or_insert(partner) == partner).then_some(LOW)
    }

    /// Whether the file turned out to be coded 1/2, so that every spin is to be flipped.
    pub fn one_is_low(&self) -> bool {
        self.seen_partner == Some(2.0)
    }

    /// The options that would read these values again in the same way.
    pub fn legend(&self) -> Legend {
        let [mut zero, mut one, missing] =
            self.listed.each_ref().map(|list| Vec::from_iter(list.iter().map(Value::to_string)));
        if self.one_is_low() {
            (zero, one) = (vec!["1".into()], vec!["2".into()]);
        }
        Legend { threshold: self.threshold, one, zero, missing }
    }

    /// The values that have stood for -1 and for +1.
    pub fn values(&self) -> (String, String) {
        let mut pairs = Vec::new();
        if let Some(threshold) = self.threshold {
            pairs.push([format!("below {threshold}"), format!("at least {threshold}")]);
        }
        if self.one_is_low() {
            pairs.push(["1", "2"].map(String::from));
        } else if self.seen_one || self.seen_partner.is_some() {
            pairs.push([self.seen_partner.unwrap_or(0.0).to_string(), "1".into()]);
        }
        let words = WORD_PAIRS.iter().zip(self.seen_pairs).filter(|(_, seen)| *seen);
        pairs.extend(words.map(|(pair, _)| pair.map(String::from)));
        let side = |side: usize| {
            let listed = self.listed[side].iter().map(Value::to_string);
            listed.chain(pairs.iter().map(|pair| pair[side].clone())).collect::<Vec<_>>().join(", ")
        };
        (side(0), side(1))
    }

    /// The error for a value that [`Self::code`] refused, with the flags that would admit it.
    pub fn refusal(&self, place: impl Display, text: &str) -> Error {
        let problem = match self.values() {
            _ if may_be_thousands(text) => {
                "is ambiguous unless it is rewritten without its comma".into()
            }
            (low, high) if low.is_empty() || high.is_empty() => "is not a binary value".into(),
            (low, high) => format!("is neither low ({low}) nor high ({high})"),
        };
        let threshold = match Value::parse(text) {
            Value::Number(number) if number.is_finite() => "--threshold X (at least X is 1), or ",
            _ => "",
        };
        Error::Input(format!(
            "{place}: {} {problem}; pass {threshold}--one and --zero with lists of values, \
             --missing if it marks a missing cell, or --drop to leave the column out",
            quoted(text)
        ))
    }
}
