//! Steepest descent, conjugate gradients and Newton as the dimension grows: the method that takes
//! the fewest steps is not always the first to finish.
//!
//!     cargo run --release --example steps_versus_clock [PLOT.svg]

#[path = "support/plot.rs"]
mod plot;

use std::{error::Error, ops::ControlFlow, time::Instant};

use plot::{Axis, Panel};
use spinfit::nalgebra::{DMatrix, DVector};
use spinfit::optim::smooth::{
    Method, Objective, Outcome, Settings, convergence_order, minimise_with,
};

const METHODS: [(&str, Method); 3] = [
    ("steepest descent", Method::SteepestDescent),
    ("conjugate gradients", Method::ConjugateGradients),
    ("Newton", Method::Newton),
];
const DIMENSIONS: [usize; 7] = [10, 20, 50, 100, 200, 500, 1000];
const TRACED_DIMENSION: usize = 100;
const REPEATS: usize = 3;

struct Run {
    dimension: usize,
    outcome: Outcome,
    gradient_norms: Vec<f64>,
    milliseconds: f64,
}

/// `sum c_i (u_i²/2 + u_i³/3 + u_i⁴/4) + log sum exp(u_i)`, with `c` spread from 1 to 100.
///
/// It is convex. Its value and gradient cost O(m), but its Hessian is dense.
fn objective(c: &DVector<f64>) -> Objective<'_> {
    let softmax = |u: &DVector<f64>| {
        let weights = u.map(f64::exp);
        &weights / weights.sum()
    };
    Objective::new(|u| {
        c.dot(&u.map(|u| u.powi(2) / 2.0 + u.powi(3) / 3.0 + u.powi(4) / 4.0))
            + u.map(f64::exp).sum().ln()
    })
    .with_gradient(move |u| c.component_mul(&u.map(|u| u + u.powi(2) + u.powi(3))) + softmax(u))
    .with_hessian(move |u| {
        let shares = softmax(u);
        let diagonal = c.component_mul(&u.map(|u| 1.0 + 2.0 * u + 3.0 * u * u)) + &shares;
        DMatrix::from_diagonal(&diagonal) - &shares * shares.transpose()
    })
}

fn run(method: Method, dimension: usize) -> spinfit::Result<Run> {
    let c = DVector::from_fn(dimension, |i, _| 100f64.powf(i as f64 / (dimension - 1) as f64));
    let start = DVector::from_fn(dimension, |i, _| 2.0 * (i as f64).cos());
    let mut gradient_norms = Vec::new();
    let clock = Instant::now();
    let outcome = minimise_with(&objective(&c), start, &Settings::new(method), |now| {
        gradient_norms.push(now.gradient_norm);
        ControlFlow::Continue(())
    })?;
    let milliseconds = 1e3 * clock.elapsed().as_secs_f64();
    Ok(Run { dimension, outcome, gradient_norms, milliseconds })
}

fn fastest_run(method: Method, dimension: usize) -> spinfit::Result<Run> {
    let mut fastest = run(method, dimension)?;
    for _ in 1..REPEATS {
        fastest.milliseconds = fastest.milliseconds.min(run(method, dimension)?.milliseconds);
    }
    Ok(fastest)
}

fn print_row(name: &str, run: &Run) {
    let Outcome { iterations, evaluations, status, .. } = run.outcome;
    let order = convergence_order(&run.gradient_norms, 1e-13).unwrap_or(f64::NAN);
    println!(
        "{name:<20}{:>10}{iterations:>7}{:>8}{:>11}{:>10}{order:>7.2}{:>9.2}  {status:?}",
        run.dimension,
        evaluations.values,
        evaluations.gradients,
        evaluations.hessians,
        run.milliseconds,
    );
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut steps = Panel::new("Steps to converge", Axis::log("dimension"), Axis::log("steps"));
    let mut time =
        Panel::new("Time to converge", Axis::log("dimension"), Axis::log("milliseconds"));
    let title = format!("Progress in dimension {TRACED_DIMENSION}");
    let mut trace = Panel::new(&title, Axis::linear("step"), Axis::log("gradient norm"));

    println!("method               dimension  steps  values  gradients  Hessians  order       ms");
    for (colour, (name, method)) in METHODS.into_iter().enumerate() {
        let mut runs = Vec::new();
        for dimension in DIMENSIONS {
            let run = fastest_run(method, dimension)?;
            print_row(name, &run);
            if dimension == TRACED_DIMENSION {
                let norms = run.gradient_norms.iter().copied();
                trace = trace.solid(name, colour, (0..).map(f64::from).zip(norms));
            }
            runs.push(run);
        }
        let curve = |y: fn(&Run) -> f64| runs.iter().map(move |run| (run.dimension as f64, y(run)));
        steps = steps.solid(name, colour, curve(|run| run.outcome.iterations as f64));
        time = time.solid(name, colour, curve(|run| run.milliseconds));
    }
    let cubic = [200f64, 1000.0].map(|m| (m, (m / 200.0).powi(3)));
    let time = time.dashed("slope of dimension³", 2, cubic);

    let path = plot::output_path("steps_versus_clock.svg");
    plot::save(&path, &[steps, time, trace])?;
    println!("wrote {}", path.display());
    Ok(())
}
