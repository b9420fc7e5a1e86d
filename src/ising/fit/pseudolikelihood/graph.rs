//! Passes over the data for every site's conditional law at once.

use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::backend::bits::BitMatrix;
use crate::backend::cpu::{Conditional, Cpu, Regressions, Summand, Sums, WordRows};
use crate::backend::ising::{Features, Pair};
use crate::backend::sums::Batch;
use crate::ising::fit::objective::Objective;
use crate::optim::watch::{Haltable, Watch};

/// Sites times sites times rows between two reports of a scan: about a tenth of a second on one
/// core.
const TICK_WORK: usize = 1 << 34;
/// The sites that a scan takes through the table together.
const SCANNED_TOGETHER: usize = 8;

/// A list of pairs, as each site sees it. Parameters are plain fields, and then the pairs'
/// couplings.
pub struct Graph {
    pub pairs: Vec<Pair>,
    /// Each site's neighbours in order, and the index of its pair with each.
    links: Vec<(Vec<u32>, Vec<u32>)>,
}

/// Means over rows of a [`Summand`].
#[derive(Clone, Default)]
pub struct Means {
    pub sites: Vec<f64>,
    /// The first site's times the second's spin, and the reverse.
    pub pairs: Vec<[f64; 2]>,
    /// Half the sum of the sites' losses.
    pub loss: f64,
}

impl Graph {
    pub fn new(features: &Features) -> Self {
        let links = features.neighbours().into_iter().map(|links| links.into_iter().unzip());
        Self { pairs: features.pairs.clone(), links: links.collect() }
    }

    fn conditional(&self, parameters: &[f64], site: usize) -> Conditional {
        let ((others, indices), couplings) = (&self.links[site], &parameters[self.links.len()..]);
        let links = others
            .iter()
            .zip(indices)
            .map(|(&other, &pair)| (other, couplings[pair as usize] as f32));
        let (neighbours, couplings) = links.filter(|link| link.1 != 0.0).unzip();
        Conditional { site, field: parameters[site], neighbours, couplings }
    }

    /// The Hessian's trace for the site with the most neighbours, in a metric with a unit diagonal.
    pub fn largest_trace(&self) -> f64 {
        self.links.iter().map(|(others, _)| others.len() + 1).max().unwrap_or(1) as f64
    }
}

impl Means {
    /// The mean of each of a pair's sites against the other's spin less a centre, averaged over the
    /// two.
    pub fn centred(&self, index: usize, [i, j]: Pair, centres: [f64; 2]) -> f64 {
        let [first, second] = self.pairs[index];
        (first - centres[0] * self.sites[i as usize] + second - centres[1] * self.sites[j as usize])
            / 2.0
    }
}

pub struct Passes<'a> {
    bits: &'a BitMatrix,
    kernel: Regressions<'a>,
}

impl<'a> Passes<'a> {
    pub fn new(bits: &'a BitMatrix) -> Self {
        Self { bits, kernel: Regressions::new(Cpu::new(), bits) }
    }

    /// A batch's blocks are the table's lines.
    fn lines(&self, batch: Batch) -> Vec<usize> {
        (batch.offset..self.bits.lines_per_column()).step_by(batch.stride).collect()
    }

    pub fn means(
        &self,
        graph: &Graph,
        parameters: &[f64],
        summand: Summand,
        batch: Batch,
    ) -> Means {
        let (lines, weight) = (self.lines(batch), batch.stride as f64 / self.bits.rows() as f64);
        let sums: Vec<_> = (graph.links.par_iter().enumerate())
            .map(|(site, (others, _))| {
                self.kernel.sums(&graph.conditional(parameters, site), summand, &lines, others)
            })
            .collect();
        let mut means = Means { pairs: vec![[0.0; 2]; graph.pairs.len()], ..Means::default() };
        for ((sums, (others, indices)), site) in sums.iter().zip(&graph.links).zip(0..) {
            means.sites.push(weight * sums.total);
            means.loss += weight * sums.loss / 2.0;
            for ((&other, &pair), product) in others.iter().zip(indices).zip(&sums.products) {
                means.pairs[pair as usize][usize::from(other < site)] = weight * product;
            }
        }
        means
    }

    /// The pairs outside `graph` whose gradient may exceed `cut` times their penalty, at most
    /// `most` a site, and whether that left out any that may exceed the penalty itself.
    ///
    /// A pair's gradient is the mean of its two sites' terms, so one of those is at least as large.
    /// Testing them singly needs no memory for all pairs.
    pub fn scan(
        &self,
        objective: &Objective,
        graph: &Graph,
        parameters: &[f64],
        cut: f64,
        most: usize,
        watch: &mut Watch,
    ) -> Haltable<(BTreeSet<Pair>, bool)> {
        let (rows, sites) = (WordRows::of(self.bits), graph.links.len());
        let everyone: Vec<u32> = (0..sites as u32).collect();
        let suspects = |(&site, sums): (&u32, Sums)| {
            let unit =
                objective.rows() * objective.settings.lambda * objective.scales[site as usize];
            let mut found = Vec::new();
            for (&other, product) in everyone.iter().zip(sums.products) {
                let term = product - objective.means[other as usize] * sums.total;
                let strength = term.abs() / (unit * objective.scales[other as usize]);
                let pair = [site.min(other), site.max(other)];
                if strength > cut
                    && other != site
                    && graph.links[site as usize].0.binary_search(&other).is_err()
                    && !objective.has_weight(&pair)
                {
                    found.push((strength, pair));
                }
            }
            found.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
            let is_short = found.get(most).is_some_and(|left_out| left_out.0 > 1.0);
            (found.iter().take(most).map(|found| found.1).collect::<Vec<_>>(), is_short)
        };
        let scan_group = |group: &[u32]| {
            let laws = group.iter().map(|&site| graph.conditional(parameters, site as usize));
            let sums = self.kernel.errors_against_all(&rows, &Vec::from_iter(laws));
            Vec::from_iter(group.iter().zip(sums).map(suspects))
        };

        let (mut pairs, mut is_short) = (BTreeSet::new(), false);
        let groups = TICK_WORK.div_ceil(SCANNED_TOGETHER * sites * self.bits.rows());
        for panel in everyone.chunks(rayon::current_num_threads() * groups * SCANNED_TOGETHER) {
            let findings = panel.par_chunks(SCANNED_TOGETHER).flat_map_iter(scan_group);
            for (found, short) in findings.collect::<Vec<_>>() {
                pairs.extend(found);
                is_short |= short;
            }
            watch.tick(0)?;
        }
        Ok((pairs, is_short))
    }
}
