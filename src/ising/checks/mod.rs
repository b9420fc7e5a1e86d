//! Statistics of the data, beside those of rows drawn from the model.

mod activity;
mod moments;

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use rand::SeedableRng;
use rand::seq::{IndexedRandom, index};
use rayon::prelude::*;

pub use activity::ActiveCount;
pub use moments::Comparison;

use super::conditional::Graph;
use super::{Data, Mixing, Model, Rng, SampleSettings};
use crate::Result;
use crate::backend::with_threads;
use crate::optim::watch::Progress;

/// The most means, pairs and triplets that are compared, of each.
const MOST_COMPARISONS: usize = 2000;
/// The model's sample has four times the data's rows, within these limits and [`MOST_CELLS`].
const FEWEST_ROWS: usize = 1 << 14;
const MOST_ROWS: usize = 1 << 19;
const MOST_CELLS: usize = 1 << 30;
/// Rows of one chain are a little correlated, so this many are worth one independent row.
const ROWS_PER_DRAW: f64 = 1.5;

/// How well a model reproduces a table.
///
/// A fit aims at the means and pair correlations. Triplets and the count of active variables test
/// whether pairwise couplings are enough. Errors assume that the data's rows are independent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checks {
    /// The share of rows in which a variable is +1.
    pub means: Vec<Comparison>,
    /// The covariance of two variables, over their standard deviations. Each of those is the larger
    /// of the data's and the model's, so that both have one scale.
    pub pairs: Vec<Comparison>,
    /// The third central moment of three variables, scaled in the same way.
    pub triplets: Vec<Comparison>,
    /// The distribution of the number of variables that are +1, in rows with no missing cell.
    pub active_counts: Vec<ActiveCount>,
    /// The rows in the data.
    pub data_rows: usize,
    /// The rows that were drawn from the model.
    pub model_rows: usize,
    /// Whether those can be believed.
    pub mixing: Mixing,
}

impl Model {
    /// Compares `data` with rows drawn from this model.
    ///
    /// At most 2,000 means, pairs and triplets are compared, of each. Where there are more, they
    /// are chosen at random, half of the pairs and triplets from those that edges join.
    ///
    /// ```
    /// use spinfit::ising::{Model, SampleSettings};
    ///
    /// let (model, settings) = (Model::planted(10, 1)?, SampleSettings::default());
    /// let checks = model.check(&model.sample(500, &settings)?.data, &settings)?;
    /// assert_eq!((checks.means.len(), checks.pairs.len()), (10, 45));
    /// assert!(checks.means.iter().all(|mean| mean.errors_apart() < 5.0));
    /// # Ok::<(), spinfit::Error>(())
    /// ```
    pub fn check(&self, data: &Data, settings: &SampleSettings) -> Result<Checks> {
        self.check_with(data, settings, |_| ControlFlow::Continue(()))
    }

    /// As [`Self::check`], with a progress callback. If that breaks, the result is
    /// [`Cancelled`](crate::Error::Cancelled).
    pub fn check_with(
        &self,
        data: &Data,
        settings: &SampleSettings,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
    ) -> Result<Checks> {
        let data = self.align(data)?;
        let model_rows = (4 * data.rows()).min(MOST_ROWS.min(MOST_CELLS / self.variables()));
        let model_rows = model_rows.max(FEWEST_ROWS);
        // The data may itself have been drawn with this seed.
        let settings = SampleSettings { seed: !settings.seed.rotate_left(32), ..settings.clone() };
        let sample = self.sample_with(model_rows, &settings, callback)?;

        let rng = &mut Rng::seed_from_u64(settings.seed);
        let all = Vec::from_iter(0..self.variables());
        let constant = data.constant_variables();
        let varying: Vec<_> =
            all.iter().copied().filter(|k| constant.binary_search(k).is_err()).collect();
        let graph = Graph::of(self);
        let sets = [(1, &all), (2, &varying), (3, &varying)]
            .map(|(size, variables)| choose_sets(size, variables, &graph, rng));
        with_threads(settings.threads, || {
            let [means, pairs, triplets] = sets.map(|sets| {
                let compare = |set| Comparison::of(set, &data, &sample.data);
                sets.into_par_iter().filter_map(compare).collect()
            });
            Ok(Checks {
                means,
                pairs,
                triplets,
                active_counts: activity::compare(&data, &sample.data),
                data_rows: data.rows(),
                model_rows,
                mixing: sample.mixing,
            })
        })
    }
}

/// Sorted sets of `size` of `variables`: all of them, or some that edges join and some at random.
fn choose_sets(size: usize, variables: &[usize], graph: &Graph, rng: &mut Rng) -> Vec<Vec<usize>> {
    let choices = |taken: usize| variables.len().saturating_sub(taken) as f64;
    let possible = (0..size).fold(1.0, |sets, taken| sets * choices(taken) / (taken + 1) as f64);
    let wanted = (possible as usize).min(MOST_COMPARISONS);
    let mut sets = BTreeSet::new();
    for _ in 0..wanted / 2 {
        let Some(&hub) = variables.choose(rng) else { break };
        let neighbours = graph.links[hub].sample(rng, size - 1).map(|link| link.0);
        let mut set: Vec<_> = neighbours.filter(|k| variables.binary_search(k).is_ok()).collect();
        set.push(hub);
        set.sort_unstable();
        sets.extend((set.len() == size).then_some(set));
    }
    while sets.len() < wanted {
        let places = index::sample(rng, variables.len(), size);
        let mut set: Vec<_> = places.iter().map(|place| variables[place]).collect();
        set.sort_unstable();
        sets.insert(set);
    }
    sets.into_iter().collect()
}
