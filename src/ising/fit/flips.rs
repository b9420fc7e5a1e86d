//! Chooses the sets of sites that each round of a fit flips as one.

use super::data_rows::revealing_rows;
use super::objective::Objective;
use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::ising::GROUPED_ROWS;
use crate::ising::Rng;
use crate::ising::centred::Centred;
use crate::ising::sampling::slow_clusters;

#[derive(Default)]
pub struct Flips {
    found_last: Vec<Vec<u32>>,
}

impl Flips {
    /// For the round that starts from `model`, with its chains at `spins`.
    pub fn next(
        &mut self,
        objective: &Objective,
        model: &Centred,
        spins: &BitMatrix,
        rng: &mut Rng,
    ) -> Result<Vec<Vec<u32>>> {
        if !objective.settings.refit && !objective.settings.standardize {
            return slow_clusters(model, spins);
        }
        // With little or no penalty on them, rare variables can bind into a mode that no chain has
        // seen. The data has seen them together.
        let (own, seen) =
            (spins.cycle_rows(GROUPED_ROWS), revealing_rows(objective, GROUPED_ROWS, rng));
        let found = slow_clusters(model, &BitMatrix::concatenate(&[&own, &seen]))?;
        // A set that has just come loose may bind again within the round.
        let mut clusters = std::mem::replace(&mut self.found_last, found.clone());
        clusters.extend(found);
        clusters.sort();
        clusters.dedup();
        Ok(clusters)
    }
}
