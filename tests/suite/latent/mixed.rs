//! The ready models, against marginal likelihoods that are worked out here in other ways.

use std::f64::consts::TAU;

use spinfit::latent::{Covariance, Fit, MixedModel, Settings, Statistic};
use spinfit::nalgebra::{DMatrix, DVector, dmatrix};
use spinfit::optim::Status;
use spinfit::optim::proximal::{self, Separable, exact, minimise};
use statrs::distribution::{ContinuousCDF, Normal};
use statrs::function::factorial::ln_binomial;

use super::normals;

const SAMPLED: [Statistic; 2] = [Statistic::Mcem, Statistic::SAEM];
/// The objective is this far above its least when the worst estimate is a tenth of a standard error
/// out.
const LARGEST_GAP: f64 = 0.1 * 0.1 / 2.0;

/// The coefficients, a lower triangular factor of the covariance, and the noise.
type LogLikelihood<'a> = dyn Fn(&[f64], &DMatrix<f64>, f64) -> f64 + 'a;

/// Minimises the true objective from beside the fit, and requires that little is gained.
fn assert_optimal(
    fit: &Fit,
    settings: &Settings,
    covariance: Covariance,
    log_likelihood: &LogLikelihood,
) {
    assert_eq!(fit.status, Status::Converged, "{settings:?}");
    let (beta, effects) = (&fit.estimates.beta, fit.estimates.covariance.nrows());
    let entries = (0..effects).flat_map(|row| (0..=row).map(move |column| (row, column)));
    let entries: Vec<_> =
        entries.filter(|(row, column)| row == column || covariance == Covariance::Full).collect();
    let point_with = |extra_variance: f64| -> Vec<f64> {
        let widened =
            &fit.estimates.covariance + extra_variance * DMatrix::identity(effects, effects);
        let factor = widened.cholesky().unwrap().unpack();
        let rest =
            entries.iter().map(|&entry| factor[entry]).chain(fit.estimates.noise.map(f64::ln));
        beta.iter().copied().chain(rest).collect()
    };
    let loss = |point: &[f64]| {
        let mut factor = DMatrix::zeros(effects, effects);
        entries.iter().zip(&point[beta.len()..]).for_each(|(&entry, &x)| factor[entry] = x);
        -log_likelihood(&point[..beta.len()], &factor, point[point.len() - 1].exp())
    };

    let fitted = point_with(1e-13);
    let reported = fit.log_likelihood;
    assert!(reported.error <= 0.01);
    let error = (reported.value + loss(&fitted)).abs();
    assert!(error <= 5.0 * reported.error + 1e-6, "{reported:?} is out by {error}");

    let penalty = Separable::elastic_net(fitted.len(), settings.lambda, settings.alpha);
    let penalty = penalty.except(0..1).except(beta.len()..fitted.len());
    let penalty = settings.unpenalised.iter().fold(penalty, |rest, &k| rest.except(k..k + 1));
    let mut f = exact(|point, gradient| {
        let here = loss(point);
        for (k, slope) in gradient.iter_mut().enumerate() {
            let mut moved = point.to_vec();
            moved[k] += 1e-7;
            *slope = (loss(&moved) - here) / 1e-7;
        }
    });
    let solver = proximal::Settings { tolerance: Some(0.01), ..Default::default() };
    let best = minimise(&mut f, &penalty, &point_with(1e-3), &solver).unwrap();
    assert_eq!(best.status, Status::Converged);
    let objective = |point: &[f64]| loss(point) + penalty.value(point);
    let gap = objective(&fitted) - objective(&best.point);
    assert!(gap <= LARGEST_GAP, "{settings:?} leaves a gap of {gap}");
    assert!(beta.iter().zip(&best.point).all(|(a, b)| (*a == 0.0) == (*b == 0.0)));
}

