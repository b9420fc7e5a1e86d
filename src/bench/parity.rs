//! One problem through every kernel, compared with the CPU at its plainest instructions.

use rand::SeedableRng;
use serde::Serialize;

use super::Processor;
use super::inputs::{Graph, random_bits, random_values};
use super::kernels::FULL_MOVE;
use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::cpu::Cpu;
use crate::backend::ising::{Chains, Estimate, GROUPED_ROWS, IsingKernels, Scan, Tally};
use crate::backend::penalty::Separable;
use crate::backend::space::{Iterate, State};
use crate::backend::{on_backend, with_threads};
use crate::ising::Rng;
use crate::ising::centred::Centred;

/// No multiple of a word, a tile or a workgroup.
const SITES: usize = 67;
const DATA_ROWS: usize = 1001;
const CHAINS: usize = 2 * GROUPED_ROWS;
const SNAPSHOTS: usize = 32;
const THIN: usize = 4;

/// One row moves a mean by at least `2 / CHAINS`, so a smaller difference is in no count.
const UNDER_ONE_COUNT: f64 = 0.5 / CHAINS as f64;
/// For sums of a few hundred single-precision terms.
const ROUNDING: f64 = 1e-4;
/// Standard errors. Right samplers differ by more about once in a million checks.
const CHANCE: f64 = 6.5;

/// How far one processor's answers are from the reference.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The kernels that were compared.
    pub name: &'static str,
    /// The [`Processor::label`].
    pub processor: String,
    /// The largest difference, which for the sampler is in standard errors. Infinite if an answer
    /// was missing or NaN.
    pub difference: f64,
    /// The largest difference that passes.
    pub limit: f64,
    /// Whether the difference is within the limit.
    pub passed: bool,
}

pub fn check(processor: &Processor, seed: u64) -> Result<Vec<Check>> {
    let problem = Problem::new(seed);
    with_threads(Some(processor.threads), || {
        let plainest = Cpu::every_level().pop().expect("every machine has a level");
        let reference = problem.answers(&plainest, seed)?;
        let found =
            on_backend!(processor.backend, 0.0, kernels => problem.answers(kernels, !seed))?;
        Ok(found.compare(&reference, &processor.label))
    })
}

#[derive(Clone)]
struct Problem {
    model: Centred,
    start: BitMatrix,
    data: BitMatrix,
    /// One a feature, from 0.5 to 1.5.
    weights: Vec<f64>,
}

#[derive(Clone)]
struct Answers {
    listed_pairs: Vec<f64>,
    all_pairs: Vec<f64>,
    log_weights: Vec<f64>,
    step: Vec<f64>,
    moments: Vec<Estimate>,
}

impl Problem {
    fn new(seed: u64) -> Self {
        let rng = &mut Rng::seed_from_u64(seed);
        let data = random_bits(DATA_ROWS, SITES, rng);
        let graph = Graph::Even { sites: SITES, degree: 4 }.model(rng);
        let model =
            Centred::new(data.spin_means(), random_values(SITES, -0.3..0.3, rng), graph.edges());
        let weights = random_values(model.features.len(), 0.5..1.5, rng);
        Self { model, start: random_bits(CHAINS, SITES, rng), data, weights }
    }

    /// Only the moments depend on `seed`.
    fn answers<K: IsingKernels>(&self, kernels: &K, seed: u64) -> Result<Answers> {
        let features = &self.model.features;
        let mut chains = kernels.chains(features, &[vec![0, 1, 2]], &self.start, seed)?;
        let parameters = kernels.upload(&self.model.parameters)?;
        chains.set_parameters(&parameters)?;
        let start = kernels.upload_bits(&self.start)?;

        let zeros = vec![0.0; features.len()];
        let mut means = kernels.upload(&zeros)?;
        chains.gradient(&kernels.upload(&zeros)?, &mut means)?;
        let mut listed_pairs = kernels.download(&means)?;
        let mut tally = kernels.tally(features)?;
        tally.add(&start, CHAINS)?;
        listed_pairs.extend(tally.estimates()?.iter().flat_map(|found| [found.mean, found.error]));

        Ok(Answers {
            listed_pairs,
            all_pairs: self.scan(kernels, &start)?,
            log_weights: chains.log_weights(&parameters)?.into_iter().map(f64::from).collect(),
            step: self.step(kernels, &mut chains, &parameters)?,
            moments: self.moments(kernels, &mut chains)?,
        })
    }

    /// Every pair with its gradient, from the scan without standard errors and from the one with.
    fn scan<K: IsingKernels>(&self, kernels: &K, sample: &K::Bits) -> Result<Vec<f64>> {
        let (sample, data) = (Some(sample), &kernels.upload_bits(&self.data)?);
        let (centres, scales) = (&self.model.features.centres, &self.weights[..SITES]);
        let mut values = Vec::new();
        for errors in [0.0, 3.0] {
            let scan = Scan { sample, data, centres, scales, cut: 0.5, errors, margin: 2.0 };
            let mut findings = kernels.scan(&scan, 0..SITES)?;
            findings.sort_by_key(|finding| finding.pair);
            values.extend(findings.iter().flat_map(|finding| {
                [finding.pair[0].into(), finding.pair[1].into(), f64::from(finding.gradient)]
            }));
        }
        Ok(values)
    }

