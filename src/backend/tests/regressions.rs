//! A site's regression on the others, against its definition applied to one row at a time.

use rand::RngExt;

use super::{assert_close, rng, spin, uniform};
use crate::backend::bits::{BitMatrix, LINE_BITS};
use crate::backend::cpu::{Conditional, Cpu, Regressions, Summand, WordRows};

/// The local field in one row.
fn local(law: &Conditional, bits: &BitMatrix, row: usize) -> f64 {
    let term = |(&coupling, &other)| f64::from(coupling) * spin(bits, row, other as usize);
    law.field + law.couplings.iter().zip(&law.neighbours).map(term).sum::<f64>()
}

fn mean(rows: usize, value: impl Fn(usize) -> f64) -> f64 {
    (0..rows).map(value).sum::<f64>() / rows as f64
}

#[test]
fn errors_against_all_sites_follow_their_definition_at_every_level() {
    let rng = &mut rng(2);
    for (rows, sites) in [(1, 2), (512, 16), (17_001, 37)] {
        let bits = BitMatrix::from_fn(rows, sites, |_, _| rng.random_bool(0.3));
        let laws = [(0, 1, 0.5), (1, 0, -0.75)].map(|(site, other, coupling)| Conditional {
            site,
            field: 0.3,
            neighbours: vec![other],
            couplings: vec![coupling],
        });
        for cpu in Cpu::every_level() {
            let all = Regressions::new(cpu, &bits).errors_against_all(&WordRows::of(&bits), &laws);
            assert_eq!(all.len(), laws.len());
            for (law, sums) in laws.iter().zip(all) {
                let error = |row| local(law, &bits, row).tanh() - spin(&bits, row, law.site);
                let mut expected = vec![mean(rows, error)];
                expected
                    .extend((0..sites).map(|k| mean(rows, |row| error(row) * spin(&bits, row, k))));
                let found = [sums.total].into_iter().chain(sums.products);
                assert_close(&Vec::from_iter(found.map(|sum| sum / rows as f64)), &expected, 2e-6);
            }
        }
    }
}

#[test]
fn sums_follow_their_definition_at_every_level() {
    let rng = &mut rng(1);
    // The last couplings are strong enough to make some rows certain, and others impossible.
    for (rows, degree, strength) in [(1, 0, 1.0), (512, 4, 1.0), (7001, 7, 0.5), (600, 10, 40.0)] {
        let bits = BitMatrix::from_fn(rows, 11, |_, _| rng.random_bool(0.3));
        let couplings = uniform(degree, strength, rng).iter().map(|&value| value as f32).collect();
        let law = Conditional {
            site: 0,
            field: -0.4,
            neighbours: (1..=degree as u32).collect(),
            couplings,
        };
        let local = |row| local(&law, &bits, row);
        let (lines, others): (Vec<_>, Vec<_>) =
            ((0..rows.div_ceil(LINE_BITS)).collect(), (0..11).collect());

        for summand in [Summand::ErrorAndLoss, Summand::Variance] {
            let value = |row| match summand {
                Summand::Variance => 1.0 - local(row).tanh().powi(2),
                _ => local(row).tanh() - spin(&bits, row, 0),
            };
            let loss = mean(rows, |row| (-2.0 * spin(&bits, row, 0) * local(row)).exp().ln_1p());
            let mut expected =
                vec![mean(rows, value), if summand == Summand::Variance { 0.0 } else { loss }];
            expected.extend((0..11).map(|k| mean(rows, |row| value(row) * spin(&bits, row, k))));
            for cpu in Cpu::every_level() {
                let sums = Regressions::new(cpu, &bits).sums(&law, summand, &lines, &others);
                let found = [sums.total, sums.loss].into_iter().chain(sums.products);
                assert_close(
                    &found.map(|sum| sum / rows as f64).collect::<Vec<_>>(),
                    &expected,
                    2e-6,
                );
            }
        }
    }
}
