//! Models whose modes single-site chains never cross between.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use spinfit::ising::{Data, FitSettings, Mixing, Model, SampleSettings, fit};

use super::{assert_agrees, backends, planted, spin};

/// A Curie-Weiss magnet of the first `size` spins, then `followers` that are coupled to it alone.
struct Magnet {
    size: usize,
    coupling: f64,
    field: f64,
    followers: usize,
}

const FOLLOWER_FIELD: f64 = 0.7;
const FOLLOWER_COUPLING: f64 = 0.012;
const CURIE_WEISS: Magnet = Magnet { size: 200, coupling: 1.5 / 200.0, field: 0.002, followers: 0 };
const LOPSIDED: Magnet = Magnet { size: 60, coupling: 0.04, field: -0.39, followers: 60 };

impl Magnet {
    fn model(&self) -> Model {
        let (size, end) = (self.size, self.size + self.followers);
        let coupling = |j: usize| if j < size { self.coupling } else { FOLLOWER_COUPLING };
        let edges = (0..size).flat_map(|i| (i + 1..end).map(move |j| (i, j, coupling(j))));
        Model::new([vec![self.field; size], vec![FOLLOWER_FIELD; self.followers]].concat(), edges)
            .unwrap()
    }

    /// Each number of spins that can be up, with its unnormalised probability.
    fn law(&self) -> Vec<(usize, f64)> {
        let mut log_choices = 0.0;
        let weigh = |up: usize| {
            let total = 2.0 * up as f64 - self.size as f64;
            let followers =
                self.followers as f64 * (FOLLOWER_FIELD + FOLLOWER_COUPLING * total).cosh().ln();
            let log_weight =
                log_choices + self.coupling * total * total / 2.0 + self.field * total + followers;
            log_choices += ((self.size - up) as f64 / (up + 1) as f64).ln();
            (up, log_weight.exp())
        };
        (0..=self.size).map(weigh).collect()
    }

    /// `log Z` and the entropy.
    fn thermodynamics(&self) -> (f64, f64) {
        let (size, followers, law) = (self.size as f64, self.followers as f64, self.law());
        let mass: f64 = law.iter().map(|(_, weight)| weight).sum();
        let log_z = mass.ln() - self.coupling * size / 2.0 + followers * 2_f64.ln();
        let energy = |up: usize| {
            let total = 2.0 * up as f64 - size;
            let pull = FOLLOWER_FIELD + FOLLOWER_COUPLING * total;
            -self.coupling * (total * total - size) / 2.0
                - self.field * total
                - followers * pull * pull.tanh()
        };
        (log_z, log_z + law.iter().map(|&(up, weight)| energy(up) * weight / mass).sum::<f64>())
    }

    fn upper_weight(&self) -> f64 {
        let mass = |least: usize| self.law()[least..].iter().map(|(_, weight)| weight).sum::<f64>();
        mass(self.size / 2 + 1) / mass(0)
    }

    fn upper_share(&self, data: &Data) -> f64 {
        let is_up = |&row: &usize| (0..self.size).map(|k| spin(data, row, k)).sum::<f64>() > 0.0;
        (0..data.rows()).filter(is_up).count() as f64 / data.rows() as f64
    }
}

/// Five standard errors of a share of this many rows, which are a little correlated.
fn noise(rows: usize) -> f64 {
    5.0 * (1.5 * 0.25 / rows as f64).sqrt()
}

#[test]
fn a_magnet_is_sampled_with_the_weights_of_its_closed_form() {
    for backend in backends() {
        let settings = SampleSettings { backend, ..SampleSettings::default() };
        let sample = CURIE_WEISS.model().sample(10_000, &settings).unwrap();
        assert_eq!(sample.mixing, Mixing::Mixed);
        let (share, weight) = (CURIE_WEISS.upper_share(&sample.data), CURIE_WEISS.upper_weight());
        assert!((share - weight).abs() < noise(10_000), "{share} is not {weight}");
    }
}