/// The trapezium rule's nodes and weights for a standard normal.
fn nodes(spacing: f64) -> impl Iterator<Item = (f64, f64)> + Clone {
    let last = (6.5 / spacing) as i32;
    let weigh = move |u: f64| (u, spacing * (-u * u / 2.0).exp() / TAU.sqrt());
    (-last..=last).map(move |k| weigh(f64::from(k) * spacing))
}

fn predictors(covariates: &DMatrix<f64>, beta: &[f64]) -> DVector<f64> {
    (covariates * DVector::from_column_slice(&beta[1..])).add_scalar(beta[0])
}

fn logistic(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

/// Row `i` is in group `i % groups`, so that no group's rows are together.
pub struct Counts {
    groups: usize,
    successes: Vec<u32>,
    trials: Vec<u32>,
    covariates: DMatrix<f64>,
}

impl Counts {
    pub fn generate(groups: usize, rows: usize, most_trials: u32, spread: f64) -> Self {
        let mut normal = normals(3);
        let covariates = DMatrix::from_fn(rows, 4, |_, _| 1.0 + normal());
        let effects: Vec<_> = (0..groups).map(|_| spread * normal()).collect();
        let logits = predictors(&covariates, &[-0.5, 1.2, 0.0, -0.8, 0.0]);
        let trials: Vec<_> = (0..rows as u32).map(|row| 1 + row / 7 % most_trials).collect();
        let successes = (0..rows).map(|row| {
            let chance = logistic(logits[row] + effects[row % groups]);
            (0..trials[row]).filter(|_| Normal::standard().cdf(normal()) < chance).count() as u32
        });
        Self { groups, successes: successes.collect(), trials, covariates }
    }

    pub fn model(&self) -> MixedModel<'static> {
        let labels: Vec<_> = (0..self.trials.len()).map(|row| row % self.groups).collect();
        MixedModel::binomial(&labels, &self.successes, &self.trials, &self.covariates).unwrap()
    }

    fn log_likelihood(&self, beta: &[f64], spread: f64) -> f64 {
        let logits = predictors(&self.covariates, beta);
        let chance = |row: usize, u: f64| {
            let (y, n, logit) = (self.successes[row], self.trials[row], logits[row] + spread * u);
            logistic(logit).powi(y as i32) * logistic(-logit).powi((n - y) as i32)
        };
        let of_group = |group: usize| {
            let rows = || (group..logits.len()).step_by(self.groups);
            nodes(0.125).map(|(u, w)| w * rows().map(|row| chance(row, u)).product::<f64>()).sum()
        };
        let choices = self.trials.iter().zip(&self.successes);
        (0..self.groups).map(of_group).map(f64::ln).sum::<f64>()
            + choices.map(|(&n, &y)| ln_binomial(n.into(), y.into())).sum::<f64>()
    }

    fn assert_fits(&self, settings: &Settings) -> [Fit; 2] {
        SAMPLED.map(|statistic| {
            let settings = Settings { statistic: Some(statistic), ..settings.clone() };
            let fit = self.model().fit(&settings).unwrap();
            let truth =
                |beta: &[f64], factor: &DMatrix<f64>, _| self.log_likelihood(beta, factor[0]);
            assert_optimal(&fit, &settings, Covariance::Full, &truth);
            fit
        })
    }
}

#[test]
fn a_binomial_elastic_net_matches_quadrature() {
    let settings = Settings { alpha: 0.8, unpenalised: vec![4], ..Settings::lasso(15.0) };
    for fit in Counts::generate(15, 90, 4, 1.0).assert_fits(&settings) {
        let kept: Vec<_> = fit.estimates.beta.iter().map(|&beta| beta != 0.0).collect();
        assert_eq!(kept, [true, true, false, true, true]);
    }
}

/// Posteriors are then far from normal, and the warm start is far from the answer.
#[test]
fn small_binary_groups_match_quadrature() {
    let _ = Counts::generate(50, 150, 1, 2.5).assert_fits(&Settings::lasso(2.0));
}

