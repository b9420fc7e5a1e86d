//! The model file: JSON, described in `docs/model-file.md`.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::write_atomically;
use crate::error::{Error, Result, require};
use crate::ising::{
    Certificate, Edge, Fit, FitSettings, LambdaPath, Legend, Method, Model, Obstacle, RoundRecord,
};
use crate::optim::proximal::Schedule;
use crate::optim::{Progress, Status};

const FORMAT_VERSION: u64 = 1;

/// Nothing here depends on the clock or the machine, so one seed gives one file.
#[derive(Serialize)]
struct Written {
    format_version: u64,
    #[serde(flatten)]
    fit: FitKeys,
    #[serde(flatten)]
    model: ModelKeys,
}

#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Version {
    format_version: Option<u64>,
}

/// The distribution.
#[derive(Serialize, Deserialize)]
struct ModelKeys {
    plus_one: Option<String>,
    #[serde(default, skip_serializing_if = "Legend::is_empty")]
    legend: Legend,
    names: Option<Vec<String>>,
    fields: Vec<f64>,
    edges: Vec<Edge>,
}

/// How it was found. Any of these may be absent.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct FitKeys {
    converged: bool,
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    obstacle: Option<Obstacle>,
    certificate: Option<Certificate>,
    method: Method,
    #[serde(skip_serializing_if = "Option::is_none")]
    schedule: Option<Schedule>,
    lambda: f64,
    standardized: bool,
    ridge: f64,
    refit: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    gamma: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<LambdaPath>,
    /// JSON has no infinity, so a forbidden edge's weight is `null`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    edge_weights: Vec<(usize, usize, Option<f64>)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allowed_edges: Option<Vec<(usize, usize)>>,
    tolerance: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_iterations: Option<u64>,
    seed: u64,
    rows: usize,
    data_checksum: Option<u32>,
    round_samples: u64,
    trace: Vec<RoundRecord>,
}

impl ModelKeys {
    fn of(model: &Model) -> Self {
        Self {
            plus_one: model.plus_one().map(String::from),
            legend: model.legend().clone(),
            names: Some(model.names().to_vec()),
            fields: model.fields().to_vec(),
            edges: model.edges().to_vec(),
        }
    }

    fn into_model(self) -> Result<Model> {
        let model = Model::new(self.fields, self.edges)?.with_plus_one(self.plus_one);
        let model = model.with_legend(self.legend);
        match self.names {
            Some(names) => model.with_names(names),
            None => Ok(model),
        }
    }
}

impl FitKeys {
    fn of(fit: &Fit) -> Self {
        let settings = &fit.settings;
        Self {
            converged: fit.converged(),
            status: Some(fit.status),
            obstacle: fit.obstacle,
            certificate: fit.certificate,
            method: settings.method,
            schedule: settings.schedule,
            lambda: settings.lambda,
            standardized: settings.standardize,
            ridge: settings.ridge,
            refit: settings.refit,
            gamma: (settings.refit || fit.path.is_some()).then_some(settings.gamma),
            path: fit.path.clone(),
            edge_weights: (settings.edge_weights.iter())
                .map(|&(i, j, weight)| (i, j, weight.is_finite().then_some(weight)))
                .collect(),
            allowed_edges: settings.allowed_edges.clone(),
            tolerance: Some(settings.tolerance),
            max_iterations: settings.max_iterations,
            seed: settings.seed,
            rows: fit.rows,
            data_checksum: fit.data_checksum,
            round_samples: fit.round_samples,
            trace: fit.trace.clone(),
        }
    }

    fn into_fit(self, model: Model) -> Fit {
        let defaults = FitSettings::new(self.lambda);
        let settings = FitSettings {
            method: self.method,
            schedule: self.schedule,
            standardize: self.standardized,
            ridge: self.ridge,
            refit: self.refit,
            gamma: self.gamma.unwrap_or(defaults.gamma),
            edge_weights: (self.edge_weights.into_iter())
                .map(|(i, j, weight)| (i, j, weight.unwrap_or(f64::INFINITY)))
                .collect(),
            allowed_edges: self.allowed_edges,
            tolerance: self.tolerance.unwrap_or(defaults.tolerance),
            max_iterations: self.max_iterations,
            seed: self.seed,
            ..defaults
        };
        let claimed = if self.converged { Status::Converged } else { Status::Unknown };
        Fit {
            model,
            status: self.status.unwrap_or(claimed),
            obstacle: self.obstacle,
            certificate: self.certificate,
            settings,
            path: self.path,
            rows: self.rows,
            engine: String::new(),
            work: Progress::default(),
            data_checksum: self.data_checksum,
            round_samples: self.round_samples,
            step: None,
            trace: self.trace,
        }
    }
}

/// Writes a fit as a model file. If that fails, an earlier file at `path` is left as it was.
pub fn write_fit(path: impl AsRef<Path>, fit: &Fit) -> Result<()> {
    write_atomically(path.as_ref(), |file| writeln!(file, "{}", format_fit(fit)))
}

/// The text of a fit's model file, which [`parse_fit`] reads.
pub fn format_fit(fit: &Fit) -> String {
    let (fit, model) = (FitKeys::of(fit), ModelKeys::of(&fit.model));
    serde_json::to_string(&Written { format_version: FORMAT_VERSION, fit, model })
        .expect("every key is a string")
}

/// Reads the model from a model file, which needs only `fields` and `edges`.
pub fn read_model(path: impl AsRef<Path>) -> Result<Model> {
    read(path.as_ref(), parse_model)
}

/// Reads a model file with its record of the fit. Absent keys take their defaults.
///
/// The file holds nothing of the machine, so [`Fit::engine`] is empty and [`Fit::work`] is zero.
pub fn read_fit(path: impl AsRef<Path>) -> Result<Fit> {
    read(path.as_ref(), parse_fit)
}

/// Reads the model from the text of a model file.
///
/// ```
/// let model = spinfit::files::parse_model(r#"{"fields": [0.1, -0.2], "edges": [[0, 1, 0.3]]}"#)?;
/// assert_eq!(model.coupling(0, 1), 0.3);
/// # Ok::<(), spinfit::Error>(())
/// ```
pub fn parse_model(text: &str) -> Result<Model> {
    // A newer file may have changed shape, so its version is read alone first.
    let version = keys::<Version>(text)?.format_version.unwrap_or(FORMAT_VERSION);
    require!(
        version <= FORMAT_VERSION,
        "the model has format version {version}, and this spinfit reads up to {FORMAT_VERSION}; upgrade spinfit"
    );
    keys::<ModelKeys>(text)?.into_model()
}

/// As [`read_fit`], from the text of a model file.
///
/// ```
/// let fit = spinfit::files::parse_fit(r#"{"fields": [0.1], "edges": [], "lambda": 0.05}"#)?;
/// assert_eq!((fit.settings.lambda, fit.converged()), (0.05, false));
/// # Ok::<(), spinfit::Error>(())
/// ```
pub fn parse_fit(text: &str) -> Result<Fit> {
    let model = parse_model(text)?;
    Ok(keys::<FitKeys>(text)?.into_fit(model))
}

fn keys<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| Error::Input(format!("not a model file: {cause}")))
}

fn read<T>(path: &Path, parse: fn(&str) -> Result<T>) -> Result<T> {
    let text = File::open(path)
        .and_then(|file| io::read_to_string(DecodeReaderBytes::new(BufReader::new(file))));
    let text = text.map_err(|cause| Error::Read { path: path.into(), cause })?;
    parse(&text).map_err(|error| Error::Input(format!("{}: {error}", path.display())))
}
