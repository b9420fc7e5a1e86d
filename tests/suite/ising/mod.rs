//! Ising fits and samples, against enumeration and closed forms.

mod bootstrap;
mod fitting;
mod missing;
mod modes;
mod oracle;
mod penalties;
mod sampling;
mod selection;
mod stopping;

use spinfit::Backend;
use spinfit::ising::{Data, Model, SampleSettings};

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
