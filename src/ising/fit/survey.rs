//! Looks through every pair that may have an edge for those at or near their penalty.

use super::objective::Objective;
use crate::backend::bits::BitMatrix;
use crate::backend::cpu::Cpu;
use crate::backend::ising::{Estimate, Finding, IsingKernels, Scan, Tally};
use crate::optim::watch::{Haltable, Watch};

/// Pairs times rows in one call of the scan: about a tenth of a second on one core.
const PANEL_WORK: f64 = 2e11;
/// Bounds the findings of one call.
const PANEL_PAIRS: f64 = 4e6;

/// Finds the pairs with `|gradient| + errors * standard error + margin > cut * penalty`.
#[derive(Clone, Copy)]
pub struct Query {
    pub cut: f64,
    pub errors: f64,
    pub margin: f64,
    /// If there are more, those with the largest gradients against their penalties are kept.
    pub most: usize,
}

pub struct Survey<'a, K: IsingKernels> {
    kernels: &'a K,
    objective: &'a Objective<'a>,
    /// Uploaded only if there is anything to scan.
    data: Option<K::Bits>,
}

impl<'a, K: IsingKernels> Survey<'a, K> {
    pub fn new(kernels: &'a K, objective: &'a Objective) -> crate::Result<Self> {
        let data =
            objective.needs_scan.then(|| kernels.upload_bits(&objective.bits)).transpose()?;
        Ok(Self { kernels, objective, data })
    }

    /// Vector operations in a survey of a sample of `rows` rows, roughly.
    pub fn cost(&self, rows: usize) -> f64 {
        let counted = rows as f64 + if self.data.is_some() { self.objective.rows() } else { 0.0 };
        self.objective.coordinates() * (30.0 + counted * 3.0 / 512.0)
    }

    /// Sorted by pair. `sample` comes with its number of rows; `None` stands for the model with no
    /// edges. `completed` rows, if given, stand in for the data.
    pub fn find(
        &self,
        sample: Option<(&K::Bits, usize)>,
        completed: Option<&BitMatrix>,
        query: Query,
        watch: &mut Watch,
    ) -> Haltable<Vec<Finding>> {
        let objective = self.objective;
        let mut findings = self.find_listed(sample, completed, query)?;
        if let Some(data) = &self.data {
            let uploaded = completed.map(|bits| self.kernels.upload_bits(bits)).transpose()?;
            let bits = completed.unwrap_or(&objective.bits);
            let scan = Scan {
                sample: sample.map(|(bits, _)| bits),
                data: uploaded.as_ref().unwrap_or(data),
                centres: &bits.spin_means(),
                scales: &objective.scales,
                cut: query.cut * objective.settings.lambda,
                errors: query.errors,
                margin: query.margin,
            };
            let rows = (bits.rows() + sample.map_or(0, |(_, rows)| rows)) as f64;
            let mut first = 0;
            while first < objective.sites() {
                let pairs =
                    PANEL_PAIRS.min(PANEL_WORK * rayon::current_num_threads() as f64 / rows);
                let height =
                    (pairs as usize / (objective.sites() - first) + 1).next_multiple_of(64);
                let found =
                    self.kernels.scan(&scan, first..objective.sites().min(first + height))?;
                findings.extend(
                    found.into_iter().filter(|finding| !objective.has_weight(&finding.pair)),
                );
                if findings.len() / 2 > query.most {
                    self.keep_strongest(&mut findings, query.most);
                }
                first += height;
                watch.tick(0)?;
            }
        }
        self.keep_strongest(&mut findings, query.most);
        findings.sort_unstable_by_key(|finding| finding.pair);
        Ok(findings)
    }

    fn find_listed(
        &self,
        sample: Option<(&K::Bits, usize)>,
        completed: Option<&BitMatrix>,
        query: Query,
    ) -> crate::Result<Vec<Finding>> {
        let listed = &self.objective.listed;
        let estimates = match sample {
            Some((bits, rows)) if !listed.pairs.is_empty() => {
                let mut tally = self.kernels.tally(listed)?;
                tally.add(bits, rows)?;
                tally.estimates()?
            }
            _ => vec![Estimate::default(); listed.len()],
        };
        let mut terms = self.objective.terms(listed);
        if let Some(completed) = completed {
            terms
                .iter_mut()
                .zip(Cpu::new().feature_means(listed, completed))
                .for_each(|(term, mean)| term.target = mean);
        }
        let measured = terms.into_iter().zip(estimates).skip(listed.sites());
        let found = listed.pairs.iter().zip(measured).filter_map(|(&pair, (term, estimate))| {
            let gradient = estimate.mean - term.target;
            let reach = gradient.abs() + query.errors * estimate.error + query.margin;
            (reach >= query.cut * term.l1).then_some(Finding { pair, gradient: gradient as f32 })
        });
        Ok(found.collect())
    }

    fn keep_strongest(&self, findings: &mut Vec<Finding>, most: usize) {
        if findings.len() > most {
            let scale = |pair: [u32; 2]| {
                pair.iter().map(|&site| self.objective.scales[site as usize]).product::<f64>()
            };
            let strength =
                |finding: &Finding| f64::from(finding.gradient.abs()) / scale(finding.pair);
            // Ties go by pair, so that the order in which a back end reports makes no difference.
            findings.select_nth_unstable_by(most, |a, b| {
                strength(b).total_cmp(&strength(a)).then(a.pair.cmp(&b.pair))
            });
            findings.truncate(most);
        }
    }
}
