//! Drawing rows from a model.

use std::ops::ControlFlow;

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::{Basins, BurnIn, Sampler, Weight, extreme_starts, weigh};
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{CHAIN_BLOCK, Chains, GROUPED_ROWS, IsingKernels};
use crate::backend::{Backend, on_backend, with_threads};
use crate::error::{Error, Result, require};
use crate::ising::centred::Centred;
use crate::ising::{Data, Model, Rng};
use crate::optim::watch::{Halt, Haltable, Progress, Stage, Watch};

/// The most cells in a sample, and in the chains that draw it: 8 GiB, packed.
const MAX_CELLS: u64 = 1 << 36;
/// Annealing aims to know the weight of each mode to within this.
const WEIGHT_TOLERANCE: f64 = 0.01;
/// Weights less sure than this are not claimed to be right.
const WEIGHT_LIMIT: f64 = 0.05;

/// How to draw from a model. The defaults need no tuning.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SampleSettings {
    /// Independent chains, rounded up to a multiple of 512. Rows are taken from each in turn.
    pub chains: Option<usize>,
    /// Sweeps before the first row. By default, until chains from extreme starts forget them.
    pub burn_in: Option<usize>,
    /// Sweeps between the rows of one chain. By default, half the time that chains take to forget.
    pub thin: Option<usize>,
    /// The same seed gives the same rows, on any number of threads.
    pub seed: u64,
    /// Where the chains run.
    pub backend: Backend,
    /// CPU threads. By default, those of the current rayon pool.
    pub threads: Option<usize>,
}

/// Whether a sample's rows can be taken as draws from the model.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Mixing {
    /// Chains from extreme starts forgot them.
    Mixed,
    /// Chains mix only within separate modes, which were weighed by annealing and sampled in proportion.
    Weighed {
        /// The number of modes.
        modes: usize,
        /// How far the probability of any mode may be from the truth.
        error: f64,
    },
    /// Chains still remember their starts, so the weights of modes may be wrong.
    Unmixed,
}

/// Rows drawn from a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// The rows, with the model's names.
    pub data: Data,
    /// Whether they can be believed.
    pub mixing: Mixing,
    /// The chains that were run.
    pub chains: usize,
    /// The sweeps before the first row.
    pub burn_in: usize,
    /// The sweeps between the rows of one chain.
    pub thin: usize,
}

impl Model {
    /// Draws `rows` rows by Gibbs sampling. Check [`Sample::mixing`] before relying on them.
    ///
    /// ```
    /// use spinfit::ising::{Mixing, Model, SampleSettings};
    ///
    /// let model = Model::new(vec![0.0, 0.0], [(0, 1, 1.0)])?;
    /// let sample = model.sample(1000, &SampleSettings::default())?;
    /// assert_eq!((sample.data.rows(), sample.mixing), (1000, Mixing::Mixed));
    /// # Ok::<(), spinfit::Error>(())
    /// ```
    pub fn sample(&self, rows: usize, settings: &SampleSettings) -> Result<Sample> {
        self.sample_with(rows, settings, |_| ControlFlow::Continue(()))
    }

    /// As [`Self::sample`], with a progress callback. If that breaks, the result is [`Error::Cancelled`].
    pub fn sample_with(
        &self,
        rows: usize,
        settings: &SampleSettings,
        mut callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
    ) -> Result<Sample> {
        require!(rows > 0, "the number of rows must be at least 1");
        require!(settings.chains != Some(0), "the number of chains must be at least 1");
        require!(settings.thin != Some(0), "thinning must be at least 1 sweep");
        let most = MAX_CELLS / self.variables() as u64;
        require!(
            rows as u64 <= most,
            "at most {most} rows of this model fit in a sample, not {rows}"
        );
        require!(
            settings.chains.is_none_or(|chains| chains as u64 <= most / 16),
            "at most {} chains of this model can run",
            most / 16
        );

        let model = Centred::of(self);
        let sweeps = settings.burn_in.unwrap_or(64) as f64
            * settings.chains.unwrap_or(GROUPED_ROWS) as f64
            + settings.thin.unwrap_or(16) as f64 * rows as f64;
        let mut sample = with_threads(settings.threads, || {
            let mut watch = Watch::new(None, &mut callback);
            on_backend!(settings.backend, model.features.core_seconds(sweeps), kernels => {
                draw(kernels, &model, rows, settings, &mut watch).map_err(|halt| match halt {
                    Halt::Failed(error) => error,
                    Halt::Stopped(_) => Error::Cancelled,
                })
            })
        })?;
        sample.data = sample.data.with_names(self.names().to_vec())?;
        Ok(sample)
    }
}

