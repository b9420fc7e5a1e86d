//! Checks pass the true model, and catch a wrong one.

use approx::assert_abs_diff_eq;
use spinfit::ising::{Comparison, Data, Model, SampleSettings};

use super::planted;

fn mean_square(comparisons: &[Comparison]) -> f64 {
    let squares = comparisons.iter().map(|each| each.errors_apart().powi(2));
    squares.sum::<f64>() / comparisons.len() as f64
}

#[test]
fn the_true_model_differs_from_its_data_by_the_stated_errors() {
    let (model, whole) = planted(300, 3000, 4);
    let cell = |row: usize, k: usize| {
        whole.get(row, k).filter(|_| row.is_multiple_of(2) || !(row + k).is_multiple_of(7))
    };
    let data = Data::from_fn_with_missing(3000, 300, cell).unwrap();
    let checks = model.check(&data, &SampleSettings::default()).unwrap();
    for (comparisons, count) in
        [(&checks.means, 300), (&checks.pairs, 2000), (&checks.triplets, 2000)]
    {
        assert_eq!(comparisons.len(), count);
        // Five standard errors of a mean of squared normals, which edges correlate a little.
        let noise = 5.0 * (3.0 / count as f64).sqrt();
        assert_abs_diff_eq!(mean_square(comparisons), 1.0, epsilon = noise);
    }
    let bins = &checks.active_counts;
    assert_abs_diff_eq!(bins.iter().map(|bin| bin.data).sum::<f64>(), 1.0, epsilon = 1e-12);
    assert!(4 * bins.iter().filter(|bin| bin.band.contains(&bin.data)).count() > 3 * bins.len());
}

#[test]
fn parity_is_caught_by_the_triplet_and_the_active_count_alone() {
    // The third variable is the exclusive or of the others, and the fourth is constant.
    let cell = |row: usize, k: usize| [row & 1, row >> 1 & 1, (row ^ row >> 1) & 1, 0][k] == 1;
    let data = Data::from_fn(1000, 4, cell).unwrap();
    let model = Model::new(vec![0.0, 0.0, 0.0, -20.0], [(0, 1, 0.0)]).unwrap();
    let checks = model.check(&data, &SampleSettings::default()).unwrap();
    assert!(checks.means.iter().chain(&checks.pairs).all(|each| each.errors_apart() < 2.0));
    let [triplet] = &checks.triplets[..] else { panic!("{:?}", checks.triplets) };
    assert!(triplet.data == -1.0 && triplet.errors_apart() > 20.0, "{triplet:?}");
    let shares: Vec<_> = checks.active_counts.iter().map(|bin| bin.data).collect();
    assert_eq!(shares, [0.25, 0.0, 0.75, 0.0]);
    assert!(checks.active_counts.iter().all(|bin| !bin.band.contains(&bin.data)));
}
