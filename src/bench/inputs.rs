//! Random models and tables for the kernels to work on.

use std::collections::BTreeMap;

use rand::{Rng as _, RngExt};
use rand_distr::StandardNormal;

use crate::backend::bits::{BitMatrix, LINE_BITS};
use crate::ising::Rng;
use crate::ising::centred::Centred;

/// The kinds of graph that fits produce, without fields.
#[derive(Clone, Copy, Debug)]
pub enum Graph {
    /// Edges fall evenly, with couplings of ±0.3.
    Even { sites: usize, degree: usize },
    /// A few sites have hundreds of neighbours, and are all joined, so colouring takes dozens of
    /// colours.
    Hubs { sites: usize, degree: usize },
    /// Every pair has a normal coupling of spread `0.5 / sqrt(sites)`.
    Dense { sites: usize },
}

impl Graph {
    pub fn model(self, rng: &mut Rng) -> Centred {
        let (sites, edges) = match self {
            Self::Even { sites, degree } => (sites, random_edges(sites, degree, 1, 0.3, rng)),
            Self::Hubs { sites, degree } => (sites, random_edges(sites, degree, 3, 0.05, rng)),
            Self::Dense { sites } => {
                let spread = 0.5 / (sites as f64).sqrt();
                let pairs = (0..sites as u32).flat_map(|j| (0..j).map(move |i| [i, j]));
                let coupled = |pair| (pair, spread * rng.sample::<f64, _>(StandardNormal));
                (sites, pairs.map(coupled).collect())
            }
        };
        Centred::new(vec![0.0; sites], vec![0.0; sites], edges)
    }
}

/// Edges of `±strength` and a mean `degree`. A `skew` above 1 favours the first sites.
fn random_edges(
    sites: usize,
    degree: usize,
    skew: i32,
    strength: f64,
    rng: &mut Rng,
) -> BTreeMap<[u32; 2], f64> {
    let mut edges = BTreeMap::new();
    while edges.len() < sites * degree / 2 {
        let [i, j] = [(); 2].map(|()| (rng.random::<f64>().powi(skew) * sites as f64) as u32);
        if i < j {
            edges.insert([i, j], if rng.random() { strength } else { -strength });
        }
    }
    edges
}

/// Fair, independent bits.
pub fn random_bits(rows: usize, sites: usize, rng: &mut Rng) -> BitMatrix {
    let mut whole_lines = BitMatrix::zeros(rows.next_multiple_of(LINE_BITS), sites);
    rng.fill_bytes(bytemuck::cast_slice_mut(whole_lines.lines_mut()));
    let mut bits = BitMatrix::zeros(rows, sites);
    bits.write_rows(0, &whole_lines);
    bits
}

pub fn random_values(length: usize, range: std::ops::Range<f64>, rng: &mut Rng) -> Vec<f64> {
    (0..length).map(|_| rng.random_range(range.clone())).collect()
}
