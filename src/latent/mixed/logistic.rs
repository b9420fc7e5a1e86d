//! Logistic regression with a random intercept.

use std::hash::Hash;
use std::ops::Range;

use nalgebra::DMatrix;
use statrs::function::factorial::ln_binomial;

use super::MixedModel;
use super::design::{Design, Groups};
use super::likelihood::{Group, Likelihood, Scores, Vector, Weights};
use crate::error::{Result, require};

/// Predictors and effects are cut off here, so that odds stay below 1e131.
const LARGEST_LOGIT: f64 = 150.0;
/// A product below this can take one more such factor.
const LARGEST_PRODUCT: f64 = 1e170;

impl MixedModel<'static> {
    /// `successes ~ Binomial(trials, logistic(intercept + covariates beta + effect))`, with one
    /// random effect for each group. [The module](crate::latent) has an example.
    ///
    /// # Errors
    ///
    /// If lengths differ, a value is out of range, there is one group, or every trial ends alike.
    pub fn binomial(
        groups: &[impl Hash + Eq],
        successes: &[u32],
        trials: &[u32],
        covariates: &DMatrix<f64>,
    ) -> Result<Self> {
        let groups = Groups::new(groups)?;
        groups.check("covariates", covariates)?;
        let counts = groups.sort("successes", successes)?.into_iter();
        let counts: Vec<_> = counts.zip(groups.sort("trials", trials)?).collect();
        for (&(successes, trials), row) in counts.iter().zip(&groups.order) {
            require!(
                successes <= trials,
                "row {row}, counted from 0, has {successes} successes in {trials} trials"
            );
        }
        let outcomes = |span: &Range<usize>| {
            let rows = counts[span.clone()].iter();
            rows.map(|&(y, n)| Vector::from([f64::from(y), f64::from(n - y)])).sum::<Vector<2>>()
        };
        require!(
            groups.spans.iter().any(|span| outcomes(span).min() > 0.0),
            "no group has both a success and a failure, so the groups' variance has no estimate"
        );
        let all = outcomes(&(0..counts.len()));
        let log_choices = groups.spans.iter().map(|span| {
            counts[span.clone()].iter().map(|&(y, n)| ln_binomial(n.into(), y.into())).sum()
        });
        let design = Design::by_row(&groups, covariates, (all[0] / all[1]).ln());
        Ok(Self::new(
            Logistic { log_choices: log_choices.collect(), counts, spans: groups.spans },
            design,
        ))
    }

    /// As [`binomial`](Self::binomial), with one trial in each row.
    pub fn logistic(
        groups: &[impl Hash + Eq],
        responses: &[bool],
        covariates: &DMatrix<f64>,
    ) -> Result<Self> {
        let successes: Vec<_> = responses.iter().map(|&y| u32::from(y)).collect();
        Self::binomial(groups, &successes, &vec![1; successes.len()], covariates)
    }
}

struct Logistic {
    /// Successes and trials.
    counts: Vec<(u32, u32)>,
    spans: Vec<Range<usize>>,
    /// Each group's sum of log binomial coefficients.
    log_choices: Vec<f64>,
}

/// An effect multiplies every row's odds alike, so a draw costs one exponential and not one a row.
struct LogisticGroup {
    rows: Vec<Row>,
    successes: f64,
    /// The part of the log-likelihood that no effect changes.
    constant: f64,
}

struct Row {
    successes: f64,
    trials: f64,
    odds: f64,
}

fn cut_off(logit: f64) -> f64 {
    logit.clamp(-LARGEST_LOGIT, LARGEST_LOGIT)
}

impl Likelihood<1> for Logistic {
    type Group<'a> = LogisticGroup;

    const LARGEST_ERROR: f64 = 300.0;

    fn group(&self, index: usize, predictors: &[f64], _noise: f64) -> LogisticGroup {
        let (mut successes, mut constant) = (0.0, self.log_choices[index]);
        let counts = self.counts[self.spans[index].clone()].iter();
        let rows = counts.zip(predictors).map(|(&(y, n), &logit)| {
            successes += f64::from(y);
            constant += f64::from(y) * cut_off(logit);
            Row { successes: y.into(), trials: n.into(), odds: cut_off(logit).exp() }
        });
        LogisticGroup { rows: rows.collect(), successes, constant }
    }
}

impl Group<1> for LogisticGroup {
    fn log_likelihood(&self, effects: &Vector<1>) -> f64 {
        let effect = cut_off(effects[0]);
        // Single trials share one logarithm.
        let (tilt, mut product, mut logs) = (effect.exp(), 1.0, 0.0);
        for row in &self.rows {
            if row.trials == 1.0 && product < LARGEST_PRODUCT {
                product *= 1.0 + row.odds * tilt;
            } else {
                let earlier = std::mem::replace(&mut product, 1.0);
                logs += row.trials * (row.odds * tilt).ln_1p();
                logs += if earlier > 1.0 { earlier.ln() } else { 0.0 };
            }
        }
        self.constant + self.successes * effect - logs - product.ln()
    }

    fn add_scores(&self, effects: &Vector<1>, weight: f64, sums: &mut [f64]) -> Scores<1> {
        let (tilt, mut total) = (cut_off(effects[0]).exp(), 0.0);
        for (row, sum) in self.rows.iter().zip(sums) {
            let odds = row.odds * tilt;
            let residual = row.successes - row.trials * odds / (1.0 + odds);
            *sum += weight * residual;
            total += residual;
        }
        Scores { effects: Vector::from([total]), log_noise: 0.0 }
    }

    fn weights(&self, effects: &Vector<1>) -> Weights<1> {
        let tilt = cut_off(effects[0]).exp();
        let variance = |row: &Row| row.trials * row.odds * tilt / (1.0 + row.odds * tilt).powi(2);
        Weights::Diagonal(
            self.rows.iter().map(|row| (variance(row), Vector::from([1.0]))).collect(),
        )
    }
}
