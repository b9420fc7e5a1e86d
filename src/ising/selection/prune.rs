//! Backward elimination: drops a refit's weakest edge until each one left pays for itself.
//!
//! An edge's worth is the rise in `-2 loglik` if it were dropped and the rest refitted. With only
//! its two fields refitted, that follows exactly from the pair's two-by-two table, empty cells and
//! all. It is then divided by the factor by which the other edges at each end inflate the
//! coupling's variance. Those edges take up the pull of a dropped one, so of two redundant edges
//! one stays.

use std::collections::BTreeSet;

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::completion::Completion;
use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::cpu::Cpu;
use crate::backend::ising::Features;
use crate::ising::centred::Centred;
use crate::ising::{Edge, Model};

/// A graph with more edges than this for each variable is dense.
const DENSE_EDGES_PER_VARIABLE: usize = 32;

/// Smoothed counts of a pair's states: for each state of one variable, the other's at +1 and -1.
type Table = [[f64; 2]; 2];

/// One variable's edges.
struct Star {
    edges: Vec<usize>,
    tables: Vec<Table>,
    /// Of their log odds ratios, with the edges dropped so far held at zero.
    covariance: DMatrix<f64>,
}

impl Star {
    fn new(bits: &BitMatrix, centre: usize, links: &[(u32, u32)]) -> Self {
        let (others, edges): (Vec<_>, Vec<_>) =
            links.iter().map(|&(other, edge)| (other as usize, edge as usize)).unzip();
        let (size, ones) = (edges.len(), bits.count_ones(centre));
        let mut tables = vec![Table::default(); size];
        let mut covariance = DMatrix::zeros(size, size);
        for (state, (rows, flip)) in [(ones, 0), (bits.rows() - ones, !0)].into_iter().enumerate() {
            let mut masked = bits.select_columns(&others);
            for other in 0..size {
                let words = masked.words_mut(other).iter_mut().zip(bits.words(centre));
                words.for_each(|(word, centre)| *word &= centre ^ flip);
            }
            // Half of the uniform pseudo-observation has the centre in this state.
            let rows = rows as f64 + 0.5;
            let both = pair_counts(&masked).add_scalar(0.125) + DMatrix::identity(size, size) / 8.0;
            let single = both.diagonal();
            for (table, &count) in tables.iter_mut().zip(&single) {
                table[state] = [count, rows - count];
            }
            let scatter = both - &single * single.transpose() / rows;
            covariance += scatter.cholesky().expect("smoothing makes it definite").inverse();
        }
        Self { edges, tables, covariance }
    }

    fn place(&self, edge: usize) -> usize {
        self.edges.partition_point(|&other| other < edge)
    }

    fn inflation(&self, edge: usize) -> f64 {
        let place = self.place(edge);
        let alone: f64 = self.tables[place].iter().flatten().map(|count| count.recip()).sum();
        (self.covariance[(place, place)] / alone).max(1.0)
    }

    /// Holds `edge`, whose coupling was `dropped`, at zero, and lets the others make up for it.
    fn release(&mut self, edge: usize, dropped: f64, edges: &mut [Edge]) {
        let place = self.place(edge);
        let column = self.covariance.column(place).clone_owned();
        for (&other, covariance) in self.edges.iter().zip(&column) {
            if edges[other].coupling != 0.0 {
                edges[other].coupling -= dropped * covariance / column[place];
            }
        }
        self.covariance.ger(-column[place].recip(), &column, &column, 1.0);
    }
}

/// For every two columns, the rows with both set.
fn pair_counts(bits: &BitMatrix) -> DMatrix<f64> {
    let size = bits.columns();
    let pairs = (0..size as u32).flat_map(|i| (i + 1..size as u32).map(move |j| [i, j])).collect();
    // Centred on -1, a site's feature is twice its bit.
    let features = Features { centres: vec![-1.0; size], pairs };
    let (means, rows) = (Cpu::new().feature_means(&features, bits), bits.rows() as f64);
    let mut counts = DMatrix::zeros(size, size);
    for (site, mean) in means[..size].iter().enumerate() {
        counts[(site, site)] = (mean * rows / 2.0).round();
    }
    for (&[i, j], mean) in features.pairs.iter().zip(&means[size..]) {
        counts[(j as usize, i as usize)] = (mean * rows / 4.0).round();
    }
    counts.fill_upper_triangle_with_lower_triangle();
    counts
}

