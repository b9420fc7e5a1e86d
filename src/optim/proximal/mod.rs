//! Proximal gradient methods for `f + g`, where the gradient of `f` may only be estimated.
//!
//! `f` is smooth and known through a [`Gradient`]; `g` is a convex [`Penalty`]. Each step is
//! `x <- prox(y - step * gradient at y)`, where `y` is `x` plus momentum. The default method needs
//! no tuning, and a [`Schedule`] gives any of the textbook ones.
//!
//! ```
//! use spinfit::optim::Status;
//! use spinfit::optim::proximal::{Separable, Settings, exact, minimise};
//!
//! // |x - (3, 0.5)|^2 / 2 + |x|_1
//! let mut f = exact(|x, gradient| gradient.copy_from_slice(&[x[0] - 3.0, x[1] - 0.5]));
//! let found = minimise(&mut f, &Separable::l1(2, 1.0), &[0.0, 0.0], &Settings::default())?;
//!
//! assert_eq!(found.status, Status::Converged);
//! assert!((found.point[0] - 2.0).abs() < 1e-6 && found.point[1] == 0.0);
//! # Ok::<(), spinfit::Error>(())
//! ```
//!
//! The theory is that of Atchadé, Fort and Moulines, "On perturbed proximal gradient algorithms",
//! JMLR 18, 2017.

mod adaptive;
mod anchored;
mod curvature;
mod driver;
mod gradient;
mod guarantee;
mod host;
mod residual;
mod schedule;
mod solve;
mod textbook;

pub use crate::backend::penalty::{GroupLasso, Penalty, Separable};
pub use curvature::estimate_lipschitz;
pub use gradient::{Gradient, Noise, exact, markov, unbiased};
pub use guarantee::{Condition, Guarantee, Rate};
pub use residual::Residual;
pub use schedule::{Averaging, Momentum, Schedule};
pub use solve::{Checkpoint, Method, Outcome, Settings, Snapshot, minimise, minimise_with};

pub(crate) use adaptive::{AdaptiveExact, AdaptiveSampled, Reversals};
pub(crate) use anchored::{Anchored, Batches, Ledger};
pub(crate) use curvature::{arbitrary_direction, power_iteration, probe_anchor};
pub(crate) use driver::{Calibration, Curvature, Problem, Round, Shortfall, Verdict, drive};
pub(crate) use textbook::Textbook;
