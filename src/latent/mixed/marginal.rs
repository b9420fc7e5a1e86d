//! The marginal likelihood of all the groups, which are taken in parallel and summed in order.

use rayon::prelude::*;

use super::LogLikelihood;
use super::chain::Chain;
use super::coordinates::Coordinates;
use super::information::Information;
use super::likelihood::Likelihood;
use super::posterior::{GroupScore, Posterior};
use crate::Result;
use crate::latent::Model;

/// The fewest visits to rows that are worth handing to another thread.
const TASK_ROWS: usize = 10_000;
/// Finding a mode costs about as much as visiting this many points.
const MODE_POINTS: usize = 8;

/// A [`Model`] whose statistic is the score itself. Its expectation takes each posterior to be
/// normal.
pub struct Marginal<'a, 'd, L, const Q: usize> {
    pub likelihood: &'a L,
    pub coordinates: &'a Coordinates<'d, Q>,
    pub chains: &'a mut [Chain<Q>],
}

impl<'d, L: Likelihood<Q>, const Q: usize> Marginal<'_, 'd, L, Q> {
    /// Does a job of about `draws` draws on each group. `None` if any likelihood is not finite.
    fn each_group<T: Send>(
        &mut self,
        point: &[f64],
        draws: usize,
        job: impl Fn(Posterior<L::Group<'_>, Q>, &mut Chain<Q>) -> T + Sync,
    ) -> Option<Vec<T>> {
        let (likelihood, design) = (self.likelihood, self.coordinates.design);
        let (predictors, factor) =
            (self.coordinates.predictors(point), self.coordinates.factor(point));
        let noise = self.coordinates.noise(point).unwrap_or(1.0);
        let cost = (draws * Chain::<Q>::POINTS + MODE_POINTS)
            * design.observations.div_ceil(design.spans.len());
        let chains = self.chains.par_iter_mut().with_min_len(TASK_ROWS.div_ceil(cost));
        let results = chains.enumerate().map(|(index, chain)| {
            let predictors = &predictors.as_slice()[design.spans[index].clone()];
            let group = likelihood.group(index, predictors, noise);
            let posterior = Posterior::new(group, predictors.len(), factor, chain.mode)?;
            chain.mode = posterior.mode;
            Some(job(posterior, chain))
        });
        // Stopping at the first failure would leave the chains in a state that depends on the
        // threads.
        results.collect::<Vec<_>>().into_iter().collect()
    }

    fn write_score(&self, groups: Option<Vec<GroupScore<Q>>>, score: &mut [f64]) {
        match groups {
            Some(groups) => score.copy_from_slice(&self.coordinates.score(&groups)),
            None => score.fill(f64::NAN),
        }
    }

    pub fn information(&mut self, point: &[f64]) -> Option<Information<'d, Q>> {
        let groups = self.each_group(point, 0, |posterior, _| {
            let covariance = posterior.covariance();
            (posterior.weights, covariance)
        })?;
        let (spans, factor) = (&self.coordinates.design.spans, self.coordinates.factor(point));
        Some(Information { groups, spans, factor })
    }

    /// Laplace's approximation, corrected by `draws` proposals for each group unless it is exact.
    pub fn log_likelihood(&mut self, point: &[f64], draws: usize) -> LogLikelihood {
        let groups = self.each_group(point, draws, |posterior, chain| {
            let (correction, variance) =
                if L::NORMAL { (0.0, 0.0) } else { chain.log_mass_ratio(&posterior, draws) };
            (posterior.height + posterior.root.diagonal().map(f64::ln).sum() + correction, variance)
        });
        let groups = groups.unwrap_or_else(|| vec![(f64::NAN, f64::NAN)]);
        LogLikelihood {
            value: groups.iter().map(|(value, _)| value).sum(),
            error: groups.iter().map(|(_, variance)| variance).sum::<f64>().sqrt(),
        }
    }
}

impl<L: Likelihood<Q>, const Q: usize> Model for Marginal<'_, '_, L, Q> {
    fn sample(&mut self, point: &[f64], batch: usize, mean: &mut [f64]) -> Result<()> {
        let groups = self.each_group(point, batch, |posterior, chain| {
            let tally = chain.run(&posterior, batch);
            // On a normal posterior, control variates would just give the exact statistic again.
            if L::NORMAL { tally.score } else { posterior.controlled(tally) }
        });
        self.write_score(groups, mean);
        Ok(())
    }

    fn expect(&mut self, point: &[f64], mean: &mut [f64]) -> Result<()> {
        let groups = self.each_group(point, 0, |posterior, _| posterior.normal_score());
        self.write_score(groups, mean);
        Ok(())
    }

    fn curvatures(&mut self, point: &[f64]) -> Result<Option<Vec<f64>>> {
        Ok(self.information(point).map(|information| self.coordinates.curvatures(&information)))
    }
}
