//! Fits that end early, and fits that carry on from them.

use std::ops::ControlFlow;
use std::time::Duration;

use spinfit::ising::{FitSettings, fit, fit_saving, fit_with};
use spinfit::optim::Status;

use super::planted;

#[test]
fn the_time_limit_ends_a_fit_at_the_first_report_past_it() {
    let (_, data) = planted(60, 2000, 1);
    let limit = Duration::from_millis(200);
    // This tolerance would take hours.
    let settings =
        FitSettings { max_time: Some(limit), tolerance: 0.001, ..FitSettings::new(0.05) };
    let mut late_reports = 0;
    let fit = fit_with(&data, &settings, |progress| {
        late_reports += usize::from(progress.elapsed >= limit);
        ControlFlow::Continue(())
    });
    let fit = fit.unwrap();
    assert_eq!((fit.status, late_reports), (Status::OutOfTime, 1));
    assert!(!fit.converged() && fit.advice().unwrap().contains("--max-time"));
}

#[test]
fn a_cancelled_fit_returns_its_best_model_and_can_be_continued() {
    let (truth, data) = planted(60, 2000, 2);
    let settings = FitSettings { tolerance: 0.1, ..FitSettings::new(0.08) };
    let whole = fit(&data, &settings).unwrap();

    let mut saved = None;
    let stop = |progress: &spinfit::optim::Progress| {
        if progress.iterations < whole.work.iterations {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    let save = |fit: &spinfit::ising::Fit| {
        saved = Some(fit.clone());
        Ok(())
    };
    let cut = fit_saving(&data, &settings, stop, save).unwrap();
    assert_eq!(cut.status, Status::Cancelled);
    assert!(cut.model.recovery_of(&truth).recall > 0.95);
    assert!(saved.is_some_and(|saved| saved.status == Status::Running && saved.model == cut.model));

    let resumed = fit(&data, &FitSettings { start: Some(cut.warm_start()), ..settings }).unwrap();
    assert!(resumed.converged());
    for edge in whole.model.edges() {
        assert!((resumed.model.coupling(edge.i, edge.j) - edge.coupling).abs() < 0.01);
    }
}

#[test]
fn a_fit_that_was_cut_while_choosing_lambda_chooses_again() {
    let (_, data) = planted(30, 1000, 3);
    let cut = fit_with(&data, &FitSettings::default(), |_| ControlFlow::Break(())).unwrap();
    let resumed = fit(&data, &cut.resume(&data).unwrap()).unwrap();
    assert_eq!(resumed.model, fit(&data, &FitSettings::default()).unwrap().model);
}
