//! Moments of one, two or three variables, and their sampling errors.

use super::ROWS_PER_DRAW;
use crate::ising::Data;

/// One statistic, in the data and under the model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The variables that it is of, as the model numbers them.
    pub variables: Vec<usize>,
    /// Its value in the rows where they are all present.
    pub data: f64,
    /// Its value in rows drawn from the model.
    pub model: f64,
    /// The standard error of the difference, from the sampling of both.
    pub error: f64,
}

impl Comparison {
    /// The size of the difference, in standard errors.
    pub fn errors_apart(&self) -> f64 {
        (self.data - self.model).abs() / self.error
    }

    /// `None` if the data leaves the statistic undefined.
    pub(super) fn of(variables: Vec<usize>, data: &Data, sample: &Data) -> Option<Self> {
        let (seen, drawn) = (Joint::of(&variables, data), Joint::of(&variables, sample));
        let spread = |k: usize| seen.spread(k).max(drawn.spread(k));
        let scale =
            if variables.len() == 1 { 1.0 } else { (0..variables.len()).map(spread).product() };
        // Either table may lack the rare pattern that makes most of the variance.
        let variance = seen.variance().max(drawn.variance()).max(seen.rows.recip());
        let error = (variance * (seen.rows.recip() + ROWS_PER_DRAW / drawn.rows)).sqrt();
        (seen.rows > 0.0 && scale > 0.0).then(|| Self {
            variables,
            data: seen.moment() / scale,
            model: drawn.moment() / scale,
            error: error / scale,
        })
    }
}

/// The joint distribution of a few variables in a table, coded 0/1.
struct Joint {
    rows: f64,
    /// The share of each pattern. Bit `k` of its index is variable `k`.
    shares: Vec<f64>,
    means: Vec<f64>,
}

impl Joint {
    fn of(variables: &[usize], table: &Data) -> Self {
        let mut counts = vec![0_usize; 1 << variables.len()];
        let ones: Vec<_> = variables.iter().map(|&k| table.ones().words(k)).collect();
        for word in 0..table.rows().div_ceil(32) {
            let present = variables.iter().fold(!0, |rows, &k| rows & table.present_word(k, word));
            for (pattern, count) in counts.iter_mut().enumerate() {
                let matching = ones.iter().enumerate().fold(present, |rows, (k, ones)| {
                    rows & if pattern >> k & 1 == 1 { ones[word] } else { !ones[word] }
                });
                *count += matching.count_ones() as usize;
            }
        }
        let rows = counts.iter().sum::<usize>() as f64;
        let active = |k: usize| {
            let patterns = counts.iter().enumerate().filter(|(pattern, _)| pattern >> k & 1 == 1);
            patterns.map(|(_, count)| count).sum::<usize>() as f64 / rows
        };
        let means = (0..variables.len()).map(active).collect();
        Self { rows, shares: counts.iter().map(|&count| count as f64 / rows).collect(), means }
    }

    fn spread(&self, k: usize) -> f64 {
        (self.means[k] * (1.0 - self.means[k])).sqrt()
    }

    fn expect(&self, value: impl Fn(usize) -> f64) -> f64 {
        self.shares.iter().enumerate().map(|(pattern, share)| share * value(pattern)).sum()
    }

    fn deviation(&self, pattern: usize, k: usize) -> f64 {
        (pattern >> k & 1) as f64 - self.means[k]
    }

    /// The product of the deviations of all variables but `except`.
    fn product(&self, pattern: usize, except: Option<usize>) -> f64 {
        let others = (0..self.means.len()).filter(|&k| Some(k) != except);
        others.map(|k| self.deviation(pattern, k)).product()
    }

    /// The mean of one variable, or the central moment of several.
    fn moment(&self) -> f64 {
        match self.means[..] {
            [mean] => mean,
            _ => self.expect(|pattern| self.product(pattern, None)),
        }
    }

    /// The variance that one row brings to [`Self::moment`], by the delta method.
    fn variance(&self) -> f64 {
        if let [mean] = self.means[..] {
            return mean * (1.0 - mean);
        }
        // A row also moves the means on which the product is centred.
        let through_mean = |pattern: usize, k: usize| {
            self.deviation(pattern, k) * self.expect(|other| self.product(other, Some(k)))
        };
        self.expect(|pattern| {
            let shift: f64 = (0..self.means.len()).map(|k| through_mean(pattern, k)).sum();
            (self.product(pattern, None) - self.moment() - shift).powi(2)
        })
    }
}
