//! The log-likelihood of each model on a path, by thermodynamic integration from the one before.
//!
//! On the line between two models, its slope is the mean of their log ratio in the data less its
//! mean under the model. Chains go out along the line and back, so that their lag cancels to first
//! order. The error grows with the distance between the models, so it is least where the choice is
//! closest.

use rand::RngExt;

use super::completion::Completion;
use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::cpu::Cpu;
use crate::backend::ising::{Chains, Features, IsingKernels};
use crate::ising::centred::Centred;
use crate::ising::sampling::{Sampler, slow_clusters};
use crate::ising::{Data, Model, Rng};
use crate::optim::watch::{Haltable, Watch};

/// The places on the line where the slope is measured, each way.
const NODES: usize = 32;
/// Sweeps at each node. They rise while the lag is more than this many standard errors.
const FEWEST_SWEEPS: usize = 2;
const MOST_SWEEPS: usize = 32;
const LAG_ERRORS: f64 = 4.0;
/// The first node gets the sweeps of this many.
const WARM_UP_NODES: usize = 8;
/// The criterion's error grows with the rows, so the chains do too.
const ROWS_PER_CHAIN: usize = 4;
const MOST_CHAINS: usize = 1 << 15;

/// A variable's observed cells at +1 and at -1.
fn counts(data: &Data, variable: usize) -> [f64; 2] {
    let gaps = data.missing().map_or(0, |missing| missing.count_ones(variable));
    let ones = data.ones().count_ones(variable);
    [ones as f64, (data.rows() - gaps - ones) as f64]
}

/// The refit with no edges.
pub fn independent(data: &Data) -> Result<Model> {
    let field = |variable| {
        let [plus, minus] = counts(data, variable);
        ((plus + 0.5) / (minus + 0.5)).ln() / 2.0
    };
    Model::new((0..data.variables()).map(field).collect(), [(0, 0, 0.0); 0])
}

/// The mean log-likelihood of `data` under a model with no edges.
pub fn without_edges(model: &Model, data: &Data) -> f64 {
    let terms = model.fields().iter().enumerate().map(|(variable, field)| {
        let [plus, minus] = counts(data, variable);
        (plus - minus) * field - (plus + minus) * (2.0 * field.cosh()).ln()
    });
    terms.sum::<f64>() / data.rows() as f64
}

/// An estimate of a change in the mean log-likelihood.
#[derive(Default)]
pub struct Change {
    pub mean: f64,
    /// Its standard error over the chains.
    noise: f64,
    /// How far each way alone is from it.
    lag: f64,
}

impl Change {
    pub fn error(&self) -> f64 {
        self.noise.hypot(self.lag)
    }
}

/// Of one table, under models of the same or another.
pub struct Likelihood<'a> {
    fitted: &'a Data,
    scored: Completion<'a>,
}

impl<'a> Likelihood<'a> {
    /// `first` is where the path starts.
    pub fn new(fitted: &'a Data, scored: &'a Data, first: &Model, rng: &mut Rng) -> Result<Self> {
        Ok(Self { fitted, scored: Completion::under(scored, first, rng)? })
    }

    pub fn change(
        &mut self,
        from: &Model,
        to: &Model,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Change> {
        let (ends, spins) = ([from, to].map(Centred::of), self.starts(from, rng)?);
        let mut sweeps = FEWEST_SWEEPS;
        loop {
            let change = self.integrate(&ends, &spins, sweeps, rng, watch)?;
            if change.lag <= LAG_ERRORS * change.noise || sweeps >= MOST_SWEEPS {
                return Ok(change);
            }
            sweeps *= 4;
        }
    }

    /// Out to `end` and back, with `sweeps` sweeps at each node.
    fn integrate(
        &mut self,
        [start, end]: &[Centred; 2],
        spins: &BitMatrix,
        sweeps: usize,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Change> {
        let mut pairs = [&start.features.pairs[..], &end.features.pairs].concat();
        pairs.sort();
        pairs.dedup();
        let features = Features { centres: end.features.centres.clone(), pairs };
        let from = start.parameters_in(&features);
        let direction: Vec<f64> =
            end.parameters_in(&features).iter().zip(&from).map(|(to, from)| to - from).collect();

        let cpu = Cpu::new();
        let mut sampler = Sampler::new(&cpu, &features, &slow_clusters(end, spins)?, spins, rng)?;
        // For each way, each chain's estimate of the change.
        let mut changes = [0, 1].map(|_| vec![0.0; spins.rows()]);
        for step in 0..2 * NODES {
            let place = (step.min(2 * NODES - 1 - step) as f64 + 0.5) / NODES as f64;
            let parameters: Vec<f64> =
                from.iter().zip(&direction).map(|(from, change)| from + place * change).collect();
            let sweeps = if step == 0 { WARM_UP_NODES * sweeps } else { sweeps };
            sampler.chains.set_parameters(&parameters)?;
            sampler.run(sweeps, watch)?;
            self.scored.sweep(&Centred::sparse(&features, &parameters), sweeps, rng)?;

            let means = cpu.feature_means(&features, &self.scored.bits);
            let seen: f64 = means.iter().zip(&direction).map(|(mean, change)| mean * change).sum();
            let drawn = sampler.chains.log_weights(&direction)?;
            for (change, drawn) in changes[step / NODES].iter_mut().zip(drawn) {
                *change += (seen - f64::from(drawn)) / NODES as f64;
            }
        }

        let chains = spins.rows() as f64;
        let [out, back] = changes.each_ref().map(|way| way.iter().sum::<f64>() / chains);
        let mean = (out + back) / 2.0;
        let both_ways = changes[0].iter().zip(&changes[1]).map(|(out, back)| (out + back) / 2.0);
        let squares: f64 = both_ways.map(|own| (own - mean).powi(2)).sum();
        Ok(Change { mean, noise: squares.sqrt() / chains, lag: (out - back).abs() / 2.0 })
    }

    /// Rows of the fitted data, which start each mode with its share of the chains.
    fn starts(&self, model: &Model, rng: &mut Rng) -> Result<BitMatrix> {
        let (rows, fewest) = (self.fitted.rows(), Cpu::new().fewest_chains(model.variables()));
        let chains = (rows / ROWS_PER_CHAIN).next_power_of_two().clamp(fewest, MOST_CHAINS);
        let picks: Vec<usize> = (0..chains).map(|_| rng.random_range(0..rows)).collect();
        Ok(Completion::under(&self.fitted.select_rows(&picks), model, rng)?.bits.into_owned())
    }
}
