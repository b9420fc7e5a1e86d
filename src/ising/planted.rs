//! Random models with a known graph, and how well a fit recovers one.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::{Model, Rng};
use crate::error::{Result, require};

const MEAN_DEGREE: usize = 4;
const COUPLING: f64 = 0.3;
const FIELD_SPREAD: f64 = 0.2;

/// How a model's graph compares with the true one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recovery {
    /// The share of the true edges that the model has, with the right sign.
    pub recall: f64,
    /// The share of the model's edges that are true, with the right sign.
    pub precision: f64,
}

impl Model {
    /// A random graph of mean degree 4 with couplings of ±0.3, and normal fields of spread 0.2.
    pub fn planted(variables: usize, seed: u64) -> Result<Self> {
        require!(
            variables > MEAN_DEGREE,
            "a planted model needs more than {MEAN_DEGREE} variables"
        );
        let mut rng = Rng::seed_from_u64(seed);
        let fields =
            (0..variables).map(|_| FIELD_SPREAD * rng.sample::<f64, _>(StandardNormal)).collect();
        let mut edges = BTreeMap::new();
        while edges.len() < variables * MEAN_DEGREE / 2 {
            let (i, j) = (rng.random_range(0..variables), rng.random_range(0..variables));
            if i < j {
                edges.insert((i, j), if rng.random() { COUPLING } else { -COUPLING });
            }
        }
        Self::new(fields, edges.into_iter().map(|((i, j), coupling)| (i, j, coupling)))
    }

    /// Compares this model's graph with that of `truth`. A share of no edges is 1.
    pub fn recovery_of(&self, truth: &Self) -> Recovery {
        let found = truth
            .edges()
            .iter()
            .filter(|edge| edge.coupling * self.coupling(edge.i, edge.j) > 0.0)
            .count();
        let share_of = |edges: usize| if edges == 0 { 1.0 } else { found as f64 / edges as f64 };
        Recovery { recall: share_of(truth.edges().len()), precision: share_of(self.edges().len()) }
    }
}
