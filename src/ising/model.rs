//! A sparse Ising model with named variables.

use serde::{Deserialize, Serialize};

use super::Legend;
use crate::error::{Result, require};

/// Beyond this, a field or coupling fixes its spins to far more digits than exist, and sums of them
/// lose accuracy.
const MAX_MAGNITUDE: f64 = 1e4;

/// A coupling between two variables, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(usize, usize, f64)", into = "(usize, usize, f64)")]
pub struct Edge {
    /// The smaller variable.
    pub i: usize,
    /// The larger variable.
    pub j: usize,
    /// `J_ij`. A positive coupling favours equal spins.
    pub coupling: f64,
}

impl Edge {
    /// `W_ij = 4 J_ij`, the coupling in the coding 0/1. See [`Model::thresholds`].
    pub fn weight(&self) -> f64 {
        4.0 * self.coupling
    }
}

impl From<(usize, usize, f64)> for Edge {
    fn from((i, j, coupling): (usize, usize, f64)) -> Self {
        Self { i, j, coupling }
    }
}

impl From<Edge> for (usize, usize, f64) {
    fn from(edge: Edge) -> Self {
        (edge.i, edge.j, edge.coupling)
    }
}

/// The distribution `exp(sum h_i s_i + sum_{i<j} J_ij s_i s_j) / Z` over spins in {-1, +1}.
///
/// ```
/// let model = spinfit::ising::Model::new(vec![0.1, -0.2], [(0, 1, 0.3)])?;
/// assert_eq!(model.coupling(1, 0), 0.3);
/// # Ok::<(), spinfit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    names: Vec<String>,
    fields: Vec<f64>,
    edges: Vec<Edge>,
    plus_one: Option<String>,
    legend: Legend,
}

impl Model {
    /// A model with variables named `x0`, `x1` and so on.
    ///
    /// Edges may come in any order and either way round, each pair once. Zero couplings are
    /// dropped.
    pub fn new(fields: Vec<f64>, edges: impl IntoIterator<Item = impl Into<Edge>>) -> Result<Self> {
        let sites = fields.len();
        require!(sites > 0, "a model needs at least one field");
        for (site, field) in fields.iter().enumerate() {
            require!(
                field.abs() <= MAX_MAGNITUDE,
                "field {site} is {field:?}, and must be within ±{MAX_MAGNITUDE}"
            );
        }
        let mut edges: Vec<Edge> = edges.into_iter().map(Into::into).collect();
        for edge in &mut edges {
            let Edge { i, j, coupling } = *edge;
            require!(
                i.max(j) < sites,
                "edge [{i}, {j}] is outside the model's {sites} variables, which count from 0"
            );
            require!(i != j, "edge [{i}, {j}] joins a variable to itself");
            require!(
                coupling.abs() <= MAX_MAGNITUDE,
                "the coupling of edge [{i}, {j}] is {coupling:?}, and must be within ±{MAX_MAGNITUDE}"
            );
            (edge.i, edge.j) = (i.min(j), i.max(j));
        }
        edges.sort_by_key(|edge| (edge.i, edge.j));
        for [first, second] in edges.array_windows() {
            require!(
                (first.i, first.j) != (second.i, second.j),
                "edge [{}, {}] is given twice",
                first.i,
                first.j
            );
        }
        edges.retain(|edge| edge.coupling != 0.0);
        let names = (0..sites).map(|site| format!("x{site}")).collect();
        Ok(Self { names, fields, edges, plus_one: None, legend: Legend::default() })
    }

    /// Names the variables.
    pub fn with_names(self, names: Vec<String>) -> Result<Self> {
        require!(
            names.len() == self.variables(),
            "{} names were given for {} fields",
            names.len(),
            self.variables()
        );
        Ok(Self { names, ..self })
    }

    /// Sets the value that stands for the spin +1. With `None`, data in any coding is taken as it
    /// is.
    pub fn with_plus_one(self, plus_one: Option<String>) -> Self {
        Self { plus_one, ..self }
    }

    /// The value that stood for the spin +1 in the data that was fitted, if that is known.
    pub fn plus_one(&self) -> Option<&str> {
        self.plus_one.as_deref()
    }

    pub(crate) fn with_legend(self, legend: Legend) -> Self {
        Self { legend, ..self }
    }

    /// What the other values stood for in the data that was fitted.
    pub fn legend(&self) -> &Legend {
        &self.legend
    }

    /// The number of variables.
    pub fn variables(&self) -> usize {
        self.fields.len()
    }

    /// The variables' names, in order.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The fields `h`, one a variable.
    pub fn fields(&self) -> &[f64] {
        &self.fields
    }

    /// The fields in the coding 0/1, where a row has the weight
    /// `exp(sum tau_i x_i + sum_{i<j} W_ij x_i x_j)`.
    pub fn thresholds(&self) -> Vec<f64> {
        let mut thresholds: Vec<f64> = self.fields.iter().map(|field| 2.0 * field).collect();
        for edge in &self.edges {
            thresholds[edge.i] -= 2.0 * edge.coupling;
            thresholds[edge.j] -= 2.0 * edge.coupling;
        }
        thresholds
    }

    /// The nonzero couplings, sorted, each with `i < j`.
    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// `J_ij`, which is 0 where there is no edge.
    pub fn coupling(&self, i: usize, j: usize) -> f64 {
        let found = self.edges.binary_search_by_key(&(i.min(j), i.max(j)), |edge| (edge.i, edge.j));
        found.map_or(0.0, |index| self.edges[index].coupling)
    }
}
