//! Brings chains to equilibrium, and makes sure that no mode that matters is hidden from them.

use super::Certifier;
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{CHAIN_BLOCK, GROUPED_ROWS, IsingKernels};
use crate::ising::centred::Centred;
use crate::ising::fit::completion::Gaps;
use crate::ising::sampling::{Basins, BurnIn, Snapshots, Weight, extreme_starts, weigh};
use crate::ising::{Obstacle, Rng};
use crate::optim::watch::{Haltable, Watch};

/// The screening sample holds at most this many rows, and this many cells (512 MiB).
const SCREEN_ROWS: usize = 1 << 20;
const SCREEN_CELLS: u64 = 1 << 32;
/// A long stage is recorded this often if memory allows, to average away the fast part of the
/// noise.
const SCREEN_SNAPSHOTS: usize = 128;
/// The share of the tolerance that a mode outside the samples may account for.
const HIDDEN_SHARE: f64 = 0.5;

/// Chains at equilibrium, and a sample from them.
pub struct Equilibrium<K: IsingKernels> {
    pub spins: BitMatrix,
    pub clusters: Vec<Vec<u32>>,
    pub mixing_sweeps: usize,
    pub sample: K::Bits,
    pub shape: Snapshots,
}

impl<K: IsingKernels> Certifier<'_, K> {
    pub(super) fn equilibrate(
        &self,
        model: &Centred,
        spins: &BitMatrix,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Result<Equilibrium<K>, Obstacle>> {
        let chains = self.kernels.fewest_chains(model.sites()).max(GROUPED_ROWS);
        let scouts = extreme_starts(CHAIN_BLOCK, model.sites(), rng);
        let mut burn_in = BurnIn::new(
            self.kernels,
            model,
            BitMatrix::concatenate(&[&spins.cycle_rows(chains), &scouts]),
            rng,
        )?;
        let (fewest, most) = self.screen_snapshots(chains);
        let mut mixing_sweeps = None;
        while !burn_in.is_hopeless() {
            let stage = burn_in.next_stage();
            if stage < fewest {
                burn_in.run_stage(stage, rng, watch)?;
                mixing_sweeps = burn_in.has_mixed().then(|| mixing_sweeps.unwrap_or(stage));
                continue;
            }
            let shape = Snapshots { chains, count: stage.min(most), thin: stage.div_ceil(most) };
            let mut sample = self.kernels.empty_bits(shape.rows(), model.sites())?;
            burn_in
                .run_stage_with(stage, rng, |sampler| sampler.record(&mut sample, shape, watch))?;

            if !burn_in.has_mixed() {
                mixing_sweeps = None;
                let basins = burn_in.first_have_mixed(chains).then(|| burn_in.basins(rng));
                let Some(basins) = basins.flatten() else { continue };
                match self.hidden_weight(model, &basins, chains, rng, watch)? {
                    Some(weight) if basins.are_closed => {
                        return Ok(Err(Obstacle::HiddenMode { weight }));
                    }
                    // Chains cross, so a longer run will find the mode.
                    Some(_) => continue,
                    None => {}
                }
            }
            let (spins, clusters) = (burn_in.spins.cycle_rows(chains), burn_in.clusters);
            let mixing_sweeps = mixing_sweeps.unwrap_or(stage);
            return Ok(Ok(Equilibrium { spins, clusters, mixing_sweeps, sample, shape }));
        }
        Ok(Err(Obstacle::SlowMixing { sweeps: burn_in.stage }))
    }

    /// The fewest snapshots that clear most pairs without an edge, and the most worth taking.
    /// Both are powers of two.
    fn screen_snapshots(&self, chains: usize) -> (usize, usize) {
        let objective = self.objective;
        // These are in standard deviations of a typical feature. By chance alone, few pairs have a
        // covariance beyond three standard errors.
        let (penalty, data_error) = (objective.typical_penalty(), objective.rows().sqrt().recip());
        let slack = objective.settings.tolerance * penalty.max(data_error);
        let room = (penalty + slack - 3.0 * data_error).max(slack);
        // The error of completed rows is added to that of the model's.
        let spread = 1.0 + objective.gaps.as_ref().map_or(0.0, Gaps::largest_spread);
        let usual = (self.next_confidence(1).errors * spread / room).powi(2);
        let wanted = (usual * self.screen_growth as f64) as usize;

        let most_rows = SCREEN_ROWS.min((SCREEN_CELLS / objective.sites() as u64) as usize);
        let limit = 1 << (most_rows / chains).max(1).ilog2();
        let fewest = (wanted.min(most_rows) / chains).next_power_of_two().min(limit);
        (fewest, fewest.max(SCREEN_SNAPSHOTS.min(limit)))
    }

    /// The weight of the modes that the first `chains` chains miss, if they could shift a residual
    /// by much.
    fn hidden_weight(
        &self,
        model: &Centred,
        basins: &Basins,
        chains: usize,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Option<f64>> {
        let own =
            |basin: usize| basins.members[basin].iter().filter(|&&chain| chain < chains).count();
        let main = (0..basins.means.len()).max_by_key(|&basin| own(basin)).unwrap_or(0);
        let leverages: Vec<f64> =
            basins.means.iter().map(|means| self.leverage(means, &basins.means[main])).collect();
        let shift = |weights: &[Weight], end: fn(&Weight) -> f64| -> f64 {
            weights.iter().zip(&leverages).map(|(weight, leverage)| end(weight) * leverage).sum()
        };
        let allowed = HIDDEN_SHARE * self.objective.settings.tolerance;
        let is_harmless = |weights: &[Weight]| shift(weights, |weight| weight.high) <= allowed;
        let is_decided = |weights: &[Weight]| {
            is_harmless(weights) || shift(weights, |weight| weight.low) > allowed
        };
        let weights = weigh(self.kernels, model, basins, is_decided, rng, watch)?;
        Ok((!is_harmless(&weights)).then(|| 1.0 - weights[main].estimate))
    }

    /// Roughly the most units by which a residual would move if all weight went from one mode to
    /// another.
    fn leverage(&self, to: &[f64], from: &[f64]) -> f64 {
        let leverage = |(site, (to, from)): (usize, (&f64, &f64))| {
            let shift = (to - from).abs();
            let pair_unit = self.objective.pair_term(&[site as u32; 2], 0.0).unit;
            (shift / self.objective.field_term(site).unit).max(shift * shift / pair_unit)
        };
        to.iter().zip(from).enumerate().map(leverage).fold(0.0, f64::max)
    }
}
