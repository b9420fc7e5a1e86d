//! Whole fits, timed from data in memory to a certificate.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::{Processor, Settings};
use crate::ising::{self, Data, FitSettings, Model, SampleSettings};
use crate::{Backend, Result};

const ROWS: usize = 5000;
/// With it, a whole run ends within five minutes.
const TIME_LIMIT: Duration = Duration::from_secs(40);
/// The square lattice orders at 0.44. At this coupling, neighbours have a correlation of 0.44.
const LATTICE_COUPLING: f64 = 0.35;

/// One fit on one processor.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FitTime {
    /// The model that the data came from.
    pub name: String,
    /// The [`Processor::label`].
    pub processor: String,
    /// By the wall clock.
    pub seconds: f64,
    /// If not, `seconds` is only how long it tried.
    pub converged: bool,
    /// The edges that it found.
    pub edges: usize,
}

pub struct Case {
    pub name: String,
    data: Data,
    lambda: f64,
}

pub fn cases(settings: &Settings) -> Result<Vec<Case>> {
    let Settings { quick, threads, seed, .. } = *settings;
    let drawing = SampleSettings { seed, threads, backend: Backend::Cpu, ..Default::default() };
    let case = |kind: &str, truth: Model, lambda| {
        let name = format!("{kind}, {} spins", truth.variables());
        Ok(Case { name, data: truth.sample(ROWS, &drawing)?.data, lambda })
    };
    let planted = |spins, lambda| case("sparse", Model::planted(spins, seed)?, lambda);
    let correlated = |side| case("correlated lattice", lattice(side)?, 0.05);
    if quick {
        Ok(vec![planted(100, 0.05)?, correlated(8)?])
    } else {
        Ok(vec![planted(1000, 0.05)?, correlated(32)?, planted(10_000, 0.07)?])
    }
}

/// A square ferromagnet whose edges wrap around.
fn lattice(side: usize) -> Result<Model> {
    let sites = side * side;
    let edges = (0..sites).flat_map(|site| {
        let (right, below) = (site / side * side + (site + 1) % side, (site + side) % sites);
        [right, below].map(|neighbour| (site, neighbour, LATTICE_COUPLING))
    });
    Model::new(vec![0.0; sites], edges)
}

impl Case {
    pub fn time(&self, processor: &Processor, seed: u64) -> Result<FitTime> {
        let settings = FitSettings {
            max_time: Some(TIME_LIMIT),
            // The fit shares no random numbers with its data.
            seed: !seed,
            backend: processor.backend,
            threads: Some(processor.threads),
            ..FitSettings::new(self.lambda)
        };
        let started = Instant::now();
        let fit = ising::fit(&self.data, &settings)?;
        Ok(FitTime {
            name: self.name.clone(),
            processor: processor.label.clone(),
            seconds: started.elapsed().as_secs_f64(),
            converged: fit.converged(),
            edges: fit.model.edges().len(),
        })
    }
}
