//! Local minimisation of a smooth function: steepest descent, conjugate gradients and Newton.
//!
//! Each method repeats `u <- u + alpha * p` and differs only in the direction `p`. Derivatives that
//! the [`Objective`] lacks are taken by central differences.
//!
//! ```
//! use spinfit::nalgebra::dvector;
//! use spinfit::optim::smooth::{Objective, Settings, Stationary, Status, classify, minimise};
//!
//! let valley = Objective::new(|u| (1.0 - u[0]).powi(2) + 100.0 * (u[1] - u[0] * u[0]).powi(2));
//! let found = minimise(&valley, dvector![-1.2, 1.0], &Settings::default())?;
//!
//! assert_eq!(found.status, Status::Converged);
//! assert!((&found.point - dvector![1.0, 1.0]).norm() < 1e-5);
//! assert_eq!(classify(&valley, &found.point, 1e-6)?, Stationary::Minimum);
//! # Ok::<(), spinfit::Error>(())
//! ```

mod descent;
mod diagnostics;
mod direction;
mod line_search;
mod objective;
mod outcome;

pub use descent::{Settings, minimise, minimise_with};
pub use diagnostics::{Mismatch, Stationary, check_gradient, classify, convergence_order};
pub use direction::Method;
pub use objective::{Evaluations, Objective};
pub use outcome::{Outcome, Progress, Status};

pub(crate) use objective::central_differences;

type Vector = nalgebra::DVector<f64>;
type Matrix = nalgebra::DMatrix<f64>;
