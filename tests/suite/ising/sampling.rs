//! Rows drawn from a model have its law.

use spinfit::ising::{Mixing, Model, SampleSettings};

use super::backends;
use super::oracle::Moments;

#[test]
fn rows_have_the_exact_moments() {
    let (model, rows) = (Model::planted(9, 1).unwrap(), 40_001);
    let Moments(exact) = Moments::of_model(&model);
    for backend in backends() {
        let sample =
            model.sample(rows, &SampleSettings { backend, ..SampleSettings::default() }).unwrap();
        assert_eq!((sample.data.rows(), sample.mixing), (rows, Mixing::Mixed));
        let Moments(seen) = Moments::of_data(&sample.data);
        for (seen, exact) in seen.iter().flatten().zip(exact.iter().flatten()) {
            // Rows of one chain are a little correlated.
            let error = (1.5 * (1.0 - exact * exact) / rows as f64).sqrt();
            assert!((seen - exact).abs() < 5.0 * error, "{seen} is not {exact}");
        }
    }
}

#[test]
fn given_settings_are_used_and_too_short_a_burn_in_is_reported() {
    let ring = (0..200).map(|site| (site, (site + 1) % 200, 1.5));
    let model = Model::new(vec![0.0; 200], ring).unwrap();
    let settings = SampleSettings {
        chains: Some(700),
        burn_in: Some(3),
        thin: Some(5),
        ..SampleSettings::default()
    };
    let sample = model.sample(1500, &settings).unwrap();
    assert_eq!((sample.chains, sample.burn_in, sample.thin), (1024, 3, 5));
    assert_eq!(sample.mixing, Mixing::Unmixed);
}

#[test]
fn invalid_models_and_requests_are_errors() {
    let message = |fields: Vec<f64>, edges: &[(usize, usize, f64)]| {
        Model::new(fields, edges.to_vec()).unwrap_err().to_string()
    };
    assert!(message(vec![], &[]).contains("at least one field"));
    assert!(message(vec![0.0, f64::NAN], &[]).contains("field 1"));
    assert!(message(vec![0.0; 2], &[(0, 2, 1.0)]).contains("[0, 2]"));
    assert!(message(vec![0.0; 2], &[(1, 1, 1.0)]).contains("itself"));
    assert!(message(vec![0.0; 2], &[(0, 1, 1.0), (1, 0, 2.0)]).contains("twice"));

    let model = Model::planted(9, 1).unwrap();
    for (rows, thin) in [(0, 1), (usize::MAX, 1), (5, 0)] {
        assert!(
            model
                .sample(rows, &SampleSettings { thin: Some(thin), ..SampleSettings::default() })
                .is_err()
        );
    }
}