/// The deviance between `table` and the one with the same margins and `coupling` taken away.
fn deviance(table: &Table, coupling: f64) -> f64 {
    let [[a, b], [c, d]] = *table;
    let odds = a * d / (b * c) * (-4.0 * coupling).clamp(-100.0, 100.0).exp();
    // The root of `(a + shift) (d + shift) = odds (b - shift) (c - shift)` that leaves all four
    // positive.
    let (square, linear, constant) = (1.0 - odds, a + d + odds * (b + c), a * d - odds * b * c);
    let shift =
        -2.0 * constant / (linear + (linear * linear - 4.0 * square * constant).max(0.0).sqrt());
    let term = |count: f64, shift: f64| -count * (1.0 + shift / count).max(f64::EPSILON).ln();
    (2.0 * (term(a, shift) + term(d, shift) + term(b, -shift) + term(c, -shift))).max(0.0)
}

fn drop_edge(index: usize, stars: &mut [Star], edges: &mut [Edge]) {
    let Edge { i, j, coupling } = edges[index];
    edges[index].coupling = 0.0;
    [i, j].iter().for_each(|&end| stars[end].release(index, coupling, edges));
}

/// `refit` without the edges that are worth less than `cost`, other than the sorted pairs in
/// `kept`. The other parameters move to about where a new refit will put them.
pub fn prune(
    refit: &Model,
    rows: &Completion,
    cost: f64,
    kept: &[(usize, usize)],
) -> Result<Model> {
    let neighbours = Centred::of(refit).features.neighbours();
    let star = |(centre, links): (usize, &Vec<_>)| Star::new(&rows.bits, centre, links);
    let mut stars: Vec<Star> = neighbours.par_iter().enumerate().map(star).collect();
    let mut edges = refit.edges().to_vec();
    let shares: Vec<f64> = edges.iter().map(|edge| rows.observed_share(edge.i, edge.j)).collect();

    // The bits of numbers that are not negative sort as the numbers do.
    let worth = |index: usize, stars: &[Star], edges: &[Edge]| {
        let Edge { i, j, coupling } = edges[index];
        if kept.binary_search(&(i, j)).is_ok() {
            return f64::INFINITY.to_bits();
        }
        let alone = shares[index] * deviance(&stars[i].tables[stars[i].place(index)], coupling);
        (alone.abs() / (stars[i].inflation(index) * stars[j].inflation(index))).to_bits()
    };
    let ranked = |stars: &[Star], edges: &[Edge]| -> BTreeSet<(u64, usize)> {
        let left = (0..edges.len()).filter(|&index| edges[index].coupling != 0.0);
        left.map(|index| (worth(index, stars, edges), index)).collect()
    };

    // Ranking again after each drop costs the square of the degree, so a dense graph is first thinned
    // in its first order.
    let mut surplus = edges.len().saturating_sub(DENSE_EDGES_PER_VARIABLE * stars.len());
    for (_, index) in ranked(&stars, &edges) {
        if surplus > 0 && f64::from_bits(worth(index, &stars, &edges)) < cost / 2.0 {
            drop_edge(index, &mut stars, &mut edges);
            surplus -= 1;
        }
    }

    let (mut queue, mut worths) = (ranked(&stars, &edges), vec![0; edges.len()]);
    queue.iter().for_each(|&(worth, index)| worths[index] = worth);
    while let Some((_, weakest)) = queue.pop_first().filter(|first| f64::from_bits(first.0) < cost)
    {
        let Edge { i, j, .. } = edges[weakest];
        drop_edge(weakest, &mut stars, &mut edges);
        for &index in stars[i].edges.iter().chain(&stars[j].edges) {
            if edges[index].coupling != 0.0 && queue.remove(&(worths[index], index)) {
                worths[index] = worth(index, &stars, &edges);
                queue.insert((worths[index], index));
            }
        }
    }

    let (mut fields, means) = (refit.fields().to_vec(), rows.bits.spin_means());
    for (before, after) in refit.edges().iter().zip(&edges) {
        fields[before.i] += (before.coupling - after.coupling) * means[before.j];
        fields[before.j] += (before.coupling - after.coupling) * means[before.i];
    }
    Model::new(fields, edges)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::ising::{FitSettings, Rng, SampleSettings, fit};

    #[test]
    fn a_complete_graph_is_pruned_to_the_planted_one() {
        let variables = 3 * DENSE_EDGES_PER_VARIABLE;
        let truth = Model::planted(variables, 1).unwrap();
        let data = truth.sample(5000, &SampleSettings::default()).unwrap().data;
        let settings = FitSettings { tolerance: 1.0, ..FitSettings::new(0.0) };
        let complete = fit(&data, &settings).unwrap().model;
        assert!(complete.edges().len() > DENSE_EDGES_PER_VARIABLE * variables);

        let rows = Completion::under(&data, &complete, &mut Rng::seed_from_u64(0)).unwrap();
        let pruned = prune(&complete, &rows, settings.edge_cost(&data), &[]).unwrap();
        let recovery = pruned.recovery_of(&truth);
        assert!(recovery.recall > 0.98 && recovery.precision > 0.98, "{recovery:?}");
    }
}
