//! The proximal step, against the formulas of [`Move`] applied to one coordinate at a time.

use rand::RngExt;

use super::{assert_close, rng, uniform};
use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{Chains, Features, IsingKernels};
use crate::backend::penalty::{Separable, UNBOUNDED};
use crate::backend::space::{Iterate, Motion, Move, State};

on_every_backend!(
    steps_follow_their_formulas,
    what_is_not_finite_is_reported,
    vectors_survive_a_round_trip
);

const PLAIN: Move =
    Move { step: 0.3, prox_step: 0.3, limit: f64::INFINITY, momentum: 0.0, average_weight: 1.0 };

#[derive(Clone, Copy)]
struct Coordinate {
    x: f64,
    u: f64,
    y: f64,
    d: f64,
    average: [f64; 2],
}

impl Coordinate {
    fn at_rest(x: f64, u: f64) -> Self {
        Self { x, u, y: x, d: 0.0, average: [x, u] }
    }

    fn step(
        &mut self,
        scalars: &Move,
        gradient: f64,
        [rate, l1, ridge]: [f64; 3],
        [lower, upper]: [f64; 2],
        motion: &mut Motion,
    ) {
        let reach = scalars.prox_step * rate;
        let push = (scalars.step * rate * (gradient + self.u)).clamp(-scalars.limit, scalars.limit);
        let z = self.y + reach * self.u - push;
        let x = z.signum() * (z.abs() - reach * l1).max(0.0) / (1.0 + reach * ridge);
        let x = x.clamp(lower, upper);
        let (u, d) = ((z - x) / reach, (x - self.y) / scalars.step);
        motion.size += d * d / rate;
        motion.persistence += d * self.d / rate;
        motion.descent += d * (x - self.x) / rate;
        let average = [0, 1]
            .map(|k| self.average[k] + scalars.average_weight * ([x, u][k] - self.average[k]));
        *self = Self { x, u, y: x + scalars.momentum * (x - self.x), d, average };
    }
}

/// Writes `values` where the iterate expects its gradient, as a model would: by a kernel. With
/// every spin at its centre, the gradient is minus the targets.
fn set_gradient<K: IsingKernels>(
    kernels: &K,
    iterate: &mut K::Iterate,
    values: &[f64],
) -> Result<()> {
    let sites = values.len().min(100);
    let pairs = super::pairs_of(sites).take(values.len() - sites).collect();
    let features = Features { centres: vec![-1.0; sites], pairs };
    let targets = kernels.upload(&values.iter().map(|value| -value).collect::<Vec<_>>())?;
    kernels
        .chains(&features, &[], &BitMatrix::zeros(512, sites), 0)?
        .gradient(&targets, iterate.operands().1)
}

fn steps_follow_their_formulas(kernels: &impl IsingKernels) -> Result<()> {
    const ROUNDING: f64 = 2e-5;
    let rng = &mut rng(1);
    let lazy =
        Move { step: 0.05, prox_step: 2.0, limit: 0.04, momentum: 0.6, average_weight: 0.25 };
    let bursts: [&[Move]; 3] = [&[PLAIN], &[lazy, lazy, Move { average_weight: 0.0, ..lazy }], &[]];
    for length in [1, 7, 257, 2001] {
        let rates: Vec<_> = (0..length).map(|_| rng.random_range(0.2..5.0)).collect();
        let penalty = Separable::weighted(
            (0..length).map(|k| [0.0, 0.3, 0.8, f64::INFINITY][k % 4]).collect(),
            (0..length).map(|k| [0.0, 0.0, 0.5][k % 3]).collect(),
        )
        .within_each(
            (0..length).map(|k| if k % 5 == 1 { [-0.125, 0.25] } else { UNBOUNDED }).collect(),
        );
        let start =
            State { point: uniform(length, 1.0, rng), subgradient: uniform(length, 0.3, rng) };
        let mut iterate = kernels.iterate(&start, &rates, &penalty)?;
        for _ in 0..2 {
            let mut expected: Vec<_> = (0..length)
                .map(|k| Coordinate::at_rest(start.point[k], start.subgradient[k]))
                .collect();
            for burst in bursts {
                let mut motion = Motion::default();
                for scalars in burst {
                    let gradient = uniform(length, 1.0, rng);
                    set_gradient(kernels, &mut iterate, &gradient)?;
                    iterate.step(scalars)?;
                    for (k, coordinate) in expected.iter_mut().enumerate() {
                        coordinate.step(
                            scalars,
                            gradient[k],
                            [rates[k], penalty.l1[k], penalty.ridge[k]],
                            penalty.bounds[k],
                            &mut motion,
                        );
                    }
                }
                let parts = |m: Motion| {
                    [m.size, m.persistence, m.descent].map(|sum| sum / (1.0 + motion.size))
                };
                assert_close(&parts(iterate.motion()?), &parts(motion), ROUNDING);
            }
            let column =
                |part: fn(&Coordinate) -> f64| expected.iter().map(part).collect::<Vec<_>>();
            let (current, average) = (iterate.current()?, iterate.average()?);
            assert_close(&current.point, &column(|c| c.x), ROUNDING);
            assert_close(&current.subgradient, &column(|c| c.u), ROUNDING);
            assert_close(&average.point, &column(|c| c.average[0]), ROUNDING);
            assert_close(&average.subgradient, &column(|c| c.average[1]), ROUNDING);
            assert_close(&kernels.download(iterate.operands().0)?, &column(|c| c.y), ROUNDING);
            assert!(
                current.point.iter().skip(3).step_by(4).all(|&x| x == 0.0),
                "zeros must be exact"
            );

            // A reset forgets even a step whose motion was never read.
            iterate.step(&PLAIN)?;
            iterate.reset(&start)?;
        }
    }
    Ok(())
}

/// The limit and the threshold would each turn these into a harmless-looking number.
fn what_is_not_finite_is_reported(kernels: &impl IsingKernels) -> Result<()> {
    const LENGTH: usize = 300;
    let penalty = Separable::weighted(vec![1e6; LENGTH], vec![0.0; LENGTH]).within(-1.0, 1.0);
    let (rest, limited) = (State::at(vec![0.0; LENGTH]), Move { limit: 0.1, ..PLAIN });
    let mut iterate = kernels.iterate(&rest, &[1.0; LENGTH], &penalty)?;
    for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        let mut spoilt = vec![0.0; LENGTH];
        spoilt[LENGTH - 1] = bad;
        for (start, gradient) in [(&rest, &spoilt), (&State::at(spoilt.clone()), &rest.point)] {
            iterate.reset(start)?;
            set_gradient(kernels, &mut iterate, gradient)?;
            iterate.step(&limited)?;
            assert!(
                !iterate.motion()?.size.is_finite()
                    && !iterate.current()?.point[LENGTH - 1].is_finite()
            );
        }
    }
    iterate.reset(&rest)?;
    iterate.step(&limited)?;
    assert_eq!(iterate.motion()?, Motion::default());
    Ok(())
}

fn vectors_survive_a_round_trip(kernels: &impl IsingKernels) -> Result<()> {
    for length in [0, 1, 16_384] {
        let values: Vec<_> = (0..length).map(f64::from).collect();
        assert_eq!(kernels.download(&kernels.upload(&values)?)?, values);
    }
    Ok(())
}
