//! What the theory proves about a schedule.

use std::fmt;

use super::{Averaging, Noise, Schedule};
use crate::error::{Result, require};

/// Exponents this close to a boundary are on it, whatever rounding says.
const SLACK: f64 = 1e-9;

/// What is proved for a convex `f` and steps of at most `1 / L`.
///
/// Sampled gradients also need a bounded domain, and chains that mix uniformly over it. A condition
/// that fails means unproved, not divergent.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Guarantee {
    /// The conditions for convergence that do not hold.
    pub failures: Vec<Condition>,
    /// A bound on the answer's expected gap. One can hold where convergence of the iterates is
    /// unproved.
    pub rate: Option<Rate>,
}

impl Guarantee {
    /// Whether the iterates converge almost surely or, with momentum, their objective values do.
    pub fn converges(&self) -> bool {
        self.failures.is_empty()
    }
}

/// The gap is `O(n^-per_iteration)` after `n` steps, and `O(M^-per_sample)` after `M` samples.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rate {
    /// The exponent in steps.
    pub per_iteration: f64,
    /// The exponent in samples, or in gradients if those are exact.
    pub per_sample: f64,
    /// Both bounds carry a further logarithm.
    pub logarithmic: bool,
}

/// A condition on the step's decay `a`, the batch's growth `b` and the momentum's growth `d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Condition {
    /// `a <= 1`, or with momentum `a < 2d`.
    StepsAddUp,
    /// `2a + b > 2d + 1`.
    VarianceFades,
    /// `a + b > d + 1`. A fixed batch with no momentum is exempt.
    BiasFades,
    /// Momentum is never restarted.
    NoRestart,
    /// `2a > 1 + c`, where a smoothed statistic takes the share `n^-c` of batch `n`.
    LagFades,
    /// A smoothed statistic has no momentum on top.
    NoMomentum,
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::StepsAddUp => "steps decay too fast (a <= 1 is needed, or a < 2d with momentum)",
            Self::VarianceFades => "the variance fades too slowly (2a + b > 2d + 1 is needed)",
            Self::BiasFades => "the bias fades too slowly (a + b > d + 1 is needed)",
            Self::NoRestart => "restarted momentum has no proof",
            Self::LagFades => "the smoothed statistic lags too long (2a > 1 + c is needed)",
            Self::NoMomentum => "momentum on a smoothed statistic has no proof",
        })
    }
}

impl fmt::Display for Guarantee {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(if self.converges() { "converges" } else { "convergence is unproved" })?;
        self.failures.iter().try_for_each(|failure| write!(out, "; {failure}"))?;
        let Some(Rate { per_iteration, per_sample, logarithmic }) = self.rate else {
            return out.write_str("; no rate is proved");
        };
        let log = if logarithmic { ", times a logarithm" } else { "" };
        write!(
            out,
            "; the gap is O(n^-{per_iteration:.2}) in steps and O(M^-{per_sample:.2}) in samples{log}"
        )
    }
}

impl Schedule {
    /// What is proved of this schedule with such gradients.
    ///
    /// With noise and no momentum a rate needs averaging. With momentum it needs the last iterate.
    ///
    /// # Errors
    ///
    /// If a field is out of range.
    pub fn guarantee(&self, noise: Noise) -> Result<Guarantee> {
        self.check()?;
        let (a, b, d) = (self.step_decay, self.batch_growth, self.momentum.growth());
        let exceeds = |left: f64, right: f64| left > right + SLACK;
        let equals = |left: f64, right: f64| (left - right).abs() <= SLACK;
        let (accelerated, sampled) = (d > 0.0, noise != Noise::Exact);
        let bias_matters = noise == Noise::Biased && (accelerated || b > 0.0);

        let conditions = [
            (
                Condition::StepsAddUp,
                if accelerated { exceeds(2.0 * d, a) } else { !exceeds(a, 1.0) },
            ),
            (Condition::VarianceFades, !sampled || exceeds(2.0 * a + b, 2.0 * d + 1.0)),
            (Condition::BiasFades, !bias_matters || exceeds(a + b, d + 1.0)),
            (Condition::NoRestart, !(accelerated && self.restart)),
        ];
        let failures: Vec<_> =
            conditions.into_iter().filter_map(|(name, holds)| (!holds).then_some(name)).collect();

        let (exponent, logarithmic) = if accelerated {
            let borderline = failures == [Condition::VarianceFades]
                && equals(a, 0.0)
                && equals(d, 1.0)
                && equals(b, 3.0);
            let bounded = (failures.is_empty() || borderline) && self.averaging == Averaging::Last;
            (if bounded { 2.0 * d - a } else { 0.0 }, borderline)
        } else {
            let noise_allows = match noise {
                Noise::Exact => f64::INFINITY,
                _ if self.averaging == Averaging::Last => 0.0,
                Noise::Biased if b > 0.0 => b,
                _ => a + b,
            };
            let borderline = equals(a, 0.0) && equals(noise_allows, 1.0);
            (noise_allows.min(1.0 - a), borderline && self.averaging == Averaging::Uniform)
        };
        let rate = exceeds(exponent, 0.0).then(|| Rate {
            per_iteration: exponent,
            per_sample: if sampled { exponent / (1.0 + b) } else { exponent },
            logarithmic,
        });
        Ok(Guarantee { failures, rate })
    }

    /// As [`guarantee`](Self::guarantee), for SAEM: the statistic moves a share of order `n^-decay`
    /// of the way to batch `n`. No rate is proved.
    ///
    /// # Errors
    ///
    /// If a field is out of range, or `decay` is not from 0 to 1.
    pub fn smoothed_guarantee(&self, noise: Noise, decay: f64) -> Result<Guarantee> {
        require!((0.0..=1.0).contains(&decay), "delta's decay is {decay}; it must be from 0 to 1");
        let mut failures = self.guarantee(noise)?.failures;
        failures
            .extend((2.0 * self.step_decay <= 1.0 + decay + SLACK).then_some(Condition::LagFades));
        failures.extend((self.momentum.growth() > 0.0).then_some(Condition::NoMomentum));
        Ok(Guarantee { failures, rate: None })
    }
}
