//! Times a certified fit of any size, on rows drawn from a planted model:
//! `cargo run --release --example benchmark -- VARIABLES ROWS LAMBDA`.

use std::time::Instant;

use spinfit::ising::{self, FitSettings, Model, SampleSettings};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (variables, rows, lambda) = match &arguments[..] {
        [] => (1000, 5000, 0.05),
        [variables, rows, lambda] => (variables.parse()?, rows.parse()?, lambda.parse()?),
        _ => return Err("give VARIABLES, ROWS and LAMBDA, or nothing".into()),
    };

    let started = Instant::now();
    let truth = Model::planted(variables, 0)?;
    let data = truth.sample(rows, &SampleSettings::default())?.data;
    println!("drew {rows} rows of {variables} variables in {:.2?}", started.elapsed());

    let started = Instant::now();
    let fit = ising::fit(&data, &FitSettings::new(lambda))?;
    println!(
        "{:?} in {:.2?} by {}, on {} samples",
        fit.status,
        started.elapsed(),
        fit.engine,
        fit.work.samples
    );
    println!("{} edges: {:.3?}", fit.model.edges().len(), fit.model.recovery_of(&truth));
    Ok(())
}