#[test]
fn groups_that_are_alike_have_no_variance() {
    let alike = Counts::generate(1, 20, 3, 0.0);
    let copies: Vec<_> = (0..100).map(|row| row / 5).collect();
    let counts = Counts {
        groups: 5,
        successes: copies.iter().map(|&row| alike.successes[row]).collect(),
        trials: copies.iter().map(|&row| alike.trials[row]).collect(),
        covariates: alike.covariates.select_rows(&copies),
    };
    for fit in counts.assert_fits(&Settings::lasso(1.0)) {
        assert_eq!(fit.estimates.covariance[0], 0.0);
    }
}

/// A random intercept and slope. Rows are grouped as in [`Counts`].
struct Lines {
    responses: DVector<f64>,
    covariates: DMatrix<f64>,
    loadings: DMatrix<f64>,
}

impl Lines {
    const GROUPS: usize = 14;
    const ROWS: usize = 75;

    fn generate(factor: DMatrix<f64>) -> Self {
        let mut normal = normals(5);
        let covariates = DMatrix::from_fn(Self::ROWS, 3, |_, _| 1.0 + normal());
        let loadings = covariates.columns(0, 1).insert_column(0, 1.0);
        let effects = DMatrix::from_fn(Self::GROUPS, 2, |_, _| normal()) * factor.transpose();
        let responses =
            predictors(&covariates, &[3.0, 2.0, 0.0, -1.0]).map_with_location(|row, _, mean| {
                mean + loadings.row(row).dot(&effects.row(row % Self::GROUPS)) + normal()
            });
        Self { responses, covariates, loadings }
    }

    /// The random effects' share of the responses' covariance.
    fn shared_covariance(&self, effects: &DMatrix<f64>) -> DMatrix<f64> {
        let all = &self.loadings * effects * self.loadings.transpose();
        all.map_with_location(|i, j, x| if i % Self::GROUPS == j % Self::GROUPS { x } else { 0.0 })
    }

    /// The inverse covariance times the residuals, and the log-likelihood.
    fn solve(&self, beta: &[f64], effects: &DMatrix<f64>, noise: f64) -> (DVector<f64>, f64) {
        let own = noise * noise * DMatrix::identity(Self::ROWS, Self::ROWS);
        let root = (self.shared_covariance(effects) + own).cholesky().unwrap();
        let residuals = &self.responses - predictors(&self.covariates, beta);
        let solved = root.solve(&residuals);
        let deviance =
            residuals.dot(&solved) + root.ln_determinant() + Self::ROWS as f64 * TAU.ln();
        (solved, -deviance / 2.0)
    }

    fn assert_fits(&self, covariance: Covariance, settings: &Settings) -> Fit {
        let labels: Vec<_> = (0..Self::ROWS).map(|row| row % Self::GROUPS).collect();
        let loadings: Vec<_> = self.loadings.row_iter().map(|row| [row[0], row[1]]).collect();
        let responses = self.responses.as_slice();
        let model = MixedModel::linear(&labels, responses, &self.covariates, &loadings, covariance);
        let fit = model.unwrap().fit(settings).unwrap();
        assert_optimal(&fit, settings, covariance, &|beta, factor, noise| {
            self.solve(beta, &(factor * factor.transpose()), noise).1
        });
        fit
    }
}

#[test]
fn a_linear_lasso_matches_the_closed_form() {
    let lines = Lines::generate(dmatrix![2.0, 0.0; 0.5, 0.8]);
    for statistic in [None, Some(Statistic::Mcem), Some(Statistic::SAEM)] {
        let tolerance = statistic.and(Some(0.04));
        let settings = Settings { statistic, tolerance, alpha: 0.9, ..Settings::lasso(6.0) };
        let fit = lines.assert_fits(Covariance::Full, &settings);
        assert_eq!(fit.samples == 0, statistic.is_none());

        let estimates = &fit.estimates;
        let (solved, _) =
            lines.solve(&estimates.beta, &estimates.covariance, estimates.noise.unwrap());
        let predicted = lines.shared_covariance(&estimates.covariance) * solved;
        for (row, predicted) in predicted.iter().enumerate() {
            let reported = lines.loadings.row(row).dot(&fit.effects.row(row % Lines::GROUPS));
            assert!((reported - predicted).abs() < 1e-4);
        }
    }
}

