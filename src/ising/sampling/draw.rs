//! Drawing rows from a model.

use std::ops::ControlFlow;

use rand::SeedableRng;

use super::Ensemble;
use super::weighing::ERRORS;
use crate::backend::bits::BitMatrix;
use crate::backend::ising::GROUPED_ROWS;
use crate::backend::{Backend, on_backend, with_threads};
use crate::error::{Result, require};
use crate::ising::conditional::Graph;
use crate::ising::{Data, Model, Rng};
use crate::optim::watch::{Halt, Haltable, Progress, Watch};
use crate::wording::{list, quoted};

/// The most cells in a sample, and in the chains that draw it: 8 GiB, packed.
const MAX_CELLS: u64 = 1 << 36;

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

impl SampleSettings {
    /// Checks these settings for `model`, and runs `job` on their threads.
    pub(in crate::ising) fn run<T: Send>(
        &self,
        model: &Model,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
        job: impl FnOnce(&mut Watch) -> Haltable<T> + Send,
    ) -> Result<T> {
        require!(self.chains != Some(0), "the number of chains must be at least 1");
        require!(self.thin != Some(0), "thinning must be at least 1 sweep");
        let most = MAX_CELLS / model.variables() as u64 / 16;
        require!(
            self.chains.is_none_or(|chains| chains as u64 <= most),
            "at most {most} chains of this model can run"
        );
        with_threads(self.threads, || {
            job(&mut Watch::new(None, callback)).map_err(Halt::into_error)
        })
    }
}

/// Whether a sample's rows can be taken as draws from the model.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Mixing {
    /// Chains from extreme starts forgot them.
    Mixed,
    /// Chains mix only within separate modes, which were weighed by annealing and sampled in
    /// proportion.
    Weighed {
        /// The number of modes.
        modes: usize,
        /// How far the probability of any mode may be from the truth.
        error: f64,
    },
    /// Chains still remember their starts, so the weights of modes may be wrong.
    Unmixed,
}

impl Mixing {
    /// The standard error of a mode's probability, if modes were weighed.
    pub(in crate::ising) fn weight_error(self) -> f64 {
        match self {
            Self::Weighed { error, .. } => error / ERRORS,
            Self::Mixed | Self::Unmixed => 0.0,
        }
    }
}

/// Rows drawn from a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// The rows, with the model's names and coding.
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

    /// As [`Self::sample`], with a progress callback. If that breaks, the result is
    /// [`Error::Cancelled`](crate::Error::Cancelled).
    pub fn sample_with(
        &self,
        rows: usize,
        settings: &SampleSettings,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
    ) -> Result<Sample> {
        self.sample_given(rows, &[], settings, callback)
    }

    /// As [`Self::sample_with`], from the law that the rest have when some variables are fixed.
    ///
    /// Each of `given` is a variable's name, and whether it is +1.
    ///
    /// ```
    /// use std::ops::ControlFlow::Continue;
    /// use spinfit::ising::{Model, SampleSettings};
    ///
    /// let model = Model::new(vec![0.0, 0.0], [(0, 1, 20.0)])?;
    /// let sample = model.sample_given(100, &[("x0", true)], &SampleSettings::default(), |_| Continue(()))?;
    /// assert_eq!(sample.data.get(99, 1), Some(true));
    /// # Ok::<(), spinfit::Error>(())
    /// ```
    pub fn sample_given(
        &self,
        rows: usize,
        given: &[(&str, bool)],
        settings: &SampleSettings,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
    ) -> Result<Sample> {
        require!(rows > 0, "the number of rows must be at least 1");
        let most = MAX_CELLS / self.variables() as u64;
        require!(
            rows as u64 <= most,
            "at most {most} rows of this model fit in a sample, not {rows}"
        );
        let fixed = self.fixed_spins(given)?;
        let free: Vec<_> = (0..fixed.len()).filter(|&variable| fixed[variable].is_none()).collect();
        require!(!free.is_empty(), "every variable is given, so there is nothing to draw");
        let model = Graph::of(self).given(&free, |variable| fixed[variable] == Some(true));

        let sweeps = settings.burn_in.unwrap_or(64) as f64
            * settings.chains.unwrap_or(GROUPED_ROWS) as f64
            + settings.thin.unwrap_or(16) as f64 * rows as f64;
        settings.run(self, callback, |watch| {
            Ok(on_backend!(settings.backend, model.features.core_seconds(sweeps), kernels => {
                let rng = &mut Rng::seed_from_u64(settings.seed);
                let mut ensemble =
                    Ensemble::new(kernels, &model, settings, rng, watch).map_err(Halt::into_error)?;
                let ones = with_fixed(ensemble.draw(rows, watch).map_err(Halt::into_error)?, &fixed);
                let data = Data::from_bits(ones)?.with_names(self.names().to_vec())?;
                let Ensemble { sampler, mixing, burn_in, thin, .. } = ensemble;
                let data = data.with_plus_one(self.plus_one().unwrap_or("1").into());
let data = data.with_legend(self.legend().clone());
                Ok(Sample { data, mixing, chains: sampler.count(), burn_in, thin })
            })?)
        })
    }

    /// For each variable, the spin that `given` holds it at.
    fn fixed_spins(&self, given: &[(&str, bool)]) -> Result<Vec<Option<bool>>> {
        let mut fixed = vec![None; self.variables()];
        for &(name, is_plus) in given {
            let named: Vec<_> = (0..fixed.len()).filter(|&k| self.names()[k] == name).collect();
            require!(
                named.len() == 1,
                "{} must be the name of exactly one of {}",
                quoted(name),
                list(self.names())
            );
            require!(fixed[named[0]].replace(is_plus).is_none(), "{} is given twice", quoted(name));
        }
        Ok(fixed)
    }
}

/// `drawn`, with a constant column put in for each fixed spin.
fn with_fixed(drawn: BitMatrix, fixed: &[Option<bool>]) -> BitMatrix {
    if drawn.columns() == fixed.len() {
        return drawn;
    }
    let constants = BitMatrix::from_fn(drawn.rows(), 2, |_, column| column == 1);
    let mut free = (0..drawn.columns()).map(|column| drawn.column(column));
    let columns = fixed.iter().filter_map(|spin| match spin {
        Some(is_plus) => Some(constants.column(usize::from(*is_plus))),
        None => free.next(),
    });
    BitMatrix::from_lines(drawn.rows(), fixed.len(), columns.flatten().copied().collect())
}
