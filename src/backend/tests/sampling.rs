//! The chains' stationary law, against enumeration.

use rand::RngExt;

use super::{feature, mean_and_error, pairs_of, rng, uniform};
use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{Chains, Features, IsingKernels, Pair};

on_every_backend!(
    a_dense_model_has_its_exact_moments,
    hubs_have_their_exact_moments,
    strong_couplings_cancel_and_frozen_sites_stay,
    cluster_flips_cross_between_modes,
    flips_of_large_clusters_keep_the_law,
    flips_are_tried_in_a_share_of_the_chains,
    chains_and_sites_draw_independently,
    a_seed_fixes_the_chains,
    clamped_sites_stay_and_condition_the_rest,
);

/// A model whose first `core` sites are enumerated. The others are coupled to the core alone, so
/// they are independent given it.
struct Case {
    core: usize,
    fields: Vec<f64>,
    /// Sorted. Some are listed but zero, as in a working set.
    couplings: Vec<(Pair, f64)>,
    clusters: Vec<Vec<u32>>,
}

impl Case {
    /// Three hubs that share 150 leaves. Each leaf is also listed with the next.
    fn hubs() -> Self {
        let rng = &mut rng(2);
        let coupling = |[i, j]: Pair| match (i < 3, j == i + 1) {
            (true, _) if rng.random_bool(0.7) => Some(([i, j], rng.random_range(-0.1..0.14))),
            (true, _) | (_, true) => Some(([i, j], 0.0)),
            _ => None,
        };
        let couplings = pairs_of(153).filter_map(coupling).collect();
        Self { core: 3, fields: uniform(153, 0.2, rng), couplings, clusters: Vec::new() }
    }

    /// The same law in features with arbitrary centres.
    fn centred(&self) -> (Features, Vec<f64>) {
        let centres = uniform(self.fields.len(), 0.9, &mut rng(0));
        let mut parameters = self.fields.clone();
        for &([i, j], coupling) in &self.couplings {
            parameters[i as usize] += coupling * centres[j as usize];
            parameters[j as usize] += coupling * centres[i as usize];
            parameters.push(coupling);
        }
        (
            Features { centres, pairs: self.couplings.iter().map(|&(pair, _)| pair).collect() },
            parameters,
        )
    }

    fn exact_means(&self, features: &Features) -> Vec<f64> {
        let given = |state: usize| {
            let spin = |site: usize| if state >> site & 1 == 1 { 1.0 } else { -1.0 };
            let mut fields = self.fields.clone();
            for &([i, j], coupling) in
                self.couplings.iter().filter(|(_, coupling)| *coupling != 0.0)
            {
                fields[j as usize] += coupling * spin(i as usize);
            }
            let (mut log_weight, mut means) = (0.0, Vec::new());
            for (site, field) in fields.into_iter().enumerate() {
                let in_core = site < self.core;
                log_weight += if in_core { field * spin(site) } else { field.cosh().ln() };
                means
                    .push(if in_core { spin(site) } else { field.tanh() } - features.centres[site]);
            }
            features
                .pairs
                .iter()
                .for_each(|&[i, j]| means.push(means[i as usize] * means[j as usize]));
            (log_weight, means)
        };
        let states: Vec<_> = (0..1 << self.core).map(given).collect();
        let top = states.iter().map(|state| state.0).fold(f64::MIN, f64::max);
        let total: f64 = states.iter().map(|state| (state.0 - top).exp()).sum();
        let mean = |k: usize| {
            states.iter().map(|(log, means)| (log - top).exp() * means[k]).sum::<f64>() / total
        };
        (0..features.len()).map(mean).collect()
    }

