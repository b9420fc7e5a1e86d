//! Codes runs of numbers, at about the speed of memory while they hold nothing new.

use fearless_simd::{Level, dispatch};
use half::f16;

use super::coding::{Cell, Coder, UNSEEN};

/// A type that the cells of an array may have: `bool`, or an integer or float of up to 64 bits.
pub trait Number: sealed::Number {}

pub(super) mod sealed {
    pub trait Number: Copy + Default + PartialEq {
        fn widen(self) -> f64;
        /// As `as` would.
        fn narrow(number: f64) -> Self;
    }
}

macro_rules! number {
    ($($type:ty),+) => {
        $(number!($type: |number| number as f64, |number| number as $type);)+
    };
    ($type:ty: $widen:expr, $narrow:expr) => {
        impl Number for $type {}

        impl sealed::Number for $type {
            #[inline(always)]
            fn widen(self) -> f64 {
                ($widen)(self)
            }

            fn narrow(number: f64) -> Self {
                ($narrow)(number)
            }
        }
    };
}

number!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64);
number!(bool: f64::from, |number| number != 0.0);
number!(f16: f64::from, f16::from_f64);

impl Coder {
    /// Fills `cells`, which is as long as `numbers`. It fails with the index of a number that the
    /// coding has no place for.
    pub fn code_numbers<T: Number>(
        &mut self,
        numbers: &[T],
        cells: &mut [Cell],
    ) -> Result<(), usize> {
        self.set_precision::<T>();
        let not_a_number = self.code_number(f64::NAN).unwrap_or(UNSEEN);
        let flags = match self.lone_threshold() {
            Some(threshold) => guess_each(numbers, cells, move |number| match number.widen() {
                number if number.is_nan() => not_a_number,
                number if number.is_infinite() => UNSEEN,
                number => Cell::from(number >= threshold),
            }),
            None => {
                let [low, high, missing] = self.examples::<T>();
                guess_each(numbers, cells, move |number| {
                    let test = |(known, cell)| if number == known { cell } else { UNSEEN };
                    let blank = if number.widen().is_nan() { not_a_number } else { UNSEEN };
                    blank.min(test(low)).min(test(high)).min(test(missing))
                })
            }
        };
        if flags & UNSEEN != 0 {
            for (index, (cell, number)) in cells.iter_mut().zip(numbers).enumerate() {
                *cell = self.code_number(number.widen()).ok_or(index)?;
            }
        }
        Ok(())
    }
}

/// Returns the union of the cells' flags. `guess` has no branch, so the loop is vectorised.
fn guess_each<T: Number>(numbers: &[T], cells: &mut [Cell], guess: impl Fn(T) -> Cell) -> Cell {
    // As arguments, the slices and the closure's values are known not to overlap.
    #[inline(always)]
    fn run<T: Number>(numbers: &[T], cells: &mut [Cell], guess: impl Fn(T) -> Cell) -> Cell {
        cells.iter_mut().zip(numbers).fold(0, |flags, (cell, &number)| {
            *cell = guess(number);
            flags | *cell
        })
    }
    dispatch!(Level::new(), _simd => run(numbers, cells, guess))
}
