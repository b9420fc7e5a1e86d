//! The kernels that draw nothing, against sums taken one row at a time.

use std::collections::HashMap;
use std::ops::Range;

use rand::RngExt;

use super::{Rng, assert_close, feature, mean_and_error, pairs_of, rng, spin, uniform};
use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{Chains, Features, GROUPED_ROWS, GROUPS, IsingKernels, Scan, Tally};

on_every_backend!(
    gradients_are_means_less_targets,
    log_weights_are_plain_energies,
    tallies_count_recorded_rows_by_group,
    scans_find_exactly_the_pairs_that_pass,
    one_site_needs_no_pairs,
);

/// Correlated columns of all densities, the first two constant.
fn random_bits(rows: usize, sites: usize, rng: &mut Rng) -> BitMatrix {
    let moods = uniform(rows, 0.2, rng);
    BitMatrix::from_fn(rows, sites, |row, site| match site {
        0 | 1 => site == 0,
        _ => rng.random::<f64>() + moods[row] < (site * 7 % 10) as f64 / 9.0,
    })
}

fn random_features(sites: usize, share: f64, rng: &mut Rng) -> Features {
    let centres = uniform(sites, 1.0, rng);
    Features { centres, pairs: pairs_of(sites).filter(|_| rng.random_bool(share)).collect() }
}

fn mean(features: &Features, index: usize, bits: &BitMatrix) -> f64 {
    (0..bits.rows()).map(|row| feature(features, index, bits, row)).sum::<f64>()
        / bits.rows() as f64
}

/// A feature's mean over the given rows of each matrix, and its standard error over the groups.
fn by_group(features: &Features, index: usize, parts: &[(&BitMatrix, usize)]) -> (f64, f64) {
    let rows: usize = parts.iter().map(|&(_, rows)| rows).sum();
    let mut groups = [0.0; GROUPS];
    for &(bits, used) in parts {
        for row in 0..used {
            groups[row / 32 % GROUPS] +=
                feature(features, index, bits, row) / (rows / GROUPS) as f64;
        }
    }
    mean_and_error(&groups)
}

fn gradients_are_means_less_targets(kernels: &impl IsingKernels) -> Result<()> {
    let rng = &mut rng(1);
    let (features, start) = (random_features(67, 0.3, rng), random_bits(17 * 512, 67, rng));
    let mut chains = kernels.chains(&features, &[], &start, 0)?;
    assert!(chains.spins()? == start);

    let targets = uniform(features.len(), 1.0, rng);
    let expected: Vec<_> =
        (0..features.len()).map(|k| mean(&features, k, &start) - targets[k]).collect();
    let mut gradient = kernels.upload(&targets)?;
    // One row miscounted would be an error of 5e-4. The second call must not add to the first.
    for _ in 0..2 {
        chains.gradient(&kernels.upload(&targets)?, &mut gradient)?;
        assert_close(&kernels.download(&gradient)?, &expected, 1e-6);
    }
    Ok(())
}

fn log_weights_are_plain_energies(kernels: &impl IsingKernels) -> Result<()> {
    let rng = &mut rng(2);
    for (sites, share, rows) in [(5, 1.0, 512), (83, 0.9, 1536), (701, 0.004, 1024)] {
        let (features, start) = (random_features(sites, share, rng), random_bits(rows, sites, rng));
        let mut chains = kernels.chains(&features, &[], &start, 0)?;
        for zero_every in [usize::MAX, 2] {
            let mut direction = uniform(features.len(), 0.2, rng);
            direction.iter_mut().step_by(zero_every).for_each(|value| *value = 0.0);
            let fields = features.plain_fields(&direction);
            let plain = Features { centres: vec![0.0; sites], ..features.clone() };
            let parameters = || fields.iter().chain(&direction[sites..]).enumerate();
            let energy =
                |row| parameters().map(|(k, value)| value * feature(&plain, k, &start, row)).sum();
            let actual = chains.log_weights(&kernels.upload(&direction)?)?;
            let actual: Vec<_> = actual.into_iter().map(f64::from).collect();
            assert_close(&actual, &(0..rows).map(energy).collect::<Vec<_>>(), 1e-4);
        }
    }
    Ok(())
}

