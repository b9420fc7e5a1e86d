//! Penalised logistic regression, along a path that ends at the given lambda.
//!
//!     cargo run --release --example sparse_logistic [FILE.csv LAMBDA [ALPHA [cpu|gpu]]]
//!
//! The file has a header. Its first column is the response, 0 or 1, and the rest are features.
//! Without a file the data is generated. The last line of output is the fit, as JSON.

#[path = "support/plot.rs"]
mod plot;

use std::{env, error::Error, path::Path, process::ExitCode};

use plot::{Axis, Panel};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use rand_distr::StandardNormal;
use spinfit::Backend;
use spinfit::finite_sum::{self, Data, Fit, Loss, Settings};
use spinfit::nalgebra::DMatrix;

const USAGE: &str = "usage: sparse_logistic [FILE.csv LAMBDA [ALPHA [cpu|gpu]]]";
const PATH_STEPS: i32 = 12;
const PLOTTED: usize = 7;

type Fallible<T> = Result<T, Box<dyn Error>>;

struct Table {
    names: Vec<String>,
    features: DMatrix<f64>,
    responses: Vec<f64>,
}

impl Table {
    fn read(path: &str) -> Fallible<Self> {
        let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_path(path)?;
        let names: Vec<_> = reader.headers()?.iter().skip(1).map(String::from).collect();
        if names.iter().all(|name| name.parse::<f64>().is_ok()) {
            return Err("the first line must name the response and the features".into());
        }
        let rows: Vec<Vec<f64>> = reader.deserialize().collect::<Result<_, _>>()?;
        let features = DMatrix::from_fn(rows.len(), names.len(), |row, k| rows[row][k + 1]);
        Ok(Self { names, features, responses: rows.iter().map(|row| row[0]).collect() })
    }

    /// 200 features that share a factor, of which the first five matter.
    fn generate() -> Self {
        let mut rng = SmallRng::seed_from_u64(1);
        let mut normal = || rng.sample::<f64, _>(StandardNormal);
        let factor: Vec<_> = (0..20_000).map(|_| normal()).collect();
        let features = DMatrix::from_fn(factor.len(), 200, |row, _| 0.5 * factor[row] + normal());
        let mut respond = |row: usize| {
            let effects = [1.5, -1.0, 0.7, -0.4, 0.2].into_iter().enumerate();
            let predictor: f64 = effects.map(|(k, effect)| effect * features[(row, k)]).sum();
            f64::from(rng.random_bool(1.0 / (1.0 + (-predictor).exp())))
        };
        let responses = (0..factor.len()).map(&mut respond).collect();
        Self { names: (0..200).map(|k| format!("x{k}")).collect(), features, responses }
    }
}

fn draw(table: &Table, fits: &[Fit], last: &Fit) -> Fallible<()> {
    let mut order: Vec<_> = (0..table.names.len()).collect();
    order.sort_by(|&a, &b| last.coefficients[b].abs().total_cmp(&last.coefficients[a].abs()));
    let mut paths =
        Panel::new("The largest coefficients", Axis::log("lambda"), Axis::linear("coefficient"));
    for (colour, &k) in order.iter().take(PLOTTED).enumerate() {
        paths = paths.solid(
            &table.names[k],
            colour,
            fits.iter().map(|fit| (fit.lambda, fit.coefficients[k])),
        );
    }
    let path = Path::new("target/sparse_logistic.svg");
    plot::save(path, &[paths])?;
    println!("wrote {}", path.display());
    Ok(())
}

fn run(arguments: &[String]) -> Fallible<ExitCode> {
    let (table, lambda) = match arguments {
        [] => (Table::generate(), 0.005),
        [file, lambda, rest @ ..] if rest.len() <= 2 => (
            Table::read(file).map_err(|cause| format!("{file}: {cause}"))?,
            lambda.parse().map_err(|_| USAGE)?,
        ),
        _ => return Err(USAGE.into()),
    };
    let alpha = arguments.get(2).map_or(Ok(1.0), |alpha| alpha.parse()).map_err(|_| USAGE)?;
    let backend = match arguments.get(3).map(String::as_str) {
        None | Some("cpu") => Backend::Cpu,
        Some("gpu") => Backend::Gpu,
        Some(_) => return Err(USAGE.into()),
    };

    let data = Data::dense(&table.features, &table.responses)?;
    let largest = finite_sum::lambda_max(&data, &Settings::new(Loss::Logistic))?;
    let smallest = f64::max(lambda, 1e-4 * largest);
    let on_the_way = (0..PATH_STEPS)
        .map(|k| largest * (smallest / largest).powf(f64::from(k) / f64::from(PATH_STEPS)));
    let lambdas: Vec<_> =
        on_the_way.filter(|&earlier| earlier > smallest).chain([lambda]).collect();
    let fits = finite_sum::path(
        &data,
        &lambdas,
        &Settings { alpha, backend, ..Settings::new(Loss::Logistic) },
    )?;

    println!("    lambda  nonzero    objective  residual  total steps");
    for fit in &fits {
        let nonzero = fit.coefficients.iter().filter(|beta| **beta != 0.0).count();
        let Fit { lambda, objective, residual, status, work, .. } = fit;
        println!(
            "{lambda:>10.3e}{nonzero:>9}{objective:>13.9}{residual:>10.1e}{:>13}  {status:?}",
            work.iterations
        );
    }
    let last = &fits[fits.len() - 1];
    draw(&table, &fits, last)?;
    let answer = serde_json::json!({
        "intercept": last.intercept,
        "beta": last.coefficients.as_slice(),
        "objective": last.objective,
        "converged": last.converged(),
    });
    println!("{answer}");
    Ok(if last.converged() { ExitCode::SUCCESS } else { ExitCode::from(3) })
}

fn main() -> ExitCode {
    run(&env::args().skip(1).collect::<Vec<_>>()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}
