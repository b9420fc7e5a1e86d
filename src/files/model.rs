//! The model file: JSON, described in `docs/model-file.md`.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use serde::{Deserialize, Serialize};

use super::write_atomically;
use crate::error::{Error, Result, require};
use crate::ising::{Certificate, Edge, Fit, Method, Model, Obstacle};
use crate::optim::Status;
use crate::optim::proximal::Schedule;

const FORMAT_VERSION: u64 = 1;

/// Nothing here depends on the clock or the machine, so one seed gives one file.
#[derive(Serialize)]
struct Written<'a> {
    format_version: u64,
    converged: bool,
    status: Status,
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
    /// A forbidden edge's infinite weight is written as `null`.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    edge_weights: &'a [(usize, usize, f64)],
    #[serde(skip_serializing_if = "Option::is_none")]
    allowed_edges: Option<&'a [(usize, usize)]>,
    tolerance: f64,
    seed: u64,
    rows: usize,
    plus_one: &'a str,
    names: &'a [String],
    fields: &'a [f64],
    edges: &'a [Edge],
}

#[derive(Deserialize)]
struct Version {
    format_version: Option<u64>,
}

#[derive(Deserialize)]
struct Stored {
    names: Option<Vec<String>>,
    fields: Vec<f64>,
    edges: Vec<Edge>,
}

/// Writes a fit as a model file. If that fails, an earlier file at `path` is left as it was.
pub fn write_fit(path: impl AsRef<Path>, fit: &Fit) -> Result<()> {
    let (model, settings) = (&fit.model, &fit.settings);
    let written = Written {
        format_version: FORMAT_VERSION,
        converged: fit.converged(),
        status: fit.status,
        obstacle: fit.obstacle,
        certificate: fit.certificate,
        method: settings.method,
        schedule: settings.schedule,
        lambda: settings.lambda,
        standardized: settings.standardize,
        ridge: settings.ridge,
        refit: false,
        edge_weights: &settings.edge_weights,
        allowed_edges: settings.allowed_edges.as_deref(),
        tolerance: settings.tolerance,
        seed: settings.seed,
        rows: fit.rows,
        plus_one: &fit.plus_one,
        names: model.names(),
        fields: model.fields(),
        edges: model.edges(),
    };
    write_atomically(path.as_ref(), |file| {
        serde_json::to_writer(&mut *file, &written)?;
        writeln!(file)
    })
}

/// Reads the model from a model file, which needs only `fields` and `edges`.
pub fn read_model(path: impl AsRef<Path>) -> Result<Model> {
    let path = path.as_ref();
    let text = File::open(path)
        .and_then(|file| io::read_to_string(DecodeReaderBytes::new(BufReader::new(file))));
    let text = text.map_err(|cause| Error::Read { path: path.into(), cause })?;
    parse_model(&text).map_err(|error| Error::Input(format!("{}: {error}", path.display())))
}

/// Reads the model from the text of a model file.
///
/// ```
/// let model = spinfit::files::parse_model(r#"{"fields": [0.1, -0.2], "edges": [[0, 1, 0.3]]}"#)?;
/// assert_eq!(model.coupling(0, 1), 0.3);
/// # Ok::<(), spinfit::Error>(())
/// ```
pub fn parse_model(text: &str) -> Result<Model> {
    let invalid = |cause| Error::Input(format!("not a model file: {cause}"));
    let text = text.trim_start_matches('\u{feff}');
    // A newer file may have changed shape, so its version is read alone first.
    let version = serde_json::from_str::<Version>(text)
        .map_err(invalid)?
        .format_version
        .unwrap_or(FORMAT_VERSION);
    require!(
        version <= FORMAT_VERSION,
        "the model has format version {version}, and this spinfit reads up to {FORMAT_VERSION}; upgrade spinfit"
    );
    let stored: Stored = serde_json::from_str(text).map_err(invalid)?;
    let model = Model::new(stored.fields, stored.edges)?;
    match stored.names {
        Some(names) => model.with_names(names),
        None => Ok(model),
    }
}