    /// Chains are independent, so the spread of their time averages gives the Monte Carlo error.
    fn check<K: IsingKernels>(&self, kernels: &K) -> Result<()> {
        const CHAINS: usize = 1536;
        const SNAPSHOTS: usize = 24;
        let (features, parameters) = self.centred();
        let start = BitMatrix::from_fn(CHAINS, features.sites(), |_, _| true);
        let mut chains = kernels.chains(&features, &self.clusters, &start, 1)?;
        // Nothing of earlier parameters may linger.
        chains.set_parameters(&kernels.upload(&vec![0.1; features.len()])?)?;
        chains.flip_clusters(1.0)?;
        chains.set_parameters(&kernels.upload(&parameters)?)?;
        for _ in 0..6 {
            chains.sweep(4)?;
            chains.flip_clusters(1.0)?;
        }

        let exact = self.exact_means(&features);
        let (targets, mut gradient) = (kernels.upload(&exact)?, kernels.upload(&exact)?);
        let mut averages = vec![vec![0.0; CHAINS]; features.len()];
        let mut gradients = vec![0.0; features.len()];
        for _ in 0..SNAPSHOTS {
            chains.sweep(1)?;
            chains.flip_clusters(0.5)?;
            chains.gradient(&targets, &mut gradient)?;
            let (spins, gradient) = (chains.spins()?, kernels.download(&gradient)?);
            for (index, averages) in averages.iter_mut().enumerate() {
                gradients[index] += gradient[index] / SNAPSHOTS as f64;
                for (chain, average) in averages.iter_mut().enumerate() {
                    *average += feature(&features, index, &spins, chain) / SNAPSHOTS as f64;
                }
            }
        }
        for (index, averages) in averages.iter().enumerate() {
            let (mean, error) = mean_and_error(averages);
            // The second term covers events too rare to have shown in the error.
            let allowed = 5.5 * error + 20.0 / (CHAINS * SNAPSHOTS) as f64;
            let (name, exact) = (kernels.name(), exact[index]);
            assert!(
                (mean - exact).abs() < allowed,
                "{name}: feature {index} is {mean} ± {error}, not {exact}"
            );
            assert!((gradients[index] - (mean - exact)).abs() < 1e-5, "{name}: gradient {index}");
        }
        Ok(())
    }
}

fn a_dense_model_has_its_exact_moments(kernels: &impl IsingKernels) -> Result<()> {
    let rng = &mut rng(1);
    let couplings = pairs_of(11).zip(uniform(55, 0.35, rng)).collect();
    Case { core: 11, fields: uniform(11, 1.0, rng), couplings, clusters: Vec::new() }.check(kernels)
}

fn hubs_have_their_exact_moments(kernels: &impl IsingKernels) -> Result<()> {
    Case::hubs().check(kernels)
}

/// Sites 0 and 1 are frozen, and their pulls on site 2, each far beyond the range of `exp` in f32,
/// all but cancel. Site 4 is frozen against its start, and site 5 has no pair.
fn strong_couplings_cancel_and_frozen_sites_stay(kernels: &impl IsingKernels) -> Result<()> {
    let fields = vec![500.0, 500.0, 0.1, -0.3, -1000.0, -2.0];
    let couplings = vec![([0, 2], 150.0), ([1, 2], -149.6), ([2, 3], 0.7), ([3, 4], 0.2)];
    Case { core: 6, fields, couplings, clusters: Vec::new() }.check(kernels)
}

/// Sweeps alone would never turn over the locked sites 0 to 2, or 3 and 4.
fn cluster_flips_cross_between_modes(kernels: &impl IsingKernels) -> Result<()> {
    let locked = [([0, 1], 6.0), ([0, 2], 6.0), ([1, 2], 6.0), ([3, 4], -9.0)];
    let loose = [([0, 3], 0.3), ([2, 5], -0.4), ([4, 5], 0.2), ([4, 6], 0.0), ([5, 6], 0.5)];
    let mut couplings = [&locked[..], &loose].concat();
    couplings.sort_by_key(|&(pair, _)| pair);
    let clusters = vec![vec![0, 1, 2], vec![3, 4], vec![5, 6], (0..5).collect(), (0..7).collect()];
    Case { core: 7, fields: uniform(7, 0.4, &mut rng(3)), couplings, clusters }.check(kernels)
}

fn flips_of_large_clusters_keep_the_law(kernels: &impl IsingKernels) -> Result<()> {
    let mut clusters = vec![(0..153).collect(), (0..153).step_by(2).collect(), vec![0, 1]];
    clusters.extend((3..150).step_by(3).map(|leaf| vec![leaf, leaf + 1]));
    let mut case = Case { clusters, ..Case::hubs() };
    // With weak fields the flips are often taken.
    case.fields.iter_mut().for_each(|field| *field /= 4.0);
    case.check(kernels)
}

