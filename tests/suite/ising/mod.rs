//! Ising fits and samples, against enumeration and closed forms.

mod bootstrap;
mod checking;
mod fitting;
mod matching;
mod missing;
mod modes;
mod oracle;
mod penalties;
mod predicting;
mod sampling;
mod scoring;
mod selection;
mod stopping;

use spinfit::Backend;
use spinfit::ising::{Data, Measured, Model, SampleSettings};

/// The CPU, and the GPU unless that is built without or opted out of.
pub fn backends() -> Vec<Backend> {
    let with_gpu = cfg!(feature = "gpu")
        && std::env::var_os("SPINFIT_SKIP_GPU").is_none_or(|skip| skip != "1");
    [Backend::Cpu].into_iter().chain(with_gpu.then_some(Backend::Gpu)).collect()
}

pub fn draw(model: &Model, rows: usize, seed: u64) -> Data {
    let settings = SampleSettings { seed, backend: Backend::Cpu, ..SampleSettings::default() };
    model.sample(rows, &settings).unwrap().data
}

pub fn planted(variables: usize, rows: usize, seed: u64) -> (Model, Data) {
    let model = Model::planted(variables, seed).unwrap();
    let data = draw(&model, rows, seed);
    (model, data)
}

pub fn spin(data: &Data, row: usize, variable: usize) -> f64 {
    if data.get(row, variable).unwrap() { 1.0 } else { -1.0 }
}

/// Within five of its own standard errors, or to rounding if it has none.
#[track_caller]
pub fn assert_agrees(measured: Measured, truth: f64) {
    let allowed = 5.0 * measured.error + 1e-9 * (1.0 + truth.abs());
    assert!((measured.value - truth).abs() <= allowed, "{measured:?} is not {truth}");
}
