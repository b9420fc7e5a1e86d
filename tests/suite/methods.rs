//! The other ways to fit an Ising model: the pseudolikelihood, and textbook schedules.

use spinfit::ising::{Data, Fit, FitSettings, Method, Model, SampleSettings, fit};
use spinfit::nalgebra::DMatrix;
use spinfit::optim::Status;
use spinfit::optim::proximal::Schedule;
use spinfit::{Backend, Error};

fn planted(rows: usize, variables: usize) -> Data {
    Model::planted(variables, 1).unwrap().sample(rows, &SampleSettings::default()).unwrap().data
}

fn pseudo(lambda: f64) -> FitSettings {
    FitSettings { method: Method::Pseudolikelihood, ..FitSettings::new(lambda) }
}

/// Works out the pseudolikelihood's residuals from its definition, in f64, over every pair.
#[track_caller]
fn assert_pseudo_optimal(data: &Data, settings: &FitSettings) -> Fit {
    let found = fit(data, settings).unwrap();
    assert_eq!(found.status, Status::Converged);
    let (rows, sites, model) = (data.rows(), data.variables(), &found.model);
    let spins = DMatrix::from_fn(rows, sites, |row, k| {
        2.0 * f64::from(data.get(row, k) == Some(true)) - 1.0
    });
    let couplings = DMatrix::from_fn(sites, sites, |i, j| model.coupling(i, j));
    let errors = (&spins * &couplings)
        .map_with_location(|row, k, sum| (sum + model.fields()[k]).tanh() - spins[(row, k)]);
    let means = spins.row_mean();
    let terms = errors.tr_mul(&spins.map_with_location(|_, k, spin| spin - means[k])) / rows as f64;
    let scale = |k: usize| if settings.standardize { (1.0 - means[k].powi(2)).sqrt() } else { 1.0 };

    let mut worst = 0.0_f64;
    for i in (0..sites).filter(|&i| means[i].abs() < 1.0) {
        worst = worst.max(errors.column(i).mean().abs() / (settings.lambda * scale(i)));
        for j in (0..i).filter(|&j| means[j].abs() < 1.0) {
            let (coupling, scale) = (couplings[(i, j)], scale(i) * scale(j));
            let weighted = settings.edge_weights.iter().find(|edge| (edge.0, edge.1) == (j, i));
            let l1 = settings.lambda * scale * weighted.map_or(1.0, |edge| edge.2);
            let gradient =
                (terms[(i, j)] + terms[(j, i)]) / 2.0 + settings.ridge * scale * scale * coupling;
            let residual = match coupling {
                0.0 => gradient.abs() - l1,
                _ => (gradient + l1 * coupling.signum()).abs(),
            };
            worst = worst.max(residual / (settings.lambda * scale));
        }
    }
    let claimed = found.certificate.unwrap().residual;
    assert!(claimed <= 0.01 && worst <= claimed + 1e-4, "claimed {claimed}, found {worst}");
    found
}

#[test]
fn the_pseudolikelihood_is_solved_at_every_size() {
    // Pairs are listed in the first three, minibatches serve the third, and the last is scanned.
    for (rows, variables) in [(77, 5), (1024, 30), (40_001, 20), (700, 270)] {
        assert_pseudo_optimal(&planted(rows, variables), &pseudo(0.06));
    }
}

#[test]
fn the_pseudolikelihood_takes_every_penalty() {
    let edge_weights = vec![(0, 1, 0.0), (2, 3, f64::INFINITY), (4, 5, 0.1)];
    let settings = FitSettings { standardize: true, ridge: 0.1, edge_weights, ..pseudo(0.1) };
    for variables in [12, 270] {
        let model = assert_pseudo_optimal(&planted(600, variables), &settings).model;
        assert!(model.coupling(0, 1) != 0.0 && model.coupling(2, 3) == 0.0);
    }
}