fn draw<K: IsingKernels>(
    kernels: &K,
    model: &Centred,
    rows: usize,
    settings: &SampleSettings,
    watch: &mut Watch,
) -> Haltable<Sample> {
    let rng = &mut Rng::seed_from_u64(settings.seed);
    let default_chains = kernels.fewest_chains(model.sites()).max(GROUPED_ROWS);
    let chains =
        settings.chains.map_or(default_chains, |chains| chains.next_multiple_of(CHAIN_BLOCK));
    watch.progress.stage = Stage::BurningIn;
    let mut burn_in = BurnIn::new(kernels, model, extreme_starts(chains, model.sites(), rng), rng)?;
    let (mut sweeps, forgetting, basins) = forget(&mut burn_in, settings.burn_in, rng, watch)?;
    let thin = settings.thin.unwrap_or(forgetting.div_ceil(2).max(1));

    let mut mixing = if burn_in.has_mixed() { Mixing::Mixed } else { Mixing::Unmixed };
    if let Some(basins) = basins {
        let (spins, error) = share_out(kernels, model, &basins, &burn_in.spins, rng, watch)?;
        burn_in.sampler = Sampler::of(kernels, model, &burn_in.clusters, &spins, rng)?;
        // Copies of one chain need time to part.
        burn_in.sampler.run(forgetting, watch)?;
        sweeps += forgetting;
        if error <= WEIGHT_LIMIT {
            mixing = Mixing::Weighed { modes: basins.means.len(), error };
        }
    }

    watch.progress.stage = Stage::Sampling;
    let mut ones = BitMatrix::zeros(rows, model.sites());
    for first in (0..rows).step_by(chains) {
        watch.progress.fraction = first as f64 / rows as f64;
        burn_in.sampler.run(if first == 0 { 0 } else { thin }, watch)?;
        ones.write_rows(first, &burn_in.sampler.chains.spins()?);
    }
    Ok(Sample { data: Data::from_bits(ones)?, mixing, chains, burn_in: sweeps, thin })
}

/// Burns in for `fixed` sweeps, or until the chains mix or are seen to be trapped. Returns the sweeps
/// made, the sweeps in which chains forget, and the basins that hold them apart.
fn forget<K: IsingKernels>(
    burn_in: &mut BurnIn<K>,
    fixed: Option<usize>,
    rng: &mut Rng,
    watch: &mut Watch,
) -> Haltable<(usize, usize, Option<Basins>)> {
    let (mut sweeps, mut forgetting) = (0, None);
    while fixed != Some(sweeps) {
        let mut stage = burn_in.next_stage();
        if let Some(fixed) = fixed {
            // The last stage takes all that is left, rather than leave one too short to show mixing.
            stage = if forgetting.is_some() || 3 * stage > fixed - sweeps {
                fixed - sweeps
            } else {
                stage
            };
            watch.progress.fraction = sweeps as f64 / fixed as f64;
        }
        let had_mixed = burn_in.has_mixed();
        burn_in.run_stage(stage, rng, watch)?;
        sweeps += stage;
        if burn_in.has_mixed() {
            forgetting.get_or_insert(stage);
            // Extreme starts can all fall together and then drift as one, so one quiet stage is not enough.
            if fixed.is_none() && had_mixed {
                break;
            }
        } else {
            forgetting = None;
            let is_last = fixed.map_or_else(|| burn_in.is_hopeless(), |fixed| fixed == sweeps);
            let basins = (is_last || fixed.is_none()).then(|| burn_in.basins(rng)).flatten();
            if is_last || basins.as_ref().is_some_and(|basins| basins.are_closed) {
                // Chains that never mix gain nothing from thinning that long.
                return Ok((sweeps, stage.min(256), basins));
            }
        }
    }
    Ok((sweeps, forgetting.unwrap_or(0), None))
}

/// Chains redrawn from the basins in proportion to their weights, and the error of those weights.
fn share_out<K: IsingKernels>(
    kernels: &K,
    model: &Centred,
    basins: &Basins,
    spins: &BitMatrix,
    rng: &mut Rng,
    watch: &mut Watch,
) -> Haltable<(BitMatrix, f64)> {
    let error = |weights: &[Weight]| {
        weights.iter().map(|weight| (weight.high - weight.low) / 2.0).fold(0.0, f64::max)
    };
    let weights =
        weigh(kernels, model, basins, |weights| error(weights) <= WEIGHT_TOLERANCE, rng, watch)?;

    // Systematic resampling gives each basin its share of the chains to within one.
    let (mut chosen, mut quota) = (Vec::new(), rng.random::<f64>());
    for (members, weight) in basins.members.iter().zip(&weights) {
        quota += weight.estimate * spins.rows() as f64;
        while chosen.len() < (quota as usize).min(spins.rows()) {
            chosen.extend(members.choose(rng));
        }
    }
    chosen.resize(spins.rows(), basins.members[0][0]);
    chosen.shuffle(rng);
    Ok((spins.select_rows(&chosen), error(&weights)))
}
