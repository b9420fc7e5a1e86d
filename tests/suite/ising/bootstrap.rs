//! Bootstraps, against standard errors in closed form.

use std::ops::ControlFlow::{Break, Continue};

use spinfit::Error;
use spinfit::files::write_stability;
use spinfit::ising::{
    Bootstrap, BootstrapSettings, Data, FitSettings, Model, Stability, bootstrap, fit,
};

use super::{draw, planted};

fn resamples(resamples: usize) -> BootstrapSettings {
    BootstrapSettings { resamples, ..BootstrapSettings::default() }
}

/// Separate pairs, each with this coupling.
fn pairs(count: usize, coupling: f64) -> Model {
    Model::new(vec![0.0; 2 * count], (0..count).map(|k| (2 * k, 2 * k + 1, coupling))).unwrap()
}

/// The mean width of the pairs' intervals, over that of a normal one for a coupling of 0.4 from
/// `rows` rows.
fn relative_width(stability: &Stability, rows: f64) -> f64 {
    let own = stability.edges.iter().filter(|&&(i, j, _)| i / 2 == j / 2);
    let widths: Vec<f64> = own.map(|(.., spread)| spread.high - spread.low).collect();
    let error = 0.4_f64.cosh() / rows.sqrt();
    widths.iter().sum::<f64>() / widths.len() as f64 / (2.0 * 1.96 * error)
}

#[test]
fn intervals_are_as_wide_as_the_standard_error_says() {
    // The first is enumerated, and the second sampled. In both, the mean width is known to under
    // 3%.
    for (count, settings) in [(3, resamples(600)), (15, resamples(100))] {
        let data = draw(&pairs(count, 0.4), 2000, 1);
        let stability =
            bootstrap(&data, &fit(&data, &FitSettings::default()).unwrap(), &settings).unwrap();
        let width = relative_width(&stability, 2000.0);
        assert!((width - 1.0).abs() < 0.12, "{width}");
        assert_eq!((stability.resamples, stability.failures), (settings.resamples, 0));
        for &(i, j, spread) in &stability.edges {
            if i / 2 == j / 2 {
                assert_eq!(spread.frequency, 1.0);
                assert!(spread.low < spread.estimate && spread.estimate < spread.high);
                assert!(stability.strengths[i].mean >= spread.mean - 1e-12);
            } else {
                assert!(spread.frequency < 0.7);
            }
        }
    }
}

#[test]
fn blocks_widen_the_intervals_of_a_time_series() {
    let slow = draw(&pairs(3, 0.4), 1000, 2);
    let data = Data::from_fn(4000, 6, |row, k| slow.get(row / 4, k).unwrap()).unwrap();
    let fit = fit(&data, &FitSettings::new(0.001)).unwrap();
    for (block_rows, independent_rows) in [(1, 4000.0), (40, 1000.0)] {
        let stability = bootstrap(&data, &fit, &BootstrapSettings { block_rows, ..resamples(400) });
        let width = relative_width(&stability.unwrap(), independent_rows);
        assert!((width - 1.0).abs() < 0.2, "{width}");
    }
}

#[test]
fn resamples_run_apart_give_the_same_result() {
    let (_, whole) = planted(25, 1000, 3);
    let cell = |row, k| whole.get(row, k).filter(|_| (row + 3 * k) % 20 != 0);
    let data = Data::from_fn_with_missing(1000, 25, cell).unwrap();
    let fit = fit(&data, &FitSettings::new(0.1)).unwrap();
    let together = bootstrap(&data, &fit, &BootstrapSettings { threads: Some(3), ..resamples(4) });

    let settings = BootstrapSettings { threads: Some(1), ..resamples(4) };
    let sent: Data = serde_json::from_value(serde_json::to_value(&data).unwrap()).unwrap();
    let parts = Bootstrap::new(&sent, &fit, &settings).unwrap();
    let apart = [3..4, 0..3].map(|indices| parts.run(indices, |_| Continue(())).unwrap()).concat();
    assert_ne!(apart[0].edges, apart[1].edges);
    assert_eq!(parts.combine(&apart).unwrap(), together.unwrap());
}

#[test]
fn a_rare_column_that_turns_constant_loses_only_its_edges() {
    // The last two columns are +1 in one row alone, which a resample lacks with probability 1/e.
    let (_, common) = planted(6, 500, 4);
    let data = Data::from_fn(500, 8, |row, k| common.get(row, k).unwrap_or(row == 0)).unwrap();
    for refit in [false, true] {
        let settings =
            FitSettings { refit, gamma: 0.0, standardize: true, ..FitSettings::new(0.1) };
        let stability = bootstrap(&data, &fit(&data, &settings).unwrap(), &resamples(100)).unwrap();
        assert_eq!((stability.failures, stability.strengths.len()), (0, 8));
        let &(i, j, spread) = stability.edges.last().unwrap();
        assert_eq!((i, j, spread.low), (6, 7, 0.0));
        assert!((spread.frequency - 0.632).abs() < 0.2 && spread.high.is_finite(), "{spread:?}");
    }
}

#[test]
fn a_cancelled_bootstrap_keeps_the_resamples_that_finished() {
    let (_, data) = planted(6, 500, 5);
    let fit = fit(&data, &FitSettings::default()).unwrap();
    let settings = BootstrapSettings { threads: Some(1), ..resamples(100) };
    let parts = Bootstrap::new(&data, &fit, &settings).unwrap();
    let until =
        |end| parts.run_all(|now| if now.fraction < end { Continue(()) } else { Break(()) });
    assert_eq!(until(0.095).unwrap().resamples, 10);
    assert!(matches!(until(0.0), Err(Error::Cancelled)));
}

#[test]
fn bad_settings_and_another_table_are_refused() {
    let (_, data) = planted(6, 100, 6);
    let fit = fit(&data, &FitSettings::new(0.1)).unwrap();
    for (data, settings, cause) in [
        (&data, resamples(0), "resamples"),
        (&data, BootstrapSettings { level: 1.0, ..resamples(1) }, "level"),
        (&data, BootstrapSettings { block_rows: 51, ..resamples(1) }, "block"),
        (&planted(7, 100, 6).1, resamples(1), "other data"),
        (&planted(6, 100, 7).1, resamples(1), "other data"),
    ] {
        let error = bootstrap(data, &fit, &settings).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn names_stay_text_in_the_table() {
    let data = draw(&pairs(1, 0.5), 500, 7).with_names(vec!["=1+1".into(), "a,b".into()]).unwrap();
    let stability = bootstrap(&data, &fit(&data, &FitSettings::default()).unwrap(), &resamples(5));
    let folder = tempfile::tempdir().unwrap();
    write_stability(folder.path().join("edges.csv"), &stability.unwrap()).unwrap();
    let text = std::fs::read_to_string(folder.path().join("edges.csv")).unwrap();
    let starts = [r#""kind","#, r#""edge","'=1+1","a,b",0."#, r#""strength","'=1+1","",0."#];
    assert!(text.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{text}");
    assert_eq!(text.lines().count(), 4);
}
