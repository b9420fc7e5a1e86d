//! The distribution of the number of variables that are +1 in a row.

use std::ops::RangeInclusive;

use super::ROWS_PER_DRAW;
use crate::ising::Data;

const MOST_BINS: usize = 60;
/// Standard errors on each side of a band.
const ERRORS: f64 = 2.0;

/// The rows in which a given number of variables are +1.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ActiveCount {
    /// The numbers that this bin holds.
    pub active: RangeInclusive<usize>,
    /// Its share of the data's complete rows.
    pub data: f64,
    /// Its share of the model's.
    pub model: f64,
    /// Where the data's share lies about 95% of the time, if the model is right.
    pub band: RangeInclusive<f64>,
}

/// Bins of one width, in order. There are none if no row of the data is complete.
pub fn compare(data: &Data, sample: &Data) -> Vec<ActiveCount> {
    let (seen, drawn) = (sorted_counts(data), sorted_counts(sample));
    let (Some(&first), Some(&last)) = (seen.first(), seen.last()) else { return Vec::new() };
    let (least, most) = (first.min(drawn[0]), last.max(drawn[drawn.len() - 1]));
    let width = (most - least + 1).div_ceil(MOST_BINS);
    // A share's square root has nearly this error, however small the share is.
    let error = ((seen.len() as f64).recip() + ROWS_PER_DRAW / drawn.len() as f64).sqrt() / 2.0;
    let bin = |low: usize| {
        let [data, model] = [&seen, &drawn].map(|counts| {
            let below = |limit: usize| counts.partition_point(|&count| count < limit);
            (below(low + width) - below(low)) as f64 / counts.len() as f64
        });
        let reach = ERRORS * error * (1.0 - model).sqrt();
        let end = |shift: f64| (model.sqrt() + shift).clamp(0.0, 1.0).powi(2);
        ActiveCount { active: low..=low + width - 1, data, model, band: end(-reach)..=end(reach) }
    };
    (least..=most).step_by(width).map(bin).collect()
}

/// The active count of each complete row.
fn sorted_counts(table: &Data) -> Vec<usize> {
    let mut counts = vec![[0_u32; 32]; table.rows().div_ceil(32)];
    let mut complete = vec![u32::MAX; counts.len()];
    for variable in 0..table.variables() {
        for (word, (counts, ones)) in
            counts.iter_mut().zip(table.ones().words(variable)).enumerate()
        {
            counts.iter_mut().zip(0..).for_each(|(count, bit)| *count += ones >> bit & 1);
            complete[word] &= table.present_word(variable, word);
        }
    }
    let rows = (0..table.rows()).filter(|row| complete[row / 32] >> (row % 32) & 1 == 1);
    let mut counts: Vec<_> = rows.map(|row| counts.as_flattened()[row] as usize).collect();
    counts.sort_unstable();
    counts
}