#[test]
fn a_linear_model_reaches_a_singular_covariance() {
    let lines = Lines::generate(dmatrix![2.0, 0.0; 0.0, 0.0]);
    let diagonal =
        lines.assert_fits(Covariance::Diagonal, &Settings::default()).estimates.covariance;
    assert!(diagonal[0] > 1.0 && diagonal.as_slice()[1..] == [0.0; 3], "{diagonal}");
    let full = lines.assert_fits(Covariance::Full, &Settings::default()).estimates.covariance;
    assert!(full.determinant().abs() < 1e-12, "{full}");
}

/// Decay curves, whose height depends on a covariate and whose rate does not.
pub struct Curves {
    traits: DMatrix<f64>,
    responses: Vec<f64>,
}

impl Curves {
    const GROUPS: usize = 12;
    const HOURS: [f64; 3] = [0.2, 1.0, 2.5];

    fn means([log_height, log_rate]: [f64; 2]) -> [f64; 3] {
        let rate = log_rate.exp();
        Self::HOURS.map(|hours| (log_height - rate * hours).exp())
    }

    pub fn generate() -> Self {
        let mut normal = normals(1);
        let traits = DMatrix::from_fn(Self::GROUPS, 1, |_, _| normal());
        let responses = traits.iter().flat_map(|x| {
            Self::means([0.3 * x + 0.3 * normal(), -0.5 + 0.5 * normal()])
                .map(|y| y + 0.15 * normal())
        });
        Self { responses: responses.collect(), traits }
    }

    pub fn model(&self) -> MixedModel<'static> {
        let labels: Vec<_> = (0..self.responses.len()).map(|row| row / 3).collect();
        let covariates = self.traits.select_rows(&labels);
        let mean = |parameters, row: usize| Self::means(parameters)[row % 3];
        MixedModel::nonlinear(
            &labels,
            &self.responses,
            &covariates,
            mean,
            [1.0; 2],
            Covariance::Full,
        )
        .unwrap()
    }

    fn log_likelihood(&self, beta: &[f64], factor: &DMatrix<f64>, noise: f64) -> f64 {
        let of_group = |(x, responses): (&f64, &[f64])| {
            let mut sum = 0.0;
            for (u, v) in nodes(0.2).flat_map(|u| nodes(0.3).map(move |v| (u, v))) {
                let means = Self::means([
                    beta[0] + beta[1] * x + factor[(0, 0)] * u.0,
                    beta[2] + beta[3] * x + factor[(1, 0)] * u.0 + factor[(1, 1)] * v.0,
                ]);
                let squares: f64 = means.iter().zip(responses).map(|(m, y)| (y - m).powi(2)).sum();
                sum += u.1 * v.1 * (-squares / (2.0 * noise * noise)).exp();
            }
            sum.ln() - 3.0 * (noise * TAU.sqrt()).ln()
        };
        self.traits.iter().zip(self.responses.chunks(3)).map(of_group).sum()
    }
}

#[test]
fn a_nonlinear_lasso_matches_quadrature() {
    let curves = Curves::generate();
    for statistic in SAMPLED.map(Some) {
        // The second intercept is never penalised, but the oracle must be told.
        let settings = Settings { statistic, ..Settings::lasso(10.0) };
        let fit = curves.model().fit(&settings).unwrap();
        assert!(fit.estimates.beta[1] > 0.0 && fit.estimates.beta[3] == 0.0, "{fit:?}");
        let settings = Settings { unpenalised: vec![2], ..settings };
        assert_optimal(&fit, &settings, Covariance::Full, &|beta, factor, noise| {
            curves.log_likelihood(beta, factor, noise)
        });
    }
}