#[test]
fn the_pseudolikelihood_copes_with_constant_copied_and_rare_columns() {
    let base = planted(900, 270);
    let data = Data::from_fn(900, 270, |row, k| match k {
        0 => true,
        1 | 2 => row == 7,
        // More copies than a site may put forward at once.
        3..60 => (base.get(row, 3) == Some(true)) ^ (k > 5 && (row * k) % 61 == 1),
        _ => base.get(row, k) == Some(true),
    });
    assert_pseudo_optimal(&data.unwrap(), &pseudo(0.05));
    assert!(fit(&Data::from_fn(3, 2, |_, _| true).unwrap(), &pseudo(0.05)).unwrap().converged());
}

#[test]
fn with_two_variables_the_pseudolikelihood_is_the_likelihood() {
    let data = Data::from_fn(1000, 2, |row, k| row % 10 < [3, 6][k] || row % 7 == k).unwrap();
    let [quick, exact] =
        [pseudo(0.0), FitSettings::new(0.0)].map(|settings| fit(&data, &settings).unwrap());
    assert!((quick.model.coupling(0, 1) - exact.model.coupling(0, 1)).abs() < 2e-3);
}

#[test]
fn the_model_file_records_the_method() {
    let (data, folder) = (planted(100, 5), tempfile::tempdir().unwrap());
    for (settings, name) in
        [(pseudo(0.1), "pseudolikelihood"), (FitSettings::new(0.1), "likelihood")]
    {
        let path = folder.path().join("model.json");
        spinfit::files::write_fit(&path, &fit(&data, &settings).unwrap()).unwrap();
        let file: serde_json::Value =
            serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        assert_eq!(file["method"], name);
    }
}

/// Each schedule ends certified, and near the enumerated optimum.
fn assert_schedules_converge(backend: Backend, schedules: &[Schedule]) {
    let (data, plain) = (planted(2000, 9), FitSettings::new(0.05));
    let exact = fit(&data, &plain).unwrap().model;
    for &schedule in schedules {
        let settings = FitSettings {
            schedule: Some(schedule),
            max_iterations: Some(20_000),
            backend,
            ..plain.clone()
        };
        let found = fit(&data, &settings).unwrap();
        assert_eq!(found.status, Status::Converged, "{schedule:?}");
        assert_eq!(
            found.engine == "enumeration",
            schedule.step_decay + schedule.batch_growth == 0.0
        );
        for (i, j) in (0..9).flat_map(|i| (0..i).map(move |j| (i, j))) {
            assert!(
                (found.model.coupling(i, j) - exact.coupling(i, j)).abs() < 0.05,
                "{schedule:?}"
            );
        }
    }
}

fn sampling_presets() -> [Schedule; 3] {
    [Schedule::growing_batch(), Schedule::decaying_step(), Schedule::stochastic_fista()]
}

#[test]
fn schedules_fit_on_the_cpu() {
    let backtracking = Schedule { step: Some(100.0), backtracking: true, ..Schedule::fista() };
    assert_schedules_converge(
        Backend::Cpu,
        &[Schedule::proximal_gradient(), Schedule::fista(), backtracking],
    );
    assert_schedules_converge(Backend::Cpu, &sampling_presets());
}

#[test]
fn schedules_fit_on_the_gpu() {
    if crate::ising::backends().contains(&Backend::Gpu) {
        assert_schedules_converge(Backend::Gpu, &sampling_presets());
    }
}

#[test]
fn a_schedule_stops_at_its_last_step_with_the_model_so_far() {
    let schedule = Some(Schedule::growing_batch());
    let found = fit(
        &planted(500, 30),
        &FitSettings { schedule, max_iterations: Some(5), ..FitSettings::new(0.05) },
    );
    let found = found.unwrap();
    assert_eq!((found.status, found.work.iterations), (Status::IterationLimit, 5));
    assert!(found.certificate.is_none() && !found.model.edges().is_empty());
}

#[test]
fn settings_that_clash_are_refused() {
    let backtracking = Schedule { backtracking: true, ..Schedule::growing_batch() };
    for settings in [
        FitSettings { backend: Backend::Gpu, ..pseudo(0.1) },
        FitSettings { schedule: Some(Schedule::fista()), ..pseudo(0.1) },
        FitSettings { schedule: Some(backtracking), ..FitSettings::new(0.1) },
    ] {
        assert!(matches!(fit(&planted(100, 5), &settings), Err(Error::Input(_))));
    }
}
