//! How the fit got there: the choice of lambda, and convergence.

use maud::{Markup, html};

use super::chart::{Axis, Chart, Scale};
use super::text::{count, number};
use crate::ising::{Certificate, Criterion, Fit, LambdaPath, PathPoint, RoundRecord};

/// A longer series is shown by evenly spaced points.
const MOST_POINTS: usize = 500;

pub fn sections(fit: &Fit) -> Markup {
    html! {
        @if let Some(path) = &fit.path { (lambda_path(path)) }
        @if fit.certificate.is_some() || !fit.trace.is_empty() {
            h2 { "Convergence" }
            @if let Some(certificate) = &fit.certificate { p { (residuals(certificate, fit.settings.tolerance)) } }
            @if !fit.trace.is_empty() { div.row.charts { (rounds(&fit.trace)) } }
        }
    }
}

fn lambda_path(path: &LambdaPath) -> Markup {
    let Some(chosen) = path.points.get(path.chosen) else { return html! {} };
    let criterion = match path.criterion {
        Criterion::Ebic => "the extended BIC".into(),
        Criterion::CrossValidation { folds, .. } => format!("cross-validation in {folds} folds"),
    };
    let series = |title, y, value: &dyn Fn(&PathPoint) -> f64| Series {
        title,
        x: "lambda",
        y,
        points: path.points.iter().map(|point| [point.lambda, value(point)]).collect(),
        level: None,
        marked: Some(path.chosen),
    };
    html! {
        h2 { "The choice of lambda" }
        p { "Of " (count(path.points.len())) " values, " (criterion) " chose " (number(chosen.lambda)) ", shown in orange." }
        div.row.charts {
            (series("Criterion", ("excess over the best", Scale::Linear), &|point| point.score - chosen.score)
                .figure("Lower is better."))
            (series("Candidates", ("edges", Scale::Count), &|point| point.candidates as f64)
                .figure("The edges that the penalty let in."))
            (series("Edges", ("edges", Scale::Count), &|point| point.edges as f64)
                .figure("Those left after pruning."))
        }
    }
}

fn residuals(certificate: &Certificate, tolerance: f64) -> Markup {
    html! {
        "A residual is the error in a mean or a covariance that the penalty does not account for, "
        "in units of the penalty or the data's standard error. "
        "All are zero at the optimum. The largest is " (number(certificate.residual))
        @if certificate.samples > 0 {
            " as measured, and from " (number(certificate.lower_bound)) " to " (number(certificate.upper_bound))
            " with 99% confidence. To converge, that range must reach down to " (number(tolerance))
            " and stay under " (number(2.0 * tolerance)) ". Chains forget their starts within "
            (count(certificate.mixing_sweeps as usize)) " sweeps"
        }
        "."
    }
}

fn rounds(trace: &[RoundRecord]) -> Markup {
    let series = |value: fn(&RoundRecord) -> f64| -> Vec<[f64; 2]> {
        let spent = trace.iter().scan(0.0, |spent, round| {
            *spent += round.samples as f64;
            Some(*spent)
        });
        spent.zip(trace).map(|(spent, round)| [spent, value(round)]).collect()
    };
    let drift = Series {
        title: "Drift",
        x: "chain sweeps",
        y: ("change in the round", Scale::Log),
        points: series(|round| round.drift),
        level: Some(1.0),
        marked: None,
    };
    let points = series(|round| round.edges as f64);
    let edges = Series { title: "Edges", y: ("edges", Scale::Count), points, level: None, ..drift };
    html! {
        (drift.figure("How far each round moved the model, in multiples of the error that is tolerated."))
        (edges.figure("After each round."))
    }
}

/// Points joined in order, over a logarithmic axis.
struct Series<'a> {
    title: &'a str,
    x: &'a str,
    y: (&'a str, Scale),
    points: Vec<[f64; 2]>,
    /// A value to rule a line at.
    level: Option<f64>,
    marked: Option<usize>,
}

impl Series<'_> {
    fn figure(&self, caption: &str) -> Markup {
        let values = |side: usize| self.points.iter().map(move |point| point[side]);
        let chart = Chart {
            x: Axis::new(self.x, Scale::Log, values(0)),
            y: Axis::new(self.y.0, self.y.1, values(1).chain(self.level)),
        };
        let stride = self.points.len().div_ceil(MOST_POINTS).max(1);
        let shown = || self.points.iter().copied().enumerate().step_by(stride);
        let marks = html! {
            @if let Some(level) = self.level { (chart.level(level)) }
            (chart.line(shown().map(|(_, point)| point)))
            @for (index, [x, y]) in shown() {
                @let is_marked = self.marked == Some(index);
                @let tip = format!("{} {}, {} {}", self.x, number(x), self.y.0, number(y));
                (chart.dot([x, y], if is_marked { 5.0 } else { 3.0 }, is_marked, &tip))
            }
        };
        chart.figure(self.title, marks, caption)
    }
}
