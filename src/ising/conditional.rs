//! With some spins fixed, the rest follow a smaller Ising model, which often falls into independent
//! parts.

use std::borrow::Cow;

use super::Model;
use super::centred::Centred;
use crate::backend::cpu::Cpu;
use crate::optim::watch::{Haltable, Watch};

/// A model's graph, listed by variable.
pub struct Graph<'a> {
    fields: &'a [f64],
    /// For each variable, its neighbours in order, with their couplings.
    pub links: Vec<Vec<(usize, f64)>>,
}

impl<'a> Graph<'a> {
    pub fn of(model: &'a Model) -> Self {
        let mut links = vec![Vec::new(); model.variables()];
        for edge in model.edges() {
            links[edge.i].push((edge.j, edge.coupling));
            links[edge.j].push((edge.i, edge.coupling));
        }
        Self { fields: model.fields(), links }
    }

    /// The connected parts of `free`, which is sorted, as each of them is.
    pub fn parts(&self, free: &[usize]) -> Vec<Vec<usize>> {
        let (mut parts, mut is_taken) = (Vec::new(), vec![false; free.len()]);
        for first in 0..free.len() {
            let (mut part, mut waiting) = (Vec::new(), vec![first]);
            while let Some(place) = waiting.pop() {
                if !std::mem::replace(&mut is_taken[place], true) {
                    part.push(free[place]);
                    let links = &self.links[free[place]];
                    waiting.extend(links.iter().flat_map(|(other, _)| free.binary_search(other)));
                }
            }
            part.sort_unstable();
            parts.extend((!part.is_empty()).then_some(part));
        }
        parts
    }

    /// The law of `free`, which is sorted, where `is_plus` gives the other spins. It is centred on
    /// zero.
    pub fn given(&self, free: &[usize], is_plus: impl Fn(usize) -> bool) -> Centred {
        let mut fields: Vec<f64> = free.iter().map(|&variable| self.fields[variable]).collect();
        let mut edges = Vec::new();
        for (place, &variable) in free.iter().enumerate() {
            for &(other, coupling) in &self.links[variable] {
                match free.binary_search(&other) {
                    Ok(later) if later > place => {
                        edges.push(([place as u32, later as u32], coupling))
                    }
                    Ok(_) => {}
                    Err(_) => fields[place] += if is_plus(other) { coupling } else { -coupling },
                }
            }
        }
        Centred::new(vec![0.0; free.len()], fields, edges)
    }
}

/// `model` is centred on zero.
pub fn log_weight_of_all_minus(model: &Centred) -> f64 {
    model.edges().map(|(_, coupling)| coupling).sum::<f64>() - model.fields().iter().sum::<f64>()
}

/// The probability of every state of a small model. Bit `i` of a state's index is site `i`.
///
/// A fit's enumeration multiplies weights, for speed. This adds their logarithms, so that no
/// hand-written model can overflow it.
pub struct Law {
    probabilities: Vec<f64>,
    pub log_z: f64,
}

impl Law {
    /// The most sites to enumerate once for each row of a table. Beyond it, sampling is as quick.
    pub const MOST_SITES_PER_ROW: usize = 18;

    /// As [`Self::of`], with a report to `watch` unless that would take longer than the work.
    pub fn watched(model: &Centred, watch: &mut Watch) -> Haltable<Self> {
        if model.sites() > 8 {
            watch.tick(0)?;
        }
        Ok(Self::of(model))
    }

    /// `model` is centred on zero.
    pub fn of(model: &Centred) -> Self {
        // Raising a spin gains this much when all others are down, and `4 J` for each that is up.
        let mut gains_alone: Vec<f64> = model.fields().iter().map(|field| 2.0 * field).collect();

        for (pair, coupling) in model.edges() {
            pair.iter().for_each(|&site| gains_alone[site as usize] -= 2.0 * coupling);
        }
        let mut weights = vec![log_weight_of_all_minus(model); 1 << model.sites()];
        for (site, gain_alone) in gains_alone.into_iter().enumerate() {
            let (down, up) = weights[..2 << site].split_at_mut(1 << site);
            up[0] = gain_alone;
            for earlier in 0..site {
                let gain = 4.0 * model.coupling(&[earlier as u32, site as u32]);
                let (clear, set) = up.split_at_mut(1 << earlier);
                set.iter_mut().zip(clear).for_each(|(set, clear)| *set = *clear + gain);
            }
            up.iter_mut().zip(down).for_each(|(up, down)| *up += *down);
        }

        let log_z = Cpu::new().softmax(&mut weights);
        Self { probabilities: weights, log_z }
    }

    /// The mean of a product with one factor for each site: its first at -1, its second at +1.
    pub fn mean_product(&self, factors: &[[f64; 2]]) -> f64 {
        let mut sums = Cow::from(&self.probabilities);
        for [minus, plus] in factors.iter().rev() {
            let (down, up) = sums.split_at(sums.len() / 2);
            sums = down.iter().zip(up).map(|(down, up)| minus * down + plus * up).collect();
        }
        sums[0]
    }

    pub fn entropy(&self) -> f64 {
        self.probabilities.iter().map(|probability| -probability * probability.ln()).sum()
    }

    /// For each site, the probability that it is +1.
    pub fn into_marginals(mut self) -> Vec<f64> {
        let mut marginals = vec![0.0; self.probabilities.len().ilog2() as usize];
        for (site, marginal) in marginals.iter_mut().enumerate().rev() {
            let (down, up) = self.probabilities[..2 << site].split_at_mut(1 << site);
            *marginal = up.iter().sum::<f64>().min(1.0);
            down.iter_mut().zip(up).for_each(|(down, up)| *down += *up);
        }
        marginals
    }
}
