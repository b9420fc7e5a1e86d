//! The widths of intervals that hold together, over all features and all looks at the samples.
//!
//! Half of a look's risk is spread evenly over the features. The other half cuts the widest
//! intervals down to one ceiling, since those few decide how many samples a certificate needs.
//! A feature's share then depends on its own estimated error, but only rises with it, and an
//! interval is least likely to miss when that estimate is high. So the shares still bound the risk.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::backend::ising::{Estimate, GROUPS};
use crate::ising::fit::objective::Term;

/// The chance that any interval of a fit misses its residual.
const RISK: f64 = 0.01;
/// The most that a feature differs between two rows.
const RANGE: f64 = 4.0;
/// The ceiling comes down from the widest interval in at most this many steps, each by this factor.
const STEPS: usize = 64;
const STEP: f64 = 0.98;

#[derive(Clone, Copy, Debug)]
pub struct Confidence {
    /// Standard errors in a half-width, below the ceiling.
    pub errors: f64,
    /// Added to every half-width. Rare events are far from normal, and may not have been seen at
    /// all.
    pub margin: f64,
    /// What the ceiling may spend.
    spare_risk: f64,
    rows: f64,
}

fn student() -> StudentsT {
    StudentsT::new(0.0, 1.0, (GROUPS - 1) as f64).expect("the parameters are constants")
}

impl Confidence {
    /// For a fit's `look`-th test, counted from 1, of `coordinates` features on `rows` rows. The
    /// risks of all looks sum to [`RISK`].
    pub fn new(look: usize, coordinates: f64, rows: usize) -> Self {
        let half = RISK / (look * (look + 1)) as f64 / 2.0;
        let tail = half / (2.0 * coordinates);
        // From Bernstein's inequality.
        let margin = RANGE * (2.0 / 3.0) * -tail.ln() / rows as f64;
        Self { errors: -student().inverse_cdf(tail), margin, spare_risk: half, rows: rows as f64 }
    }

    /// Each feature's half-width without the margin.
    pub fn spreads(&self, terms: &[Term], estimates: &[Estimate]) -> Vec<f64> {
        let in_units = |(term, estimate): (&Term, &Estimate)| {
            // Chains are seldom much better than independent draws, so a far smaller error is a
            // fluke.
            let error = estimate.error.max((term.variance / self.rows).sqrt() / 2.0);
            self.errors * error / term.unit
        };
        let widths: Vec<f64> = terms.iter().zip(estimates).map(in_units).collect();
        let ceiling = self.ceiling(&widths);
        widths.iter().zip(terms).map(|(width, term)| width.min(ceiling) * term.unit).collect()
    }

    /// The margin, if the rows are worth only `draws` independent ones. A burst that no chain
    /// happened to enter shows in no standard error, however long it would have lasted.
    pub fn margin_for(&self, draws: f64) -> f64 {
        let unseen_weight = -self.spare_risk.ln() / draws;
        self.margin.max(RANGE * unseen_weight)
    }

    /// The lowest that the spare risk pays for.
    fn ceiling(&self, widths: &[f64]) -> f64 {
        let widest = widths.iter().copied().fold(0.0, f64::max);
        // By whole steps below the widest, rounded so that a cut is never charged too little.
        let mut counts = [0.0; STEPS];
        for width in widths {
            if let Some(count) = counts.get_mut((width / widest).log(STEP) as usize) {
                *count += 1.0;
            }
        }
        let risk_of_cut = |steps| 2.0 * student().sf(self.errors * STEP.powi(steps as i32));
        let risks: [f64; STEPS] = std::array::from_fn(risk_of_cut);
        let is_affordable = |&steps: &usize| {
            let spent = (0..steps).map(|place| counts[place] * risks[steps - place]);
            spent.sum::<f64>() <= self.spare_risk
        };
        let steps = (0..STEPS).take_while(is_affordable).last().unwrap_or(0);
        widest * STEP.powi(steps as i32)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_distr::{ChiSquared, StandardNormal};

    use super::*;
    use crate::ising::Rng;

    const TERM: Term =
        Term { target: 0.0, variance: 0.0, l1: 0.0, ridge: 0.0, unit: 0.5, stiffness: 0.0 };

    #[test]
    fn a_few_noisy_features_are_not_charged_for_the_quiet_ones() {
        let error = |k| if k < 4 { 1.0 } else { 0.1 };
        let estimates = Vec::from_iter((0..1000).map(|k| Estimate { mean: 0.0, error: error(k) }));
        let confidence = Confidence::new(1, 1e6, usize::MAX);
        let widths = confidence.spreads(&[TERM; 1000], &estimates);
        // Student's t with 63 degrees of freedom is beyond 3.60 with a chance of 0.0025 / 4.
        assert!((3.60..3.61 / STEP).contains(&widths[0]), "{}", widths[0]);
        approx::assert_relative_eq!(widths[4], 0.1 * confidence.errors, max_relative = 1e-12);
    }

    #[test]
    fn a_look_misses_no_more_often_than_its_risk() {
        let (mut rng, freedom) = (Rng::seed_from_u64(1), (GROUPS - 1) as f64);
        let chi_squared = ChiSquared::new(freedom).unwrap();
        // A greater risk than a fit's shows in fewer trials.
        let (trials, risk) = (4000, 0.1);
        let confidence = Confidence { spare_risk: risk, ..Confidence::new(1, 1e6, usize::MAX) };
        for decay in [1.0, 0.95, 0.5_f64] {
            let is_missed = |_: &usize| {
                let draw = |k| Estimate {
                    mean: decay.powi(k) * rng.sample::<f64, _>(StandardNormal),
                    error: decay.powi(k) * (rng.sample(chi_squared) / freedom).sqrt(),
                };
                let estimates = Vec::from_iter((0..40).map(draw));
                let widths = confidence.spreads(&[TERM; 40], &estimates);
                estimates.iter().zip(widths).any(|(estimate, width)| estimate.mean.abs() > width)
            };
            let share = (0..trials).filter(is_missed).count() as f64 / trials as f64;
            let noise = (risk * (1.0 - risk) / trials as f64).sqrt();
            assert!((risk / 10.0..risk + 4.0 * noise).contains(&share), "{share} at {decay}");
        }
    }
}