fn flips_are_tried_in_a_share_of_the_chains(kernels: &impl IsingKernels) -> Result<()> {
    const CHAINS: usize = 16_384;
    let features = Features { centres: vec![0.0; 2], pairs: vec![[0, 1]] };
    let mut chains = kernels.chains(&features, &[vec![0, 1]], &BitMatrix::zeros(CHAINS, 2), 7)?;
    chains.set_parameters(&kernels.upload(&[0.2, 0.3, 5.0])?)?;
    chains.flip_clusters(0.25)?;
    let (spins, chance) = (chains.spins()?, 0.25 / (1.0 + (-1.0f64).exp()));
    let error = (chance * (1.0 - chance) / CHAINS as f64).sqrt();
    assert!((spins.count_ones(0) as f64 / CHAINS as f64 - chance).abs() < 5.5 * error);
    assert_eq!(spins.words(0), spins.words(1));
    Ok(())
}

fn coin_tosses(kernels: &impl IsingKernels, seed: u64) -> Result<[BitMatrix; 2]> {
    let features = Features { centres: vec![0.0; 37], pairs: vec![[0, 1], [1, 2]] };
    let mut chains = kernels.chains(&features, &[], &BitMatrix::zeros(8192, 37), seed)?;
    let mut toss = || chains.sweep(1).and_then(|()| chains.spins());
    Ok([toss()?, toss()?])
}

/// Two streams of random numbers that coincided would make two words of tosses equal.
fn chains_and_sites_draw_independently(kernels: &impl IsingKernels) -> Result<()> {
    let tosses = coin_tosses(kernels, 4)?;
    let words: Vec<u32> = tosses
        .iter()
        .flat_map(|bits| (0..bits.columns()).flat_map(|site| bits.words(site)))
        .copied()
        .collect();
    let distinct: std::collections::HashSet<_> = words.iter().collect();
    // By chance, 0.04 pairs of these words are equal.
    assert!(distinct.len() + 4 >= words.len());
    for shift in 0..32 {
        let differing = words
            .iter()
            .map(|word| if shift == 0 { *word } else { (word ^ (word >> shift)) << shift });
        let (ones, bits) =
            (differing.map(u32::count_ones).sum::<u32>(), (words.len() * (32 - shift)) as f64);
        assert!(
            (f64::from(ones) - bits / 2.0).abs() < 5.5 * bits.sqrt() / 2.0,
            "chains {shift} apart"
        );
    }
    Ok(())
}

fn a_seed_fixes_the_chains(kernels: &impl IsingKernels) -> Result<()> {
    let tosses = coin_tosses(kernels, 5)?;
    assert!(tosses == coin_tosses(kernels, 5)? && tosses != coin_tosses(kernels, 6)?);
    Ok(())
}

fn clamped_sites_stay_and_condition_the_rest(kernels: &impl IsingKernels) -> Result<()> {
    // Sites 0 and 2 are coupled to site 1. Every chain has site 1 free, or the other two.
    let (rows, rng) = (9001, &mut rng(7));
    let features = Features { centres: vec![0.0; 3], pairs: vec![[0, 1], [1, 2]] };
    let start = BitMatrix::from_fn(rows, 3, |_, _| rng.random());
    let free = BitMatrix::from_fn(rows, 3, |row, site| (row % 3 == 0) == (site == 1));
    let mut chains = kernels.chains(&features, &[], &start, 8)?;
    chains.clamp(&free)?;
    chains.set_parameters(&kernels.upload(&[0.0, 0.2, 0.0, 0.7, -0.4])?)?;
    chains.sweep(2)?;
    let spins = chains.spins()?;

    let spin = |row, site| super::spin(&spins, row, site);
    assert!(
        (0..rows)
            .all(|row| (0..3).all(|k| free.get(row, k) || spins.get(row, k) == start.get(row, k)))
    );
    let surprise = |row| {
        (spin(row, 1) - (0.2 + 0.7 * spin(row, 0) - 0.4 * spin(row, 2)).tanh())
            * (1.0 + spin(row, 0))
    };
    let (mean, error) = mean_and_error(&(0..rows).step_by(3).map(surprise).collect::<Vec<_>>());
    assert!(mean.abs() < 5.0 * error, "{mean} ± {error}");

    let (targets, mut gradient) = (kernels.upload(&[0.0; 5])?, kernels.upload(&[0.0; 5])?);
    chains.gradient(&targets, &mut gradient)?;
    let mean =
        |k| (0..rows).map(|row| feature(&features, k, &spins, row)).sum::<f64>() / rows as f64;
    super::assert_close(&kernels.download(&gradient)?, &(0..5).map(mean).collect::<Vec<_>>(), 1e-6);
    Ok(())
}
