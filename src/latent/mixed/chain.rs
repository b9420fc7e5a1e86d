//! One group's Markov chain: independence Metropolis on whole orbits of points.
//!
//! An orbit weighs the sum of its points' densities, each over that of the proposal. Averaging over
//! its points by those weights is then exact at equilibrium, and far less noisy than one point.
//!
//! - With several effects, an orbit is a Student draw and its reflection in the mode.
//! - With one, it is a randomly shifted grid, stretched to cover the line.

use nalgebra::Matrix2;
use rand::distr::Open01;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{ChiSquared, StandardNormal};

use super::likelihood::{Group, Vector};
use super::posterior::{Posterior, Tally};

/// The Student proposal's degrees of freedom. A posterior's tails are at most normal, so weights
/// are bounded.
const FREEDOM: f64 = 5.0;
const GRID_POINTS: usize = 12;
/// The grid is nearly even for this many standard deviations each side of the mode.
const GRID_REACH: f64 = 4.0;

pub struct Chain<const Q: usize> {
    rng: Xoshiro256PlusPlus,
    chi_squared: ChiSquared<f64>,
    /// The Student draw or the grid's shift. It is relative to the posterior, and so follows one
    /// that moves.
    state: Vector<Q>,
    /// The last posterior's.
    pub mode: Vector<Q>,
}

#[derive(Default)]
struct Orbit<const Q: usize> {
    /// Each point, with its weight.
    points: Vec<(Vector<Q>, f64)>,
    weight: f64,
}

/// An orbit's points in the normal approximation's standard units, each with the reciprocal of the
/// proposal's density there, up to a constant.
fn offsets<const Q: usize>(state: Vector<Q>) -> impl Iterator<Item = (Vector<Q>, f64)> {
    (0..Chain::<Q>::POINTS).map(move |index| {
        if Q == 1 {
            let place = 2.0 * (index as f64 + state[0]) / GRID_POINTS as f64 - 1.0;
            let stretch = (1.0 - place * place).max(f64::EPSILON).sqrt().recip();
            (Vector::repeat(GRID_REACH * place * stretch), stretch.powi(3))
        } else {
            let rarity = (1.0 + state.norm_squared() / FREEDOM).sqrt();
            (if index == 0 { state } else { -state }, rarity.powi(FREEDOM as i32 + Q as i32))
        }
    })
}

impl<const Q: usize> Orbit<Q> {
    fn place(&mut self, posterior: &Posterior<impl Group<Q>, Q>, state: Vector<Q>) {
        self.points.clear();
        self.points.extend(offsets(state).map(|(offset, rarity)| {
            let u = posterior.mode + posterior.root * offset;
            (u, rarity * posterior.relative_density(&u))
        }));
        self.weight = self.points.iter().map(|(_, weight)| weight).sum();
    }

    fn record(&self, posterior: &Posterior<impl Group<Q>, Q>, share: f64, tally: &mut Tally<Q>) {
        for (u, weight) in &self.points {
            if share > 0.0 && *weight > f64::EPSILON * self.weight {
                posterior.visit(u, share * weight / self.weight, tally);
            }
        }
    }
}

impl<const Q: usize> Chain<Q> {
    /// The points in each draw.
    pub const POINTS: usize = if Q == 1 { GRID_POINTS } else { 2 };

    /// `count` chains, each with its own stream of random numbers.
    pub fn several(count: usize, seed: u64) -> Vec<Self> {
        let mut seeds = Xoshiro256PlusPlus::seed_from_u64(seed);
        let chi_squared = ChiSquared::new(FREEDOM).expect("FREEDOM is positive");
        let new = |_| Self {
            rng: Xoshiro256PlusPlus::seed_from_u64(seeds.random()),
            chi_squared,
            state: Vector::zeros(),
            mode: Vector::zeros(),
        };
        (0..count).map(new).collect()
    }

    fn propose(&mut self) -> Vector<Q> {
        if Q == 1 {
            return Vector::repeat(self.rng.sample(Open01));
        }
        let scale = (FREEDOM / self.rng.sample(self.chi_squared)).sqrt();
        scale * Vector::from_fn(|_, _| self.rng.sample(StandardNormal))
    }

    /// The means over the next `draws` states.
    pub fn run(&mut self, posterior: &Posterior<impl Group<Q>, Q>, draws: usize) -> Tally<Q> {
        let mut tally = posterior.empty_tally();
        let (mut current, mut proposal) = (Orbit::default(), Orbit::default());
        current.place(posterior, self.state);
        if current.weight == 0.0 {
            // The orbit of zero holds the mode, whose density is positive.
            self.state = Vector::zeros();
            current.place(posterior, self.state);
        }
        let mut held = 0.0;
        for _ in 0..draws {
            let state = self.propose();
            proposal.place(posterior, state);
            if self.rng.random::<f64>() * current.weight < proposal.weight {
                current.record(posterior, held / draws as f64, &mut tally);
                std::mem::swap(&mut current, &mut proposal);
                (self.state, held) = (state, 0.0);
            }
            held += 1.0;
        }
        current.record(posterior, held / draws as f64, &mut tally);
        tally
    }

    /// The logarithm of the posterior's mass over its approximation's, and that estimate's
    /// variance.
    ///
    /// Both masses come from the same proposals, so most of their noise cancels.
    pub fn log_mass_ratio(
        &mut self,
        posterior: &Posterior<impl Group<Q>, Q>,
        draws: usize,
    ) -> (f64, f64) {
        let (mut sums, mut products) = (Vector::<2>::zeros(), Matrix2::zeros());
        let mut orbit = Orbit::default();
        for _ in 0..draws {
            let state = self.propose();
            orbit.place(posterior, state);
            let normal = offsets(state).map(|(z, rarity)| rarity * (-z.norm_squared() / 2.0).exp());
            let weights = Vector::from([orbit.weight, normal.sum()]);
            sums += weights;
            products += weights * weights.transpose();
        }
        let sensitivity = Vector::from([sums[0].recip(), -sums[1].recip()]);
        ((sums[0] / sums[1]).ln(), sensitivity.dot(&(products * sensitivity)).max(0.0))
    }
}
