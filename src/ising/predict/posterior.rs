//! The law of a connected group of one row's missing cells, given the rest of the row.

use crate::backend::bits::BitMatrix;
use crate::backend::cpu::Cpu;
use crate::ising::centred::Centred;
use crate::ising::conditional::Law;
use crate::ising::sampling::Ensemble;
use crate::ising::{Measured, Mixing, Rng, SampleSettings};
use crate::optim::watch::{Haltable, Watch};

/// Draws from each chain.
const SNAPSHOTS: usize = 4;
/// States that were never drawn weigh less than this many draws, at 95% confidence.
const UNSEEN_DRAWS: f64 = 3.0;
/// Shifts that sum to more could revive states too rare for f64.
const LARGEST_REWEIGHTED: f64 = 300.0;

pub enum Posterior {
    Enumerated { model: Centred, law: Law },
    Sampled { draws: BitMatrix, mixing: Mixing },
}

/// The logarithm of the factor by which a change of fields multiplies the partition function.
pub struct Tilt {
    pub gain: f64,
    /// How much states that were never drawn could add to it.
    pub slack: f64,
}

impl Posterior {
    pub fn of(
        model: Centred,
        settings: &SampleSettings,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Self> {
        if model.sites() <= Law::MOST_SITES_PER_ROW {
            return Ok(Self::Enumerated { law: Law::watched(&model, watch)?, model });
        }

        let mut ensemble = Ensemble::new(&Cpu::new(), &model, settings, rng, watch)?;
        let draws = ensemble.draw(SNAPSHOTS * ensemble.sampler.count(), watch)?;
        Ok(Self::Sampled { draws, mixing: ensemble.mixing })
    }

    pub fn has_mixed(&self) -> bool {
        !matches!(self, Self::Sampled { mixing: Mixing::Unmixed, .. })
    }

    /// For each site, the probability that it is +1.
    pub fn into_marginals(self) -> Vec<Measured> {
        match self {
            Self::Enumerated { law, .. } => {
                law.into_marginals().into_iter().map(Measured::exact).collect()
            }
            Self::Sampled { draws, mixing } => (0..draws.columns())
                .map(|site| share_of_ones(draws.words(site)).blurred(mixing.weight_error()))
                .collect(),
        }
    }

    /// `shifts` lists distinct sites, each with what is added to its field.
    pub fn tilt(&self, shifts: &[(usize, f64)]) -> Tilt {
        // Each state's gain is taken as a share of the largest that any could have.
        let largest: f64 = shifts.iter().map(|(_, shift)| shift.abs()).sum();
        let shares = shifts.iter().map(|&(site, shift)| {
            let loss = (-2.0 * shift.abs()).exp();
            (site, if shift > 0.0 { [loss, 1.0] } else { [1.0, loss] })
        });
        match self {
            Self::Enumerated { model, law } if largest > LARGEST_REWEIGHTED => {
                let mut tilted = model.clone();
                shifts.iter().for_each(|&(site, shift)| tilted.parameters[site] += shift);
                Tilt { gain: Law::of(&tilted).log_z - law.log_z, slack: 0.0 }
            }
            Self::Enumerated { model, law } => {
                let mut factors = vec![[1.0; 2]; model.sites()];
                shares.for_each(|(site, share)| factors[site] = share);
                Tilt { gain: largest + law.mean_product(&factors).ln(), slack: 0.0 }
            }
            Self::Sampled { draws, .. } => {
                let mut weights = vec![1.0; draws.rows()];
                for (site, factors) in shares {
                    for (weights, word) in weights.chunks_mut(32).zip(draws.words(site)) {
                        for (bit, weight) in weights.iter_mut().enumerate() {
                            *weight *= factors[(word >> bit & 1) as usize];
                        }
                    }
                }
                let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
                let gain = largest + total.ln() - (draws.rows() as f64).ln();
                Tilt { gain, slack: (total + UNSEEN_DRAWS).ln() - total.ln() }
            }
        }
    }
}

/// `words` holds [`SNAPSHOTS`] snapshots of the same independent chains, one after another.
fn share_of_ones(words: &[u32]) -> Measured {
    let snapshots = || words.chunks(words.len() / SNAPSHOTS);
    let both = |first: &[u32], second: &[u32]| -> f64 {
        first.iter().zip(second).map(|(a, b)| (a & b).count_ones()).sum::<u32>().into()
    };
    let (draws, ones) = (32.0 * words.len() as f64, both(words, words));
    // Summed over the chains, the square of a chain's count of ones.
    let squares: f64 = snapshots().flat_map(|a| snapshots().map(move |b| both(a, b))).sum();
    let chains = draws / SNAPSHOTS as f64;
    let spread = (squares - ones * ones / chains) * chains / (chains - 1.0) / draws;
    // Half a draw of each kind keeps what was never seen from being called impossible.
    let value = (ones + 0.5) / (draws + 1.0);
    Measured { value, error: (spread.max(value * (1.0 - value)) / draws).sqrt() }
}
