//! The gap to the optimum on an Ising model small enough to enumerate, beside the theory's bounds.
//! Does stochastic FISTA's gain per step survive per sample?
//!
//!     cargo run --release --example convergence_rates [PLOT.svg]

#[path = "support/plot.rs"]
mod plot;

use std::{error::Error, ops::ControlFlow};

use plot::{Axis, Panel};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use spinfit::nalgebra::{DMatrix, DVector};
use spinfit::optim::proximal::{
    Gradient, Noise, Schedule, Separable, Settings, estimate_lipschitz, exact, markov, minimise,
    minimise_with,
};

const SITES: usize = 7;
const LAMBDA: f64 = 0.02;
const EXACT_STEPS: u64 = 200;
const SAMPLES: u64 = 4_000_000;
const SEEDS: u64 = 8;
/// Methods are compared after this many steps, which all of them reach.
const COMPARED_STEPS: f64 = 50.0;

type Vector = DVector<f64>;
/// The most that the gap can be after so many steps.
type Bound<'a> = &'a dyn Fn(f64) -> f64;

/// The loss is `log Z(x) - x . targets`. Parameters are the fields, then the couplings.
struct Ising {
    /// A column for each state: its spins, then their products.
    statistics: DMatrix<f64>,
    targets: Vector,
    penalty: Separable,
}

impl Ising {
    /// Its targets are the means under a ring of strong couplings.
    fn new() -> Self {
        let pairs: Vec<_> = (0..SITES).flat_map(|i| (0..i).map(move |j| (i, j))).collect();
        let dimension = SITES + pairs.len();
        let spin = |state: usize, site: usize| if state >> site & 1 == 1 { 1.0 } else { -1.0 };
        let statistics =
            DMatrix::from_fn(dimension, 1 << SITES, |k, state| match k.checked_sub(SITES) {
                None => spin(state, k),
                Some(pair) => spin(state, pairs[pair].0) * spin(state, pairs[pair].1),
            });
        let ring =
            pairs.iter().map(|(i, j)| if i - j == 1 || i - j == SITES - 1 { 0.6 } else { 0.0 });
        let truth: Vec<_> = (0..SITES).map(|site| 0.3 * (site as f64).cos()).chain(ring).collect();
        let penalty = Separable::l1(dimension, LAMBDA).except(0..SITES);
        let mut model = Self { statistics, targets: Vector::zeros(dimension), penalty };
        model.targets = model.means(&truth);
        model
    }

    fn weights(&self, x: &[f64]) -> Vector {
        self.statistics.tr_mul(&Vector::from_column_slice(x)).map(f64::exp)
    }

    fn means(&self, x: &[f64]) -> Vector {
        let weights = self.weights(x);
        &self.statistics * &weights / weights.sum()
    }

    fn objective(&self, x: &[f64]) -> f64 {
        self.weights(x).sum().ln() - self.targets.dot(&Vector::from_column_slice(x))
            + self.penalty.value(x)
    }

    fn enumerated(&self) -> impl Gradient {
        exact(|x, gradient| gradient.copy_from_slice((self.means(x) - &self.targets).as_slice()))
    }

    /// One persistent Gibbs chain. A sample is a sweep.
    fn sampled(&self, seed: u64) -> impl Gradient {
        let (mut rng, mut state) = (SmallRng::seed_from_u64(seed), 0);
        markov(move |x, batch, gradient| {
            let (weights, mut visits) = (self.weights(x), Vector::zeros(1 << SITES));
            for _ in 0..batch {
                for site in 0..SITES {
                    let other = state ^ 1 << site;
                    if rng.random::<f64>() * (weights[state] + weights[other]) < weights[other] {
                        state = other;
                    }
                }
                visits[state] += 1.0;
            }
            gradient.copy_from_slice(
                (&self.statistics * visits / batch as f64 - &self.targets).as_slice(),
            );
        })
    }
}

#[derive(Clone, Copy)]
struct Point {
    steps: f64,
    samples: f64,
    gap: f64,
}

struct Study {
    model: Ising,
    start: Vec<f64>,
    least: f64,
    step: f64,
    /// The squared distance from the start to the optimum.
    distance: f64,
}

impl Study {
    fn new() -> spinfit::Result<Self> {
        let model = Ising::new();
        let start = vec![0.0; model.targets.len()];
        let tight = Settings { tolerance: Some(1e-11), ..Settings::default() };
        let optimum = minimise(&mut model.enumerated(), &model.penalty, &start, &tight)?.point;
        // The curvature is greatest part of the way there.
        let mut lipschitz = 0.0_f64;
        for tenths in 0..=12 {
            let point: Vec<_> = optimum.iter().map(|x| x * f64::from(tenths) / 10.0).collect();
            lipschitz = lipschitz.max(estimate_lipschitz(&mut model.enumerated(), &point, 1)?);
        }
        let (least, distance) = (model.objective(&optimum), optimum.iter().map(|x| x * x).sum());
        Ok(Self { model, start, least, step: 1.0 / lipschitz, distance })
    }

