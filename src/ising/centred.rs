//! A model as the kernels take it: one parameter for each centred feature.

use std::collections::BTreeMap;

use super::Model;
use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::cpu::Cpu;
use crate::backend::ising::{Chains, Features, IsingKernels, Pair};

#[derive(Clone, Debug, PartialEq)]
pub struct Centred {
    pub features: Features,
    pub parameters: Vec<f64>,
}

impl Centred {
    /// `edges` are sorted.
    pub fn new(
        centres: Vec<f64>,
        fields: Vec<f64>,
        edges: impl IntoIterator<Item = (Pair, f64)>,
    ) -> Self {
        let mut lists = (Vec::new(), fields);
        lists.extend(edges.into_iter().filter(|&(_, coupling)| coupling != 0.0));
        Self { features: Features { centres, pairs: lists.0 }, parameters: lists.1 }
    }

    /// The same distribution, centred on zero.
    pub fn of(model: &Model) -> Self {
        let edges =
            model.edges().iter().map(|edge| ([edge.i as u32, edge.j as u32], edge.coupling));
        Self::new(vec![0.0; model.variables()], model.fields().to_vec(), edges)
    }

    /// The same distribution without its zero couplings.
    pub fn sparse(features: &Features, parameters: &[f64]) -> Self {
        let (fields, couplings) = parameters.split_at(features.sites());
        let edges = features.pairs.iter().copied().zip(couplings.iter().copied());
        Self::new(features.centres.clone(), fields.to_vec(), edges)
    }

    pub fn sites(&self) -> usize {
        self.features.sites()
    }

    /// The parameters of the sites' features.
    pub fn fields(&self) -> &[f64] {
        &self.parameters[..self.sites()]
    }

    pub fn edges(&self) -> impl Iterator<Item = (Pair, f64)> {
        self.features.pairs.iter().copied().zip(self.parameters[self.sites()..].iter().copied())
    }

    pub fn coupling(&self, pair: &Pair) -> f64 {
        self.features
            .pairs
            .binary_search(pair)
            .map_or(0.0, |index| self.parameters[self.sites() + index])
    }

    /// This model's parameters in other features with the same centres.
    pub fn parameters_in(&self, features: &Features) -> Vec<f64> {
        self.fields()
            .iter()
            .copied()
            .chain(features.pairs.iter().map(|pair| self.coupling(pair)))
            .collect()
    }

    /// The Kullback-Leibler divergence to a nearby model with the same centres, in nats: half the
    /// variance of their log ratio over `spins`, a sample from either.
    pub fn divergence(&self, other: &Self, spins: &BitMatrix) -> Result<f64> {
        let mut edges: BTreeMap<_, _> = self.edges().collect();
        other.edges().for_each(|(pair, coupling)| *edges.entry(pair).or_default() -= coupling);
        let fields =
            self.fields().iter().zip(other.fields()).map(|(own, other)| own - other).collect();
        let change = Self::new(self.features.centres.clone(), fields, edges);

        let ratios =
            Cpu::new().chains(&change.features, &[], spins, 0)?.log_weights(&change.parameters)?;
        let mean = ratios.iter().map(|&ratio| f64::from(ratio)).sum::<f64>() / ratios.len() as f64;
        Ok(ratios.iter().map(|&ratio| (f64::from(ratio) - mean).powi(2)).sum::<f64>()
            / (2 * ratios.len()) as f64)
    }
}
