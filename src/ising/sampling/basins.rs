//! Sorts chains that have not mixed into the modes that hold them.
//!
//! Chains are split along the direction that they remember best, again and again, until each part
//! mixes.

use rand::RngExt;

use super::memory::Memory;
use crate::backend::bits::BitMatrix;
use crate::ising::Rng;

const MOST_BASINS: usize = 8;
const POWER_ITERATIONS: usize = 12;
/// A split is no barrier if this share of its smaller side crossed it.
const OPEN: f64 = 0.5;
/// A barrier that a smaller share crossed is taken as closed.
const CLOSED: f64 = 0.02;

pub struct Basins {
    /// The chains in each basin.
    pub members: Vec<Vec<usize>>,
    /// Each basin's mean spins.
    pub means: Vec<Vec<f64>>,
    /// Whether next to no chain passed from one basin to another.
    pub are_closed: bool,
}

impl Basins {
    /// `None` unless the chains fall into a few basins and mix within each.
    pub fn find(before: &BitMatrix, after: &BitMatrix, rng: &mut Rng) -> Option<Self> {
        let mut basins = Self { members: Vec::new(), means: Vec::new(), are_closed: true };
        let mut parts = vec![(0..after.rows()).collect::<Vec<_>>()];
        while let Some(chains) = parts.pop() {
            let (before, after) = (before.select_rows(&chains), after.select_rows(&chains));
            if Memory::between(&before, &after, chains.len()).is_gone() {
                basins.members.push(chains);
                basins.means.push(after.spin_means());
                continue;
            }
            let direction = remembered_direction(&before, &after, rng);
            let (earlier, later) = (project(&before, &direction), project(&after, &direction));
            let cut = best_cut(&later)?;
            // Chains that crossed belong to neither side.
            let side = |high: bool| -> Vec<usize> {
                let stayed = |&k: &usize| (earlier[k] > cut) == high && (later[k] > cut) == high;
                (0..chains.len()).filter(stayed).map(|k| chains[k]).collect()
            };
            let sides = [side(false), side(true)];
            let crossed = (chains.len() - sides[0].len() - sides[1].len()) as f64;
            let leak = crossed / (crossed + sides[0].len().min(sides[1].len()) as f64);
            if leak >= OPEN || basins.members.len() + parts.len() + 2 > MOST_BASINS {
                return None;
            }
            basins.are_closed &= leak < CLOSED;
            parts.extend(sides);
        }
        (basins.members.len() > 1).then_some(basins)
    }

    /// For each row of `spins`, the basin whose mean is nearest.
    pub fn classify(&self, spins: &BitMatrix) -> Vec<usize> {
        let closeness = |means: &Vec<f64>| {
            let offset: f64 = means.iter().map(|mean| mean + mean * mean / 2.0).sum();
            let doubled: Vec<_> = means.iter().map(|mean| 2.0 * *mean as f32).collect();
            project(spins, &doubled).into_iter().map(|sum| sum - offset as f32).collect()
        };
        let closeness: Vec<Vec<f32>> = self.means.iter().map(closeness).collect();
        let nearest = |row: usize| {
            (0..closeness.len()).max_by(|&a, &b| closeness[a][row].total_cmp(&closeness[b][row]))
        };
        (0..spins.rows()).filter_map(nearest).collect()
    }
}

/// The top eigenvector of the covariance between earlier and later spins.
fn remembered_direction(before: &BitMatrix, after: &BitMatrix, rng: &mut Rng) -> Vec<f32> {
    let mut direction: Vec<f32> =
        (0..after.columns()).map(|_| rng.random_range(-1.0..1.0)).collect();
    for (from, to) in [(after, before), (before, after)].into_iter().cycle().take(POWER_ITERATIONS)
    {
        let mut scores = project(from, &direction);
        let mean = scores.iter().sum::<f32>() / scores.len() as f32;
        let reach =
            scores.iter().fold(f32::MIN_POSITIVE, |reach, score| reach.max((score - mean).abs()));
        scores.iter_mut().for_each(|score| *score = (*score - mean) / reach);
        for (site, entry) in direction.iter_mut().enumerate() {
            let mut sums = [0.0; 32];
            for (scores, word) in scores.chunks(32).zip(to.words(site)) {
                sums.iter_mut()
                    .zip(scores)
                    .zip(0..)
                    .for_each(|((sum, score), bit)| *sum += score * (word >> bit & 1) as f32);
            }
            *entry = sums.iter().sum();
        }
    }
    direction
}

/// For each row, the sum of `direction` over its set bits.
fn project(spins: &BitMatrix, direction: &[f32]) -> Vec<f32> {
    let mut scores = vec![[0.0; 32]; spins.rows().div_ceil(32)];
    for (site, entry) in direction.iter().enumerate() {
        for (scores, word) in scores.iter_mut().zip(spins.words(site)) {
            scores
                .iter_mut()
                .zip(0..)
                .for_each(|(score, bit)| *score += entry * (word >> bit & 1) as f32);
        }
    }
    scores.as_flattened()[..spins.rows()].to_vec()
}

/// The threshold that leaves the most variance between its two sides, or `None` if all scores are
/// alike.
fn best_cut(scores: &[f32]) -> Option<f32> {
    let mut sorted: Vec<f64> = scores.iter().map(|&score| f64::from(score)).collect();
    sorted.sort_by(f64::total_cmp);
    let (count, total) = (sorted.len() as f64, sorted.iter().sum::<f64>());
    let (mut below, mut best) = (0.0, (0.0, None));
    for (score, low) in sorted[..sorted.len() - 1].iter().zip(1..) {
        below += score;
        let (low, high) = (f64::from(low), count - f64::from(low));
        let (low_mean, high_mean) = (below / low, (total - below) / high);
        let between = low * high * (high_mean - low_mean).powi(2);
        if between > best.0 {
            best = (between, Some(((low_mean + high_mean) / 2.0) as f32));
        }
    }
    best.1
}
