//! Your own Markov-chain gradient and your own penalty.
//!
//!     cargo run --release --example custom_problem [PLOT.svg]
//!
//! An angle has the density `exp(sum x[k] cos((k + 1) z)) / Z(x)`. The fit matches the cosines'
//! means to given targets, as nearly as it can with `x` in a ball. Quadrature checks the answer.

#[path = "support/plot.rs"]
mod plot;

use std::{error::Error, f64::consts::PI};

use plot::{Axis, Panel};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use spinfit::optim::proximal::{Penalty, Settings, exact, markov, minimise};

const TARGETS: [f64; 4] = [0.35, 0.5, 0.05, 0.3];
const TOLERANCE: f64 = 5e-3;
const NODES: usize = 200;

/// Zero within this distance of the origin, and infinite beyond.
struct Ball(f64);

impl Penalty for Ball {
    fn prox(&self, point: &mut [f64], _equal_steps: &[f64]) {
        let norm = point.iter().map(|x| x * x).sum::<f64>().sqrt();
        point.iter_mut().for_each(|x| *x *= self.0 / norm.max(self.0));
    }
}

fn cosines(angle: f64) -> [f64; 4] {
    [1.0, 2.0, 3.0, 4.0].map(|k| (k * angle).cos())
}

fn weight(x: &[f64], angle: f64) -> f64 {
    x.iter().zip(cosines(angle)).map(|(x, cosine)| x * cosine).sum::<f64>().exp()
}

/// Adds `share` of one angle's part of the gradient.
fn add(gradient: &mut [f64], angle: f64, share: f64) {
    for ((entry, cosine), target) in gradient.iter_mut().zip(cosines(angle)).zip(TARGETS) {
        *entry += share * (cosine - target);
    }
}

/// Evenly spaced angles, with their probabilities.
fn quadrature(x: &[f64]) -> impl Iterator<Item = (f64, f64)> {
    let angles = (0..NODES).map(|node| PI * (2.0 * node as f64 / NODES as f64 - 1.0));
    let total: f64 = angles.clone().map(|angle| weight(x, angle)).sum();
    angles.map(move |angle| (angle, weight(x, angle) / total))
}

fn main() -> Result<(), Box<dyn Error>> {
    // The chain lives outside the closure, so each call goes on where the last one stopped.
    let (mut rng, mut angle) = (SmallRng::seed_from_u64(1), 0.0);
    let mut metropolis = markov(|x, batch, gradient| {
        for _ in 0..batch {
            let proposal = angle + rng.random_range(-3.0..3.0);
            if rng.random::<f64>() * weight(x, angle) < weight(x, proposal) {
                angle = proposal;
            }
            add(gradient, angle, 1.0 / batch as f64);
        }
    });
    let settings = Settings { tolerance: Some(TOLERANCE), ..Settings::default() };
    let found = minimise(&mut metropolis, &Ball(1.0), &[0.0; 4], &settings)?;

    let mut integral =
        exact(|x, gradient| quadrature(x).for_each(|(angle, share)| add(gradient, angle, share)));
    let truth = minimise(&mut integral, &Ball(1.0), &[0.0; 4], &Settings::default())?;

    println!("{:?} after {} steps and {} samples", found.status, found.iterations, found.samples);
    println!("parameter  by the chain  by quadrature");
    for (k, (sampled, exact)) in found.point.iter().zip(&truth.point).enumerate() {
        println!("{k:>9}{sampled:>14.4}{exact:>15.4}");
    }

    let density =
        |x| quadrature(x).map(|(angle, share)| (angle, share * NODES as f64 / (2.0 * PI)));
    let densities = Panel::new("Fitted density", Axis::linear("angle"), Axis::linear("density"))
        .solid("by the chain", 0, density(&found.point))
        .dashed("by quadrature", 1, density(&truth.point));
    let tests = || found.trace.iter().filter_map(|at| Some((at.samples as f64, at.residual?)));
    let residuals = Panel::new("Tests of optimality", Axis::log("samples"), Axis::log("residual"))
        .solid("estimate", 0, tests().map(|(samples, residual)| (samples, residual.estimate)))
        .solid("99% bound", 2, tests().map(|(samples, residual)| (samples, residual.bound)))
        .dashed("tolerance", 6, tests().map(|(samples, _)| (samples, TOLERANCE)));
    let path = plot::output_path("custom_problem.svg");
    plot::save(&path, &[densities, residuals])?;
    println!("wrote {}", path.display());
    Ok(())
}