    /// The gaps of one run, at steps about 5% apart.
    fn run(&self, f: &mut dyn Gradient, schedule: Schedule) -> spinfit::Result<Vec<Point>> {
        let budget = if f.noise() == Noise::Exact { EXACT_STEPS } else { SAMPLES };
        let schedule = Schedule { step: Some(self.step), ..schedule };
        let settings = Settings { tolerance: Some(0.0), ..Settings::new(schedule) };
        let mut curve = Vec::new();
        let _ = minimise_with(f, &self.model.penalty, &self.start, &settings, |now| {
            let (steps, is_last) = (now.iterations as f64, now.samples >= budget);
            if is_last
                || steps <= COMPARED_STEPS
                || curve.last().is_some_and(|last: &Point| steps >= 1.05 * last.steps)
            {
                let gap = (self.model.objective(now.average) - self.least).max(1e-15);
                curve.push(Point { steps, samples: now.samples as f64, gap });
            }
            if is_last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(curve)
    }

    fn mean_run(&self, schedule: Schedule) -> spinfit::Result<Vec<Point>> {
        let mut mean = self.run(&mut self.model.sampled(0), schedule)?;
        for seed in 1..SEEDS {
            for (mean, point) in
                mean.iter_mut().zip(self.run(&mut self.model.sampled(seed), schedule)?)
            {
                mean.gap += (point.gap - mean.gap) / (seed + 1) as f64;
            }
        }
        Ok(mean)
    }
}

/// The exponent of the gap's fall against `x`, over the last nine tenths of the steps.
fn measured_rate(curve: &[Point], x: fn(&Point) -> f64) -> f64 {
    let last = curve[curve.len() - 1];
    let first = curve[curve.partition_point(|point| point.steps < last.steps / 10.0)];
    (first.gap / last.gap).ln() / (x(&last) / x(&first)).ln()
}

fn gap_after(curve: &[Point], steps: f64) -> f64 {
    curve[curve.partition_point(|point| point.steps < steps)].gap
}

fn exact_methods(study: &Study) -> spinfit::Result<Panel> {
    let scale = study.distance / study.step;
    let methods: [(_, _, Option<Bound>); 3] = [
        ("proximal gradient", Schedule::proximal_gradient(), Some(&|n| scale / (2.0 * n))),
        ("FISTA", Schedule::fista(), Some(&|n| 2.0 * scale / (n + 1.0).powi(2))),
        ("FISTA with restart", Schedule { restart: true, ..Schedule::fista() }, None),
    ];
    let mut panel = Panel::new("Exact gradients", Axis::log("steps"), Axis::log("gap"));
    println!("exact gradients      gap after {COMPARED_STEPS} steps      bound");
    for (colour, (name, schedule, bound)) in methods.into_iter().enumerate() {
        let curve = study.run(&mut study.model.enumerated(), schedule)?;
        let limit = bound.map_or("none".into(), |bound| format!("{:.1e}", bound(COMPARED_STEPS)));
        println!("{name:<21}{:>18.1e}{limit:>11}", gap_after(&curve, COMPARED_STEPS));
        panel = panel.solid(name, colour, curve.iter().map(|point| (point.steps, point.gap)));
        if let Some(bound) = bound {
            panel = panel.dashed(
                "its bound",
                colour,
                curve.iter().map(|point| (point.steps, bound(point.steps))),
            );
        }
    }
    Ok(panel)
}

fn sampled_methods(study: &Study) -> spinfit::Result<[Panel; 2]> {
    let presets = [
        ("growing batch", Schedule::growing_batch()),
        ("decaying step", Schedule::decaying_step()),
        ("stochastic FISTA", Schedule::stochastic_fista()),
    ];
    let mut by_step =
        Panel::new("Gibbs gradients, by step", Axis::log("steps"), Axis::log("mean gap"));
    let mut by_sample =
        Panel::new("Gibbs gradients, by sample", Axis::log("samples"), Axis::log("mean gap"));
    println!("\n                     mean gap after        rate by step    rate by sample");
    println!(
        "Gibbs gradients    {COMPARED_STEPS} steps  {SAMPLES:e} samples  proved measured  proved measured"
    );
    let mut gaps = Vec::new();
    for ((name, schedule), colour) in presets.into_iter().zip(3..) {
        let curve = study.mean_run(schedule)?;
        let rate = schedule.guarantee(Noise::Biased)?.rate.expect("every preset has a rate");
        let (early, late) = (gap_after(&curve, COMPARED_STEPS), curve[curve.len() - 1].gap);
        gaps.push([early, late]);
        print!("{name:<19}{early:>8.1e}{late:>13.1e}");

        let add = |panel: Panel, x: fn(&Point) -> f64, proved: f64| {
            print!("{proved:>8.2}{:>9.2}", measured_rate(&curve, x));
            let bound =
                |point: &Point| (x(point), curve[0].gap * (x(&curve[0]) / x(point)).powf(proved));
            panel.solid(name, colour, curve.iter().map(|point| (x(point), point.gap))).dashed(
                &format!("its proved slope, -{proved:.2}"),
                colour,
                curve.iter().map(bound),
            )
        };
        by_step = add(by_step, |point| point.steps, rate.per_iteration);
        by_sample = add(by_sample, |point| point.samples, rate.per_sample);
        println!();
    }

    let [by_steps, by_samples] = [0, 1].map(|k| gaps[2][k] / gaps[0][k].min(gaps[1][k]));
    println!(
        "\nStochastic FISTA's gap is {by_steps:.2} times the best other's at equal steps, and \
         {by_samples:.1} times at equal samples: its gain {} per sample.",
        if by_samples < 1.0 { "survives" } else { "does not survive" }
    );
    Ok([by_step, by_sample])
}

fn main() -> Result<(), Box<dyn Error>> {
    let study = Study::new()?;
    let exact = exact_methods(&study)?;
    let [by_step, by_sample] = sampled_methods(&study)?;
    let path = plot::output_path("convergence_rates.svg");
    plot::save(&path, &[exact, by_step, by_sample])?;
    println!("wrote {}", path.display());
    Ok(())
}
