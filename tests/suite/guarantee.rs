//! The schedule check, in every region of the theory's table and on its boundaries.

use spinfit::optim::proximal::Condition::{self, BiasFades, NoRestart, StepsAddUp, VarianceFades};
use spinfit::optim::proximal::Noise::{self, Biased, Exact, Unbiased};
use spinfit::optim::proximal::{Averaging, Momentum, Schedule};

/// The noise, the exponents `[a, b, d]`, the conditions that fail, and the rate in steps.
type Region = (Noise, [f64; 3], &'static [Condition], Option<f64>);

const REGIONS: [Region; 27] = [
    (Exact, [0.0, 0.0, 0.0], &[], Some(1.0)),
    (Exact, [0.0, 0.0, 1.0], &[], Some(2.0)),
    (Exact, [1.5, 0.0, 0.0], &[StepsAddUp], None),
    (Unbiased, [0.75, 0.0, 0.0], &[], Some(0.25)),
    (Unbiased, [0.0, 1.5, 0.0], &[], Some(1.0)),
    (Unbiased, [0.3, 0.5, 0.0], &[], Some(0.7)),
    (Unbiased, [1.0, 0.0, 0.0], &[], None),
    (Unbiased, [1.1, 2.0, 0.0], &[StepsAddUp], None),
    (Unbiased, [0.35, 0.3, 0.0], &[VarianceFades], Some(0.65)),
    (Unbiased, [0.2, 0.1, 0.0], &[VarianceFades], Some(0.3)),
    (Unbiased, [0.0, 0.0, 0.0], &[VarianceFades], None),
    (Biased, [0.0, 1.2, 0.0], &[], Some(1.0)),
    (Biased, [0.6, 0.5, 0.0], &[], Some(0.4)),
    (Biased, [0.3, 0.5, 0.0], &[BiasFades], Some(0.5)),
    (Biased, [0.0, 1.0, 0.0], &[VarianceFades, BiasFades], Some(1.0)),
    (Biased, [0.7, 0.0, 0.0], &[], Some(0.3)),
    (Biased, [1.0, 0.0, 0.0], &[], None),
    (Biased, [0.5, 0.0, 0.0], &[VarianceFades], Some(0.5)),
    (Biased, [0.3, 0.0, 0.0], &[VarianceFades], Some(0.3)),
    (Biased, [1.2, 0.0, 0.0], &[StepsAddUp], None),
    (Biased, [0.0, 3.1, 1.0], &[], Some(2.0)),
    (Biased, [0.0, 3.0, 1.0], &[VarianceFades], Some(2.0)),
    (Unbiased, [0.0, 2.5, 1.0], &[VarianceFades], None),
    (Unbiased, [0.0, 2.1, 0.5], &[], Some(1.0)),
    (Unbiased, [1.5, 0.2, 1.0], &[], Some(0.5)),
    (Biased, [1.5, 0.2, 1.0], &[BiasFades], None),
    (Unbiased, [1.0, 3.0, 0.5], &[StepsAddUp], None),
];

fn schedule([a, b, d]: [f64; 3]) -> Schedule {
    Schedule {
        step_decay: a,
        batch_growth: b,
        momentum: Momentum::Power(d),
        averaging: if d > 0.0 { Averaging::Last } else { Averaging::Weighted(1.0) },
        ..Schedule::fista()
    }
}

#[test]
fn every_region_has_its_conditions_and_rate() {
    for (noise, exponents, failures, expected) in REGIONS {
        let guarantee = schedule(exponents).guarantee(noise).unwrap();
        let context = format!("{noise:?} {exponents:?}: {guarantee}");
        assert_eq!(guarantee.failures, failures, "{context}");
        assert_eq!(guarantee.rate.is_some(), expected.is_some(), "{context}");
        if let Some((rate, expected)) = guarantee.rate.zip(expected) {
            assert!((rate.per_iteration - expected).abs() < 1e-12, "{context}");
            assert!((rate.per_sample * (1.0 + exponents[1]) - expected).abs() < 1e-12, "{context}");
            assert!(noise == Exact || rate.per_sample < 0.5 + 1e-12, "{context}");
            assert_eq!(rate.logarithmic, exponents == [0.0, 3.0, 1.0], "{context}");
        }
    }
}

#[test]
fn averaging_and_restart_change_what_is_proved() {
    let rate = |averaging, exponents| {
        Schedule { averaging, ..schedule(exponents) }.guarantee(Biased).unwrap().rate
    };
    assert!(rate(Averaging::Uniform, [0.0, 1.0, 0.0]).unwrap().logarithmic);
    assert!(!rate(Averaging::Uniform, [0.0, 1.2, 0.0]).unwrap().logarithmic);
    assert_eq!(rate(Averaging::Last, [0.0, 1.2, 0.0]), None);
    assert_eq!(rate(Averaging::Uniform, [0.0, 3.1, 1.0]), None);

    let restarted = Schedule { restart: true, ..Schedule::fista() }.guarantee(Exact).unwrap();
    assert_eq!((restarted.failures, restarted.rate), (vec![NoRestart], None));
}

#[test]
fn the_presets_are_proved_for_markov_chains() {
    for preset in
        [Schedule::growing_batch(), Schedule::decaying_step(), Schedule::stochastic_fista()]
    {
        let guarantee = preset.guarantee(Biased).unwrap();
        assert!(guarantee.converges() && guarantee.rate.is_some(), "{guarantee}");
    }
}
