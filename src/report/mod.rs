//! One HTML page that shows a fitted model, and how far to trust it.
//!
//! The page has no scripts and fetches nothing. Its pictures show a bounded part of a large model,
//! so its size does not grow with the model's.
//!
//! ```
//! use spinfit::ising::{self, FitSettings, Model, SampleSettings};
//!
//! let data = Model::planted(10, 1)?.sample(2000, &SampleSettings::default())?.data;
//! let fit = ising::fit(&data, &FitSettings::new(0.05))?;
//! let checks = fit.model.check(&data, &SampleSettings::default())?;
//! assert!(spinfit::report::html(&fit, Some(&checks)).contains("The fit converged."));
//! # Ok::<(), spinfit::Error>(())
//! ```

mod agreement;
mod chart;
mod heat_map;
mod history;
mod layout;
mod network;
mod picture;
mod subgraph;
mod text;
mod verdict;

use std::path::Path;

use maud::{DOCTYPE, PreEscaped, html};

use crate::Result;
use crate::files::write_atomically;
use crate::ising::{Checks, Fit};

/// The page for `fit`. With the [`Checks`] of its model, it also compares that with the data.
pub fn html(fit: &Fit, checks: Option<&Checks>) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "Ising model report" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { "Ising model report" }
                (verdict::section(fit, checks))
                h2 { "The network" }
                @if fit.model.edges().is_empty() {
                    p { "The model has no edges: its variables are independent." }
                } @else {
                    div.row { (network::figure(&fit.model)) (heat_map::figure(&fit.model)) }
                    (network::strongest_edges(&fit.model))
                }
                @if let Some(checks) = checks { (agreement::section(&fit.model, checks)) }
                (history::sections(fit))
                footer { "Made by spinfit " (env!("CARGO_PKG_VERSION")) ". Point at a mark to see its values." }
            }
        }
    };
    page.into_string()
}

/// Writes the page that [`html`](html()) makes. The file is replaced whole or not at all.
pub fn write(path: impl AsRef<Path>, fit: &Fit, checks: Option<&Checks>) -> Result<()> {
    write_atomically(path.as_ref(), |out| out.write_all(html(fit, checks).as_bytes()))
}
