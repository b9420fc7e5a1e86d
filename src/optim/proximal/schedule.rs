//! The textbook schedules of steps, batches, momentum and averaging.

use serde::{Deserialize, Serialize};

use crate::error::{Result, require};

/// Step `n`, from 1, has size `step * n^-step_decay` and `ceil(batch * n^batch_growth)` samples.
///
/// Start from a preset, and ask [`guarantee`](Self::guarantee) what is proved.
///
/// ```
/// use spinfit::optim::proximal::{Noise, Schedule};
///
/// let schedule = Schedule { step_decay: 0.75, batch: 1, ..Schedule::decaying_step() };
/// let guarantee = schedule.guarantee(Noise::Biased)?;
/// assert!(guarantee.converges());
/// assert_eq!(guarantee.rate.map(|rate| rate.per_iteration), Some(0.25));
/// # Ok::<(), spinfit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// The first step, which the theory wants at most `1 / L`. `None` estimates `L`.
    pub step: Option<f64>,
    /// The exponent `a`, at least 0.
    pub step_decay: f64,
    /// The first batch, at least 1. Exact gradients ignore it.
    pub batch: usize,
    /// The exponent `b`, at least 0.
    pub batch_growth: f64,
    /// How far each step looks ahead.
    pub momentum: Momentum,
    /// Which iterates make the answer.
    pub averaging: Averaging,
    /// Drop the momentum whenever it carries the point uphill.
    pub restart: bool,
    /// Halve the step, for good, until it is safe for the curvature met. Needs exact gradients.
    pub backtracking: bool,
}

/// The sequence `t`, from `t(0) = 1`, in `y(n+1) = x(n+1) + (t(n) - 1) / t(n+1) * (x(n+1) - x(n))`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Momentum {
    /// `t = 1`: plain proximal gradient.
    None,
    /// `t(n+1) = (1 + sqrt(1 + 4 t(n)^2)) / 2`, which grows like `Power(1.0)`.
    Nesterov,
    /// `t(n) = (1 + n / 2)^d`, with `d` from 0 to 1.
    Power(f64),
}

impl Momentum {
    /// The exponent `d`.
    pub(super) fn growth(self) -> f64 {
        match self {
            Self::None => 0.0,
            Self::Nesterov => 1.0,
            Self::Power(growth) => growth,
        }
    }

    /// `t(n)`, given `t(n - 1)`.
    pub(super) fn term(self, n: usize, previous: f64) -> f64 {
        match self {
            Self::Nesterov => (1.0 + (1.0 + 4.0 * previous * previous).sqrt()) / 2.0,
            _ => (1.0 + n as f64 / 2.0).powf(self.growth()),
        }
    }
}

/// The momentum of `Momentum::Power(1.0)` after `run` steps, which the self-tuning plans restart.
pub(super) fn nesterov(run: usize) -> f64 {
    run as f64 / (run + 3) as f64
}

/// The weights of the iterates in the answer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Averaging {
    /// The last iterate alone.
    Last,
    /// All alike.
    Uniform,
    /// Iterate `k` weighs `k^r`, with `r` above 0.
    Weighted(f64),
}

impl Schedule {
    /// A constant step, for exact gradients. The gap falls as `1 / n`.
    pub fn proximal_gradient() -> Self {
        Self {
            step: None,
            step_decay: 0.0,
            batch: 1,
            batch_growth: 0.0,
            momentum: Momentum::None,
            averaging: Averaging::Last,
            restart: false,
            backtracking: false,
        }
    }

    /// A constant step with Nesterov's momentum, for exact gradients. The gap falls as `1 / n^2`.
    pub fn fista() -> Self {
        Self { momentum: Momentum::Nesterov, ..Self::proximal_gradient() }
    }

    /// A constant step, batches of `8 n^1.1`, and averaging. The gap falls as `1 / n`.
    pub fn growing_batch() -> Self {
        Self {
            batch: 8,
            batch_growth: 1.1,
            averaging: Averaging::Weighted(1.0),
            ..Self::proximal_gradient()
        }
    }

    /// Batches of 64, steps that fall as `n^-0.55`, and averaging. The gap falls as `n^-0.45`.
    pub fn decaying_step() -> Self {
        Self {
            step_decay: 0.55,
            batch: 64,
            averaging: Averaging::Weighted(1.0),
            ..Self::proximal_gradient()
        }
    }

    /// FISTA with batches of `n^3.1`. The gap falls as `1 / n^2`.
    pub fn stochastic_fista() -> Self {
        Self { batch_growth: 3.1, ..Self::fista() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        for (name, exponent) in
            [("step_decay", self.step_decay), ("batch_growth", self.batch_growth)]
        {
            require!(
                (0.0..f64::INFINITY).contains(&exponent),
                "{name} is {exponent}; it must be finite and at least 0"
            );
        }
        if let Some(step) = self.step {
            require!(
                step > 0.0 && step.is_finite(),
                "step is {step}; it must be finite and above 0"
            );
        }
        require!(self.batch > 0, "batch must be at least 1");
        let growth = self.momentum.growth();
        require!(
            (0.0..=1.0).contains(&growth),
            "momentum's power is {growth}; it must be from 0 to 1"
        );
        if let Averaging::Weighted(power) = self.averaging {
            require!(
                power > 0.0 && power.is_finite(),
                "the averaging power is {power}; it must be finite and above 0"
            );
        }
        Ok(())
    }
}
