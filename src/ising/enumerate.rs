//! Exact means of a small model's features, in a few operations for each of its `2^p` states.

use crate::backend::ising::Features;

/// Scratch memory for models of one size. Bit `i` of a state's index is site `i`.
pub struct Enumeration {
    sites: usize,
    weights: Vec<f64>,
    factors: Vec<f64>,
    /// Row-major and symmetric: couplings on the way in, the probability that both bits are set on
    /// the way out.
    matrix: Vec<f64>,
}

impl Enumeration {
    pub fn new(sites: usize) -> Self {
        Self {
            sites,
            weights: vec![0.0; 1 << sites],
            factors: vec![0.0; 1 << sites >> 1],
            matrix: vec![0.0; sites * sites],
        }
    }

    pub fn feature_means(&mut self, features: &Features, parameters: &[f64], means: &mut [f64]) {
        self.weigh_states(features, parameters);
        self.sum_states();
        let both = |i: usize, j: usize| self.matrix[i.max(j) * self.sites + i.min(j)];
        let (shifts, products) = means.split_at_mut(self.sites);
        for (site, shift) in shifts.iter_mut().enumerate() {
            *shift = 2.0 * both(site, site) - 1.0 - features.centres[site];
        }
        for (product, pair) in products.iter_mut().zip(&features.pairs) {
            let [i, j] = pair.map(|site| site as usize);
            *product = features.centred_product([i, j], both(i, j), [shifts[i], shifts[j]]);
        }
    }

    /// Adds one site at a time. Its odds against the earlier sites are themselves built by
    /// doubling.
    fn weigh_states(&mut self, features: &Features, parameters: &[f64]) {
        let mut fields = features.plain_fields(parameters);
        self.matrix.fill(0.0);
        for (&[i, j], coupling) in features.pairs.iter().zip(&parameters[self.sites..]) {
            self.matrix[j as usize * self.sites + i as usize] = *coupling;
            fields[i as usize] -= coupling;
            fields[j as usize] -= coupling;
        }
        self.weights[0] = 1.0;
        for (site, field) in fields.iter().enumerate() {
            self.factors[0] = (2.0 * field).exp();
            for earlier in 0..site {
                let factor = (4.0 * self.matrix[site * self.sites + earlier]).exp();
                let (clear, set) = self.factors.split_at_mut(1 << earlier);
                set.iter_mut().zip(clear).for_each(|(set, clear)| *set = *clear * factor);
            }
            let (clear, set) = self.weights.split_at_mut(1 << site);
            for ((set, clear), factor) in set.iter_mut().zip(clear).zip(&self.factors) {
                *set = *clear * factor;
            }
        }
    }

    /// Sums out one site at a time, from the last. The states where it is set give its row of the
    /// matrix.
    fn sum_states(&mut self) {
        for site in (0..self.sites).rev() {
            let (clear, set) = self.weights[..2 << site].split_at_mut(1 << site);
            fold(clear, set);
            for earlier in (0..site).rev() {
                let (low, high) = set[..2 << earlier].split_at_mut(1 << earlier);
                self.matrix[site * self.sites + earlier] = fold(low, high);
            }
            self.matrix[site * self.sites + site] = set[0];
        }
        let total = self.weights[0];
        self.matrix.iter_mut().for_each(|weight| *weight /= total);
    }
}

/// Adds `high` to `low`, and returns the sum of `high`.
fn fold(low: &mut [f64], high: &[f64]) -> f64 {
    low.iter_mut().zip(high).for_each(|(low, high)| *low += high);
    // Separate partial sums let the additions run in parallel lanes.
    let (chunks, rest) = high.as_chunks::<8>();
    let lanes =
        chunks.iter().fold([0.0; 8], |sums, chunk| std::array::from_fn(|k| sums[k] + chunk[k]));
    lanes.iter().chain(rest).sum()
}
