//! The proximal step on the host, in f64. `shaders/step.wgsl` is its twin.

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};

use super::Cpu;
use crate::Result;
use crate::backend::penalty::Penalty;
use crate::backend::space::{Iterate, Motion, Move, State};

const LANES: usize = 8;

/// An [`Iterate`] in host memory, for any penalty.
pub struct HostIterate<P> {
    cpu: Cpu,
    penalty: P,
    rates: Vec<f64>,
    current: State,
    average: State,
    lookahead: Vec<f64>,
    gradient: Vec<f64>,
    /// The `d` of the last step.
    direction: Vec<f64>,
    /// Scratch: the argument of the prox, then its result.
    proposal: Vec<f64>,
    /// `prox_step * rates`, kept while `prox_step` stays the same.
    prox_steps: (f64, Vec<f64>),
    motion: Motion,
}

impl<P: Penalty> HostIterate<P> {
    pub fn new(cpu: Cpu, start: &State, rates: &[f64], penalty: P) -> Self {
        let zeros = || vec![0.0; rates.len()];
        Self {
            cpu,
            penalty,
            rates: rates.to_vec(),
            current: start.clone(),
            average: start.clone(),
            lookahead: start.point.clone(),
            gradient: zeros(),
            direction: zeros(),
            proposal: zeros(),
            prox_steps: (0.0, zeros()),
            motion: Motion::default(),
        }
    }

    pub fn rates(&self) -> &[f64] {
        &self.rates
    }

    /// Changes the metric, and keeps the momentum and the average.
    pub fn set_rates(&mut self, rates: impl Iterator<Item = f64>) {
        self.rates.iter_mut().zip(rates).for_each(|(slot, rate)| *slot = rate);
        self.prox_steps.0 = 0.0;
    }

    /// The current state and the average, without a copy.
    pub fn states(&self) -> (&State, &State) {
        (&self.current, &self.average)
    }

    /// Whether the textbook step from the lookahead meets a curvature above `1 / (2 step)`.
    ///
    /// This compares gradients rather than values, whose differences drown in rounding near a
    /// minimum. For a convex function, passing implies the descent lemma's inequality.
    pub fn overshoots(
        &self,
        step: f64,
        gradient_at: impl FnOnce(&[f64], &mut [f64]) -> Result<()>,
    ) -> Result<bool> {
        let (from, gradient) = (&self.lookahead, &self.gradient);
        let steps: Vec<_> = self.rates.iter().map(|rate| step * rate).collect();
        let mut to: Vec<_> =
            from.iter().zip(gradient).zip(&steps).map(|((y, g), step)| y - step * g).collect();
        self.penalty.prox(&mut to, &steps);
        let mut there = vec![0.0; to.len()];
        gradient_at(&to, &mut there)?;

        let (mut rise, mut allowed, mut rounding) = (0.0, 0.0, 0.0);
        for (k, step) in steps.iter().enumerate() {
            rise += (there[k] - gradient[k]) * (to[k] - from[k]);
            allowed += (to[k] - from[k]).powi(2) / (2.0 * step);
            rounding += (1e-12 * from[k]).powi(2) / step;
        }
        Ok(!rise.is_finite() || rise > allowed + rounding)
    }

    /// Leaves `z` in both `proposal` and `subgradient`.
    #[inline(always)]
    fn propose(&mut self, &Move { step, prox_step, limit, .. }: &Move) {
        let inputs = self.lookahead.iter().zip(&self.gradient).zip(&self.rates);
        for (((y, g), rate), (u, z)) in
            inputs.zip(self.current.subgradient.iter_mut().zip(&mut self.proposal))
        {
            let push = step * rate * (g + *u);
            // Adding `0 * push` keeps a NaN or an infinity that the limit would hide.
            *z = y + prox_step * rate * *u - push.max(-limit).min(limit) + 0.0 * push;
            *u = *z;
        }
    }

    /// Moves the coordinates from `first` on, `count <= LANES` of them, and returns their part of
    /// the motion.
    #[inline(always)]
    fn accept<S: Simd>(
        &mut self,
        simd: S,
        scalars: &Move,
        first: usize,
        count: usize,
    ) -> [f64x8<S>; 3] {
        let load = |values: &[f64], padding| {
            let mut lanes = [padding; LANES];
            lanes[..count].copy_from_slice(&values[first..][..count]);
            f64x8::load_array(simd, lanes)
        };
        let store = |lanes: f64x8<S>, values: &mut [f64]| {
            values[first..][..count].copy_from_slice(&lanes.as_slice()[..count])
        };

        let metric = f64x8::splat(simd, 1.0) / load(&self.rates, 1.0);
        let next = load(&self.proposal, 0.0);
        let subgradient =
            (load(&self.current.subgradient, 0.0) - next) * metric * scalars.prox_step.recip();
        let direction = (next - load(&self.lookahead, 0.0)) * scalars.step.recip();
        let (previous, travel) =
            (load(&self.direction, 0.0), next - load(&self.current.point, 0.0));

        store(next, &mut self.current.point);
        store(subgradient, &mut self.current.subgradient);
        store(next + travel * scalars.momentum, &mut self.lookahead);
        store(direction, &mut self.direction);
        if scalars.average_weight > 0.0 {
            let (point, pull) =
                (load(&self.average.point, 0.0), load(&self.average.subgradient, 0.0));
            store(point + (next - point) * scalars.average_weight, &mut self.average.point);
            store(
                pull + (subgradient - pull) * scalars.average_weight,
                &mut self.average.subgradient,
            );
        }
        let weighted = direction * metric;
        [weighted * direction, weighted * previous, weighted * travel]
    }

    #[inline(always)]
    fn step_with<S: Simd>(&mut self, simd: S, scalars: &Move) {
        if self.prox_steps.0 != scalars.prox_step {
            self.prox_steps.0 = scalars.prox_step;
            self.prox_steps
                .1
                .iter_mut()
                .zip(&self.rates)
                .for_each(|(step, rate)| *step = scalars.prox_step * rate);
        }
        self.propose(scalars);
        self.penalty.prox(&mut self.proposal, &self.prox_steps.1);

        let tail = self.rates.len() % LANES;
        let whole = self.rates.len() - tail;
        let mut sums = self.accept(simd, scalars, whole, tail);
        for first in (0..whole).step_by(LANES) {
            let parts = self.accept(simd, scalars, first, LANES);
            sums = [sums[0] + parts[0], sums[1] + parts[1], sums[2] + parts[2]];
        }
        self.motion.size += sums[0].reduce_sum();
        self.motion.persistence += sums[1].reduce_sum();
        self.motion.descent += sums[2].reduce_sum();
    }
}

impl<P: Penalty> Iterate for HostIterate<P> {
    type Vector = Vec<f64>;

    fn operands(&mut self) -> (&Vec<f64>, &mut Vec<f64>) {
        (&self.lookahead, &mut self.gradient)
    }

    fn step(&mut self, scalars: &Move) -> Result<()> {
        dispatch!(self.cpu.level, simd => self.step_with(simd, scalars));
        Ok(())
    }

    fn motion(&mut self) -> Result<Motion> {
        Ok(std::mem::take(&mut self.motion))
    }

    fn current(&self) -> Result<State> {
        Ok(self.current.clone())
    }

    fn average(&self) -> Result<State> {
        Ok(self.average.clone())
    }

    fn reset(&mut self, state: &State) -> Result<()> {
        self.current.clone_from(state);
        self.average.clone_from(state);
        self.lookahead.clone_from(&state.point);
        self.direction.fill(0.0);
        self.motion = Motion::default();
        Ok(())
    }
}