fn tallies_count_recorded_rows_by_group(kernels: &impl IsingKernels) -> Result<()> {
    const ROWS: usize = 7 * GROUPED_ROWS;
    let rng = &mut rng(3);
    let features = random_features(71, 0.2, rng);
    let (recorded, uploaded) = (random_bits(ROWS, 71, rng), random_bits(3 * GROUPED_ROWS, 71, rng));

    let mut sample = kernels.empty_bits(ROWS, 71)?;
    for rows in [1536..10_752, 0..1536, 10_752..ROWS] {
        // There are more chains than are recorded.
        let chosen: Vec<_> = rows.clone().chain(0..512).collect();
        kernels
            .chains(&features, &[], &recorded.select_rows(&chosen), 0)?
            .record(&mut sample, rows)?;
    }
    let mut tally = kernels.tally(&features)?;
    tally.add(&sample, ROWS)?;
    tally.add(&kernels.upload_bits(&uploaded)?, 2 * GROUPED_ROWS)?;

    let estimates = tally.estimates()?;
    assert_eq!(estimates.len(), features.len());
    for (index, estimate) in estimates.iter().enumerate() {
        let (mean, error) =
            by_group(&features, index, &[(&recorded, ROWS), (&uploaded, 2 * GROUPED_ROWS)]);
        assert_close(&[estimate.mean, estimate.error], &[mean, error], 1e-12);
    }
    Ok(())
}

fn scans_find_exactly_the_pairs_that_pass(kernels: &impl IsingKernels) -> Result<()> {
    const SITES: usize = 77;
    const ROUNDING: f64 = 3e-6;
    let rng = &mut rng(4);
    let (data, sample) = (random_bits(9001, SITES, rng), random_bits(5 * GROUPED_ROWS, SITES, rng));
    let features = Features { centres: data.spin_means(), pairs: pairs_of(SITES).collect() };
    let scales: Vec<_> = (0..SITES).map(|_| rng.random_range(0.5..1.5)).collect();
    let truths: Vec<_> = (SITES..features.len())
        .map(|k| (mean(&features, k, &data), by_group(&features, k, &[(&sample, sample.rows())])))
        .collect();
    let (data, sample) = (kernels.upload_bits(&data)?, kernels.upload_bits(&sample)?);

    let check = |sample, cut, errors, margin, first_sites: Range<usize>| -> Result<()> {
        let scan = Scan {
            sample,
            data: &data,
            centres: &features.centres,
            scales: &scales,
            cut,
            errors,
            margin,
        };
        let findings = kernels.scan(&scan, first_sites.clone())?;
        let mut found: HashMap<_, _> =
            findings.iter().map(|finding| (finding.pair, finding.gradient)).collect();
        assert!(found.len() == findings.len() && !found.is_empty());
        for (&[i, j], &(target, sampled)) in features.pairs.iter().zip(&truths) {
            let (mean, error) = if sample.is_some() { sampled } else { (0.0, 0.0) };
            let excess = (mean - target).abs() + errors * error + margin
                - cut * scales[i as usize] * scales[j as usize];
            let is_asked = first_sites.contains(&(i as usize));
            match found.remove(&[i, j]) {
                Some(gradient) => {
                    assert!(is_asked && excess > -10.0 * ROUNDING, "{i}, {j} was found");
                    assert_close(&[gradient.into()], &[mean - target], ROUNDING);
                }
                None => assert!(!is_asked || excess < 10.0 * ROUNDING, "{i}, {j} was missed"),
            }
        }
        assert!(found.is_empty(), "these are not pairs: {found:?}");
        Ok(())
    };
    check(None, 0.04, 0.0, 0.0, 0..SITES)?;
    check(Some(&sample), 0.01, 0.0, 0.002, 5..38)?;
    check(Some(&sample), 0.03, 3.0, 0.0, 0..SITES)?;
    check(Some(&sample), 0.0, 3.0, 1.0, 35..SITES)?;
    check(Some(&sample), 0.0, 0.0, 1.0, 18..19)
}

fn one_site_needs_no_pairs(kernels: &impl IsingKernels) -> Result<()> {
    let features = Features { centres: vec![0.5], pairs: Vec::new() };
    let mut chains = kernels.chains(&features, &[vec![0]], &BitMatrix::zeros(512, 1), 0)?;
    let parameters = kernels.upload(&[30.0])?;
    chains.set_parameters(&parameters)?;
    chains.sweep(0)?;
    assert_eq!(chains.log_weights(&parameters)?, [-30.0; 512]);
    chains.sweep(1)?;
    chains.flip_clusters(1.0)?;
    let spins = chains.spins()?;
    assert!((0..512).all(|row| spin(&spins, row, 0) == 1.0));

    let data = kernels.upload_bits(&spins.select_rows(&[0, 1, 2]))?;
    let scan = Scan {
        sample: None,
        data: &data,
        centres: &[1.0],
        scales: &[1.0],
        cut: 0.0,
        errors: 0.0,
        margin: 1.0,
    };
    assert_eq!(kernels.scan(&scan, 0..1)?, []);
    Ok(())
}