    /// The iterate and its average after a few steps, on the gradient of chains that stand still.
    fn step<K: IsingKernels>(
        &self,
        kernels: &K,
        chains: &mut K::Chains,
        targets: &K::Vector,
    ) -> Result<Vec<f64>> {
        let scaled = |factor: f64| self.weights.iter().map(|weight| factor * weight).collect();
        let penalty = Separable { l1: scaled(0.4), ridge: scaled(0.1), bounds: Vec::new() };
        let start = State::at(self.model.parameters.clone());
        let mut iterate = kernels.iterate(&start, &self.weights, &penalty)?;
        for _ in 0..3 {
            chains.gradient(targets, iterate.operands().1)?;
            iterate.step(&FULL_MOVE)?;
        }
        let (current, average) = (iterate.current()?, iterate.average()?);
        Ok([current.point, current.subgradient, average.point, average.subgradient].concat())
    }

    fn moments<K: IsingKernels>(
        &self,
        kernels: &K,
        chains: &mut K::Chains,
    ) -> Result<Vec<Estimate>> {
        let mut sample = kernels.empty_bits(CHAINS, SITES)?;
        let mut tally = kernels.tally(&self.model.features)?;
        // Back ends may visit sites in different orders, so they agree only at equilibrium.
        chains.sweep(16 * THIN)?;
        for _ in 0..SNAPSHOTS {
            chains.sweep(THIN)?;
            chains.flip_clusters(0.5)?;
            chains.record(&mut sample, 0..CHAINS)?;
            tally.add(&sample, CHAINS)?;
        }
        tally.estimates()
    }
}

impl Answers {
    fn compare(&self, reference: &Self, processor: &str) -> Vec<Check> {
        let apart = |part: fn(&Self) -> &[f64]| largest(part(self), part(reference), |a, b| a - b);
        let errors_apart = largest(&self.moments, &reference.moments, |found, expected| {
            // A faulty sampler must not excuse itself with wide errors.
            (found.mean - expected.mean)
                / expected.error.hypot(found.error.min(2.0 * expected.error))
        });
        let checks = [
            ("listed pairs", apart(|answers| &answers.listed_pairs), UNDER_ONE_COUNT),
            ("all pairs", apart(|answers| &answers.all_pairs), UNDER_ONE_COUNT),
            ("log weights", apart(|answers| &answers.log_weights), ROUNDING),
            ("proximal step", apart(|answers| &answers.step), ROUNDING),
            ("sampler", errors_apart, CHANCE),
        ];
        let check = |(name, difference, limit): (_, f64, f64)| Check {
            name,
            processor: processor.into(),
            difference,
            limit,
            passed: difference <= limit,
        };
        checks.map(check).into()
    }
}

fn largest<T>(found: &[T], expected: &[T], difference: impl Fn(&T, &T) -> f64) -> f64 {
    let sizes =
        found.iter().zip(expected).map(|(found, expected)| difference(found, expected).abs());
    let is_comparable = found.len() == expected.len() && !sizes.clone().any(f64::is_nan);
    if is_comparable { sizes.fold(0.0, f64::max) } else { f64::INFINITY }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failures(found: &Answers, reference: &Answers) -> Vec<&'static str> {
        let checks = found.compare(reference, "test").into_iter();
        checks.filter(|check| !check.passed).map(|check| check.name).collect()
    }

    #[test]
    fn small_faults_fail_their_checks() {
        let (problem, cpu) = (Problem::new(1), Cpu::new());
        let reference = problem.answers(&cpu, 1).unwrap();
        let right = problem.answers(&cpu, 2).unwrap();
        assert_eq!(failures(&right, &reference), [""; 0]);

        let mut one_bit = problem.clone();
        one_bit.start.words_mut(SITES - 1)[CHAINS / 32 - 1] ^= 1 << 31;
        let failed = failures(&one_bit.answers(&cpu, 2).unwrap(), &reference);
        assert_eq!(failed[..3], ["listed pairs", "all pairs", "log weights"]);

        let mut one_coupling = problem.clone();
        one_coupling.model.parameters[SITES] += 0.1;
        let failed = failures(&one_coupling.answers(&cpu, 2).unwrap(), &reference);
        assert_eq!(failed, ["log weights", "proximal step", "sampler"]);

        let mut garbled = right;
        garbled.all_pairs.pop();
        garbled.step[0] = f64::NAN;
        assert_eq!(failures(&garbled, &reference), ["all pairs", "proximal step"]);
    }
}
