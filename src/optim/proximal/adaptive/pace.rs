//! Step size and momentum under sampled gradients. Two things bound them:
//!
//! - **Stability** bounds `step`. It grows while successive steps agree, and shrinks when they
//!   reverse. That finds the curvature that the gradient really shows, which for slow Markov chains
//!   is far below the Hessian's, since they answer a change of parameters only in part.
//! - **Noise and lag** bound `step / (1 - momentum)` by a ceiling, so a stiff problem gets short
//!   steps with momentum, and an easy one long steps with none. Chains that answer late can keep
//!   the iterate swinging slowly. Steps then stay much larger than noise explains, and the ceiling
//!   comes down.

use super::FIRST_STEP;
use crate::backend::space::Motion;
use crate::optim::proximal::schedule::nesterov;

/// The step's logarithm moves by this much for a burst of steps that agree exactly.
const GAIN: f64 = 0.25;
/// The correlation between successive steps at which the step size rests.
const RESTING_CORRELATION: f64 = -0.03;
/// When few coordinates move, chance alone gives correlations this large.
const CHANCE: f64 = 0.2;
/// More than this turns almost any lag into a swing.
const MOST_MOMENTUM: f64 = 0.6;
/// A window of steps swings if their squared size is this many times that of noise...
const AGITATION: f64 = 2.0;
/// ...and is still this share of the window before.
const LINGERING: f64 = 0.7;
/// A swing lowers the ceiling to this share of where the steps stood.
const CALMING: f64 = 0.6;
/// After a round without a swing, a lowered ceiling recovers by this factor.
const RECOVERY: f64 = 1.3;
const SHORTEST_WINDOW: usize = 24;
const WINDOWS_PER_ROUND: usize = 32;

/// Measures how far successive steps agree.
///
/// Two things reverse steps of any length, and would shrink them to nothing: chance, when few
/// coordinates move, and a curved penalty, whose prox takes back part of the momentum.
pub struct Reversals {
    /// The share of the pooled sums that outlasts a burst.
    memory: f64,
    /// Added to the correlation.
    forgiven: f64,
    size: f64,
    persistence: f64,
}

impl Reversals {
    /// Each burst is taken at its word. This suits many coordinates, under L1 or without momentum.
    pub const PROMPT: Self = Self { memory: 0.0, forgiven: 0.0, size: 0.0, persistence: 0.0 };
    /// For any problem. A curved penalty takes at most about 0.2 from the correlation. The
    /// reversals of an unstable step grow in size, and soon dominate the pool.
    pub const POOLED: Self = Self { memory: 0.95, forgiven: 0.3, ..Self::PROMPT };

    /// The correlation between successive steps: near 1 if they are short, near -1 if they
    /// overshoot.
    fn observe(&mut self, motion: &Motion) -> f64 {
        self.size = self.memory * self.size + motion.size;
        self.persistence = self.memory * self.persistence + motion.persistence;
        if motion.size > 0.0 {
            (self.persistence / self.size + self.forgiven).clamp(-1.0, 1.0)
        } else {
            0.0
        }
    }
}

pub struct Pace {
    pub step: f64,
    /// Steps since momentum last restarted.
    run: usize,
    most_momentum: f64,
    reversals: Reversals,
    is_settling: bool,
    round_ceiling: f64,
    swing_ceiling: f64,
    /// The squared size of a step that is all noise, if the problem knows it.
    pub noise: Option<f64>,
    window: Window,
}

/// A stretch of steps whose mean squared size is compared with noise.
#[derive(Default)]
struct Window {
    length: usize,
    steps: usize,
    total_size: f64,
    earlier_size: Option<f64>,
    has_swung: bool,
}

impl Pace {
    pub fn new(reversals: Reversals) -> Self {
        let unbounded = f64::INFINITY;
        Self {
            step: FIRST_STEP,
            run: 0,
            most_momentum: MOST_MOMENTUM,
            reversals,
            is_settling: false,
            round_ceiling: unbounded,
            swing_ceiling: unbounded,
            noise: None,
            window: Window::default(),
        }
    }

    pub fn forgo_momentum(&mut self) {
        self.most_momentum = 0.0;
    }

    pub fn begin_round(&mut self, iterations: usize, ceiling: f64, is_settling: bool) {
        log::debug!("the step is {:.4}, and swings allow {:.4}", self.step, self.swing_ceiling);
        if !is_settling && !self.window.has_swung {
            self.swing_ceiling *= RECOVERY;
        }
        (self.round_ceiling, self.is_settling) = (ceiling, is_settling);
        self.window = Window {
            length: SHORTEST_WINDOW.max(iterations / WINDOWS_PER_ROUND),
            ..Window::default()
        };
    }

    /// The next step size and momentum.
    pub fn next(&mut self) -> (f64, f64) {
        self.step = self.step.min(self.ceiling());
        self.run += 1;
        (self.step, nesterov(self.run - 1).min(self.momentum_limit()))
    }

    pub fn observe(&mut self, motion: &Motion, steps: usize) {
        self.watch_for_swing(motion.size, steps);
        let correlation = self.reversals.observe(motion);
        // The squared term cuts a step that is plainly unstable faster than it grew.
        let reversal = (correlation + CHANCE).min(0.0) / (1.0 - CHANCE);
        self.step *= (GAIN * (correlation - RESTING_CORRELATION) - reversal.powi(2) / 2.0).exp();
        if motion.descent < 0.0 {
            self.run = 0;
        }
    }

    /// After steps that were rejected.
    pub fn back_off(&mut self) {
        (self.step, self.run) = (self.step / 2.0, 0);
    }

    fn ceiling(&self) -> f64 {
        self.round_ceiling.min(self.swing_ceiling)
    }

    fn momentum_limit(&self) -> f64 {
        let most = if self.is_settling { 0.0 } else { self.most_momentum };
        (1.0 - self.step / self.ceiling()).clamp(0.0, most)
    }

    fn watch_for_swing(&mut self, size: f64, steps: usize) {
        let reach = self.step / (1.0 - self.momentum_limit());
        let window = &mut self.window;
        (window.total_size, window.steps) = (window.total_size + size, window.steps + steps);
        if window.steps >= window.length {
            let size =
                std::mem::take(&mut window.total_size) / std::mem::take(&mut window.steps) as f64;
            let lingers =
                window.earlier_size.replace(size).is_some_and(|earlier| size > LINGERING * earlier);
            if lingers && self.noise.is_some_and(|noise| size > AGITATION * noise) {
                log::debug!(
                    "steps of squared size {size:.3} swing, since noise gives {:.3?}",
                    self.noise
                );
                // The next window shows the swing dying, and is not held against the new ceiling.
                (self.swing_ceiling, window.earlier_size, window.has_swung) =
                    (CALMING * reach, None, true);
            }
        }
    }
}
