//! Minimisation along a line, by bracketing triples.
//!
//! Comparing values locates a minimum only to about the square root of the machine epsilon. Closer
//! than that, slopes take over, so that small gradient tolerances can still be met.

use super::objective::{Evaluator, Iterate};
use super::{Status, Vector};
use crate::Result;

/// The cap on each of the halving, doubling and shrinking loops.
const MAX_TRIALS: usize = 200;
/// Relative changes of value below this may be rounding error, which builds up in long sums.
const VALUE_NOISE: f64 = 1024.0 * f64::EPSILON;
/// The share of the decrease promised by the slope that a full step must deliver (Armijo's rule).
const SUFFICIENT_DECREASE: f64 = 1e-4;
/// The share of the downhill slope that may be left after a full step (Wolfe's rule). Without this,
/// full steps would follow `-log u` until its gradient passed for zero.
const REMAINING_DESCENT: f64 = 0.2;

/// The next iterate, or the reason why the line holds none.
pub(super) type Found = Result<Iterate, Status>;

/// The objective's value at a distance along the line.
#[derive(Clone, Copy)]
struct Probe {
    distance: f64,
    value: f64,
}

/// Three probes in order of distance, of which the middle one is lowest.
type Bracket = [Probe; 3];

/// The objective on a ray that leads downhill from an iterate.
pub(super) struct Line<'a> {
    evaluator: &'a Evaluator<'a>,
    origin: &'a Iterate,
    /// The direction, of length one.
    heading: Vector,
    /// The rate at which the value falls at the origin.
    descent: f64,
    /// The smallest change of value that can be trusted.
    noise: f64,
}

impl<'a> Line<'a> {
    pub fn new(evaluator: &'a Evaluator<'a>, origin: &'a Iterate, direction: &Vector) -> Self {
        let heading = direction.normalize();
        let descent = -origin.gradient.dot(&heading);
        Self { evaluator, origin, heading, descent, noise: VALUE_NOISE * origin.value.abs() }
    }

    /// Goes exactly `distance` if that lowers the value and flattens the slope enough, and
    /// otherwise searches.
    pub fn step_or_search(&self, distance: f64, tolerance: f64) -> Result<Found> {
        let full = self.probe(distance);
        let needed = self.noise.max(SUFFICIENT_DECREASE * self.descent * distance);
        if self.origin.value - full.value > needed
            && let Ok(next) = self.arrive(full)?
            && -next.gradient.dot(&self.heading) <= REMAINING_DESCENT * self.descent
        {
            return Ok(Ok(next));
        }
        self.search(distance, tolerance)
    }

    /// Finds a local minimum to a relative `tolerance`, from a guess at its distance.
    pub fn search(&self, guess: f64, tolerance: f64) -> Result<Found> {
        match self.bracket(guess) {
            Ok(bracket) => self.arrive(self.shrink(bracket, tolerance)),
            Err(Status::Unbounded) => Ok(Err(Status::Unbounded)),
            Err(status) => Ok(self.secant_step(guess)?.ok_or(status)),
        }
    }

    fn bracket(&self, guess: f64) -> Result<Bracket, Status> {
        let mut a = Probe { distance: 0.0, value: self.origin.value };
        let mut b = self.first_lower(guess)?;
        for _ in 0..MAX_TRIALS {
            let c = self.probe(2.0 * b.distance);
            if c.value >= b.value {
                return Ok([a, b, c]);
            }
            (a, b) = (b, c);
        }
        Err(Status::Unbounded)
    }

    /// Halves a trial distance until the value there is clearly below the origin's.
    fn first_lower(&self, guess: f64) -> Result<Probe, Status> {
        // Over a shorter distance than this, any decrease is lost in the noise.
        let shortest = self.noise / self.descent;
        let mut trial = self.probe(guess.max(4.0 * shortest));
        for _ in 0..MAX_TRIALS {
            if self.origin.value - trial.value > self.noise {
                return Ok(trial);
            }
            if trial.distance <= shortest {
                break;
            }
            trial = self.probe(trial.distance / 2.0);
        }
        Err(if trial.value.is_finite() { Status::Stalled } else { Status::NotFinite })
    }

    /// Bisects the longer part of the bracket until it is narrow, and returns its lowest probe.
    fn shrink(&self, [mut a, mut b, mut c]: Bracket, tolerance: f64) -> Probe {
        for _ in 0..MAX_TRIALS {
            if c.distance - a.distance < tolerance * b.distance {
                break;
            }
            (a, b, c) = if b.distance - a.distance > c.distance - b.distance {
                let z = self.probe(a.distance.midpoint(b.distance));
                if z.value > b.value { (z, b, c) } else { (a, z, b) }
            } else {
                let z = self.probe(b.distance.midpoint(c.distance));
                if z.value > b.value { (a, b, z) } else { (b, z, c) }
            };
        }
        b
    }

    /// Goes to where the slopes at the origin and at `guess` extrapolate to zero, provided that the
    /// slope there has at least halved and the value has not clearly risen.
    fn secant_step(&self, guess: f64) -> Result<Option<Iterate>> {
        let slope = self.evaluator.gradient(&self.point(guess))?.dot(&self.heading);
        let distance = guess * self.descent / (self.descent + slope);
        if !(distance > 0.0 && distance.is_finite()) {
            return Ok(None);
        }
        let root = self.probe(distance);
        if root.value > self.origin.value + self.noise {
            return Ok(None);
        }
        let flatter = |next: &Iterate| next.gradient.dot(&self.heading).abs() <= self.descent / 2.0;
        Ok(self.arrive(root)?.ok().filter(flatter))
    }

    fn arrive(&self, probe: Probe) -> Result<Found> {
        if probe.value == f64::NEG_INFINITY {
            return Ok(Err(Status::Unbounded));
        }
        self.evaluator.iterate(self.point(probe.distance), probe.value).map(Ok)
    }

    /// NaN counts as infinitely high, so that the search stays inside the function's domain.
    fn probe(&self, distance: f64) -> Probe {
        let value = self.evaluator.value(&self.point(distance));
        Probe { distance, value: if value.is_nan() { f64::INFINITY } else { value } }
    }

    fn point(&self, distance: f64) -> Vector {
        &self.heading * distance + &self.origin.point
    }
}
