//! The step that the theory allows a textbook schedule, from the data's own curvature.

use nalgebra::{DMatrix, DVector};

use super::objective::Objective;
use super::working_set::WorkingSet;
use crate::optim::proximal::{Schedule, arbitrary_direction, power_iteration};

/// The rows that estimate the curvature. Fewer would overstate it.
const CURVATURE_ROWS: usize = 8192;

/// The schedule's own first step, or else `1 / L`.
pub fn first_step(schedule: Schedule, objective: &Objective, set: &WorkingSet) -> f64 {
    schedule.step.unwrap_or_else(|| largest_curvature(objective, set).recip())
}

/// The largest eigenvalue of the features' covariance in the data, in the set's metric. The Hessian
/// at the optimum is that covariance under the model.
fn largest_curvature(objective: &Objective, set: &WorkingSet) -> f64 {
    let (bits, sites, pairs) = (&objective.bits, objective.sites(), &set.features.pairs);
    let rows = bits.rows().min(CURVATURE_ROWS);
    let spins = DMatrix::from_fn(rows, sites, |row, site| {
        let is_up = bits.get(row * bits.rows() / rows, site);
        2.0 * f64::from(is_up) - 1.0 - objective.means[site]
    });
    let (transposed, roots) = (spins.transpose(), DVector::from(set.rates.clone()).map(f64::sqrt));
    let cell = |&[i, j]: &[u32; 2]| (i as usize, j as usize);

    let Ok(largest) = power_iteration(&mut arbitrary_direction(roots.len()), 0.01, |direction| {
        let (parameters, mut couplings) =
            (direction.component_mul(&roots), DMatrix::zeros(sites, sites));
        for (pair, &coupling) in pairs.iter().zip(parameters.iter().skip(sites)) {
            couplings[cell(pair)] = coupling;
        }
        let energies = (&spins * couplings).component_mul(&spins).column_sum()
            + &spins * parameters.rows(0, sites);
        let weights = energies.add_scalar(-energies.mean()) / rows as f64;
        let weighted = spins.map_with_location(|row, _, spin| weights[row] * spin);
        let (firsts, seconds) = (weighted.row_sum(), &transposed * weighted);
        let image = firsts.iter().copied().chain(pairs.iter().map(|pair| seconds[cell(pair)]));
        Ok::<_, std::convert::Infallible>(
            DVector::from_iterator(roots.len(), image).component_mul(&roots),
        )
    });
    // The fit starts from independent sites, whose curvature is 1.
    largest.max(1.0)
}
