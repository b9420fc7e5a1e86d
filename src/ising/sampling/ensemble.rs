//! Chains that have been brought to equilibrium, with each mode given its share of them.

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::{Basins, BurnIn, Mixing, SampleSettings, Sampler, Weight, extreme_starts, weigh};
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{CHAIN_BLOCK, Chains, GROUPED_ROWS, IsingKernels};
use crate::ising::Rng;
use crate::ising::centred::Centred;
use crate::optim::watch::{Haltable, Stage, Watch};

/// Annealing aims to know the weight of each mode to within this.
const WEIGHT_TOLERANCE: f64 = 0.01;
/// Weights less sure than this are not claimed to be right.
const WEIGHT_LIMIT: f64 = 0.05;
/// Chains that never mix gain nothing from being thinned for longer than this.
const LONGEST_UNMIXED_LAG: usize = 256;

pub struct Ensemble<K: IsingKernels> {
    pub sampler: Sampler<K>,
    pub mixing: Mixing,
    /// The sweeps that were made.
    pub burn_in: usize,
    /// The sweeps to make between draws.
    pub thin: usize,
    /// The mean spins of the heaviest mode, and its probability. Chains that mix are one mode.
    pub centre: Vec<f64>,
    pub centre_weight: f64,
}

impl<K: IsingKernels> Ensemble<K> {
    pub fn new(
        kernels: &K,
        model: &Centred,
        settings: &SampleSettings,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Self> {
        let default_chains = kernels.fewest_chains(model.sites()).max(GROUPED_ROWS);
        let chains =
            settings.chains.map_or(default_chains, |chains| chains.next_multiple_of(CHAIN_BLOCK));
        watch.progress.stage = Stage::BurningIn;
        let start = extreme_starts(chains, model.sites(), rng);
        let mut burn_in = BurnIn::new(kernels, model, start, rng)?;
        let Forgetting { sweeps, lag, basins } =
            forget(&mut burn_in, settings.burn_in, rng, watch)?;
        let mut ensemble = Self {
            mixing: if burn_in.has_mixed() { Mixing::Mixed } else { Mixing::Unmixed },
            burn_in: sweeps,
            thin: settings.thin.unwrap_or(lag.div_ceil(2).max(1)),
            centre: burn_in.spins.spin_means(),
            centre_weight: 1.0,
            sampler: burn_in.sampler,
        };
        let Some(basins) = basins else { return Ok(ensemble) };

        let is_precise = |weights: &[Weight]| largest_error(weights) <= WEIGHT_TOLERANCE;
        let weights = weigh(kernels, model, &basins, is_precise, rng, watch)?;
        let spins = share_out(&basins, &weights, &burn_in.spins, rng);
        ensemble.sampler = Sampler::of(kernels, model, &burn_in.clusters, &spins, rng)?;
        // Copies of one chain need time to part.
        ensemble.sampler.run(lag, watch)?;
        ensemble.burn_in += lag;
        let error = largest_error(&weights);
        if error <= WEIGHT_LIMIT {
            ensemble.mixing = Mixing::Weighed { modes: weights.len(), error };
        }
        let modes = basins.means.into_iter().zip(weights.iter().map(|weight| weight.estimate));
        if let Some(heaviest) = modes.max_by(|a, b| a.1.total_cmp(&b.1)) {
            (ensemble.centre, ensemble.centre_weight) = heaviest;
        }
        Ok(ensemble)
    }

    /// Rows from each chain in turn.
    pub fn draw(&mut self, rows: usize, watch: &mut Watch) -> Haltable<BitMatrix> {
        watch.progress.stage = Stage::Sampling;
        let mut ones = BitMatrix::zeros(rows, self.centre.len());
        for first in (0..rows).step_by(self.sampler.count()) {
            watch.progress.fraction = first as f64 / rows as f64;
            self.sampler.run(if first == 0 { 0 } else { self.thin }, watch)?;
            ones.write_rows(first, &self.sampler.chains.spins()?);
        }
        Ok(ones)
    }
}

/// How a burn-in ended.
struct Forgetting {
    /// The sweeps that were made.
    sweeps: usize,
    /// The sweeps in which chains forget their starts.
    lag: usize,
    /// What holds the chains apart, if they did not mix.
    basins: Option<Basins>,
}

/// Burns in for `fixed` sweeps, or until the chains mix or are seen to be trapped.
fn forget<K: IsingKernels>(
    burn_in: &mut BurnIn<K>,
    fixed: Option<usize>,
    rng: &mut Rng,
    watch: &mut Watch,
) -> Haltable<Forgetting> {
    let (mut sweeps, mut lag) = (0, None);
    while fixed != Some(sweeps) {
        let mut stage = burn_in.next_stage();
        if let Some(fixed) = fixed {
            // The last stage takes all that is left, rather than leave one too short to show
            // mixing.
            stage =
                if lag.is_some() || 3 * stage > fixed - sweeps { fixed - sweeps } else { stage };
            watch.progress.fraction = sweeps as f64 / fixed as f64;
        }
        let had_mixed = burn_in.has_mixed();
        burn_in.run_stage(stage, rng, watch)?;
        sweeps += stage;
        if burn_in.has_mixed() {
            lag.get_or_insert(stage);
            // Extreme starts can all fall together and then drift as one, so one quiet stage is not
            // enough.
            if fixed.is_none() && had_mixed {
                break;
            }
        } else {
            lag = None;
            let is_last = fixed.map_or_else(|| burn_in.is_hopeless(), |fixed| fixed == sweeps);
            let basins = (is_last || fixed.is_none()).then(|| burn_in.basins(rng)).flatten();
            if is_last || basins.as_ref().is_some_and(|basins| basins.are_closed) {
                return Ok(Forgetting { sweeps, lag: stage.min(LONGEST_UNMIXED_LAG), basins });
            }
        }
    }
    Ok(Forgetting { sweeps, lag: lag.unwrap_or(0), basins: None })
}

fn largest_error(weights: &[Weight]) -> f64 {
    weights.iter().map(|weight| (weight.high - weight.low) / 2.0).fold(0.0, f64::max)
}

/// Chains redrawn from the basins in proportion to their weights.
fn share_out(basins: &Basins, weights: &[Weight], spins: &BitMatrix, rng: &mut Rng) -> BitMatrix {
    // Systematic resampling gives each basin its share of the chains to within one.
    let (mut chosen, mut quota) = (Vec::new(), rng.random::<f64>());
    for (members, weight) in basins.members.iter().zip(weights) {
        quota += weight.estimate * spins.rows() as f64;
        while chosen.len() < (quota as usize).min(spins.rows()) {
            chosen.extend(members.choose(rng));
        }
    }
    chosen.resize(spins.rows(), basins.members[0][0]);
    chosen.shuffle(rng);
    spins.select_rows(&chosen)
}