#[test]
fn a_fit_to_a_magnet_gives_its_modes_their_weights() {
    // Exact draws: a count from the closed form, then that many spins at random.
    let (law, mut rng) = (CURIE_WEISS.law(), Xoshiro256PlusPlus::seed_from_u64(1));
    let mut row = |_| {
        let up = law.choose_weighted(&mut rng, |count| count.1).unwrap().0;
        let mut spins: Vec<bool> = (0..200).map(|k| k < up).collect();
        spins.shuffle(&mut rng);
        spins
    };
    let rows: Vec<_> = (0..4000).map(&mut row).collect();
    let data = Data::from_fn(4000, 200, |row, k| rows[row][k]).unwrap();
    let fit = fit(&data, &FitSettings::new(0.05)).unwrap();
    assert!(fit.converged(), "{:?}", fit.advice());

    let sample = fit.model.sample(40_000, &SampleSettings::default()).unwrap();
    let share = CURIE_WEISS.upper_share(&sample.data);
    // The certificate holds each mean to half of lambda, and a mode's weight moves it by 1.7.
    assert!(
        (share - CURIE_WEISS.upper_share(&data)).abs() < noise(40_000) + 0.025 / 1.7,
        "{share}"
    );
    assert!((share - CURIE_WEISS.upper_weight()).abs() < noise(4000), "{share}");
}

#[test]
fn log_z_and_the_entropy_count_both_modes() {
    for magnet in [CURIE_WEISS, LOPSIDED] {
        let (model, (log_z, entropy)) = (magnet.model(), magnet.thermodynamics());
        let row = Data::from_fn(1, model.variables(), |_, _| true).unwrap();
        let scores = model.score(&row, &SampleSettings::default()).unwrap();
        // Losing a mode would cost far more than five such errors.
        assert!(scores.mixed && scores.log_z.error < 0.025, "{scores:?}");
        assert_agrees(scores.log_z, log_z);
        assert_agrees(scores.entropy, entropy);
    }
}

#[test]
fn modes_that_no_flip_joins_are_weighed() {
    let magnet = LOPSIDED;
    let sample = magnet.model().sample(2048, &SampleSettings::default()).unwrap();
    let Mixing::Weighed { modes: 2, error } = sample.mixing else { panic!("{:?}", sample.mixing) };
    let (share, weight) = (magnet.upper_share(&sample.data), magnet.upper_weight());
    assert!(
        error < 0.03 && (share - weight).abs() < 2.0 * error,
        "{share} is not {weight} ± {error}"
    );
}

#[test]
fn rare_variables_that_share_a_row_do_not_stall_a_standardised_fit() {
    // Eight variables are +1 together in row 17, and in at most three other rows each.
    let (_, base) = planted(40, 5000, 3);
    let cell = |row: usize, k: usize| match k {
        ..8 => row == 17 || (100 * k..100 * k + k / 2).contains(&row),
        _ => base.get(row, k).unwrap(),
    };
    let data = Data::from_fn(5000, 40, cell).unwrap();
    let fails = |&seed: &u64| {
        let settings = FitSettings { standardize: true, seed, ..FitSettings::new(0.3) };
        !fit(&data, &settings).unwrap().converged()
    };
    // About one seed in a hundred may, and one in five does if the eight are not flipped as one.
    let failures = (0..24).filter(fails).count();
    assert!(failures <= 2, "{failures} of 24 seeds");
}

#[test]
fn a_fit_whose_modes_cannot_be_joined_stops_and_says_why() {
    // Two kinds of row, far apart and not mirror images.
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    let chance =
        |row: usize, k: usize| if row.is_multiple_of(3) { 0.99 } else { [0.02, 0.5][k % 2] };
    let data = Data::from_fn(600, 160, |row, k| rng.random_bool(chance(row, k))).unwrap();
    let fit = fit(&data, &FitSettings::new(0.03)).unwrap();
    assert!(!fit.converged() && fit.obstacle.is_some(), "{:?} {:?}", fit.status, fit.work);
    assert!(fit.advice().unwrap().contains("--lambda"));
}
