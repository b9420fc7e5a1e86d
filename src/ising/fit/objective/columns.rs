//! Between models of the table's columns, which users see, and models of its sites.

use super::Objective;
use crate::Result;
use crate::backend::ising::Pair;
use crate::ising::centred::Centred;
use crate::ising::{Edge, Model};

impl Objective<'_> {
    /// A model of the whole table as one of the sites. An edge that is not allowed here gives way
    /// to its mean pull.
    pub fn centred(&self, model: &Model) -> Centred {
        let mut fields = model.fields().to_vec();
        let means = (0..model.variables())
            .map(|column| self.data.observed_mean(column))
            .collect::<Vec<_>>();
        let mut edges = Vec::new();
        for &Edge { i, j, coupling } in model.edges() {
            fields[i] += coupling * means[j];
            fields[j] += coupling * means[i];
            if let [Ok(i), Ok(j)] = [i, j].map(|column| self.columns.binary_search(&column)) {
                edges.push(([i as u32, j as u32], coupling));
            }
        }
        let is_listed = |pair: &Pair| self.listed.pairs.binary_search(pair).is_ok();
        edges.retain(|(pair, _)| is_listed(pair) || (self.needs_scan && !self.has_weight(pair)));
        Centred::new(
            self.means.clone(),
            self.columns.iter().map(|&column| fields[column]).collect(),
            edges,
        )
    }

    /// A model of the sites as one of the whole table.
    pub fn model(&self, centred: &Centred) -> Result<Model> {
        let constant_field =
            |column| self.data.observed_mean(column) * (1.0 - 1.0 / self.rows()).atanh();
        let mut fields: Vec<f64> = (0..self.data.variables()).map(constant_field).collect();
        for (&column, field) in
            self.columns.iter().zip(centred.features.plain_fields(&centred.parameters))
        {
            fields[column] = field;
        }
        let edges = centred.edges().map(|([i, j], coupling)| {
            (self.columns[i as usize], self.columns[j as usize], coupling)
        });
        let plus_one = Some(self.data.plus_one().into());
        let model = Model::new(fields, edges)?.with_legend(self.data.legend().clone());
        model.with_plus_one(plus_one).with_names(self.data.names().to_vec())
    }
}
