//! What the fit came to, in plain words.

use maud::{Markup, html};

use super::agreement::percent_within;
use super::text::{FULL, count, number, shortened};
use crate::ising::{Checks, Fit, Method, Mixing};
use crate::optim::Status;

pub fn section(fit: &Fit, checks: Option<&Checks>) -> Markup {
    let is_unmixed = checks.is_some_and(|checks| checks.mixing == Mixing::Unmixed);
    let is_bad = is_unmixed || (!fit.converged() && fit.status != Status::Unknown);
    let is_certified = fit.certificate.is_some() && fit.settings.method == Method::Likelihood;
    html! {
        div.verdict.bad[is_bad].good[!is_bad && fit.converged() && is_certified] {
            p { (outcome(fit)) }
            @if is_unmixed {
                p { b { "The chains drawn for this page did not mix," } " so its comparisons with the data may be wrong." }
            } @else if let Some(checks) = checks {
                p { (agreement(fit, checks)) }
            }
        }
        dl { @for (term, value) in facts(fit) { div { dt { (term) } dd { (value) } } } }
    }
}

fn outcome(fit: &Fit) -> Markup {
    html! {
        @match (fit.advice(), fit.certificate) {
            _ if fit.status == Status::Unknown => {
                b { "This model has no record of a fit," } " so nothing is known of how close it is to an optimum."
            }
            (Some(advice), _) => {
                b { "The fit did not converge," } " so its edges and couplings should not be relied on. Why: " (advice) "."
            }
            (None, None) => { b { "The file says that the fit converged," } " but holds no certificate to show it." }
            (None, Some(_)) if fit.settings.method == Method::Pseudolikelihood => {
                b { "The pseudolikelihood fit converged." }
                " It only approximates the likelihood, so the model's means and correlations may be far from the data's."
            }
            (None, Some(certificate)) if certificate.samples == 0 => {
                b { "The fit converged." } " The model is small enough to sum over every state, so there is no sampling error."
            }
            (None, Some(certificate)) => {
                b { "The fit converged." }
                " On fresh samples, with 99% confidence, no mean or correlation is further from the optimum than "
                (number(certificate.upper_bound)) " of its penalty or its standard error in the data, whichever is larger."
            }
        }
    }
}

fn agreement(fit: &Fit, checks: &Checks) -> String {
    let kinds = [
        ("means", &checks.means),
        ("pair correlations", &checks.pairs),
        ("triplets", &checks.triplets),
    ];
    let shares: Vec<_> = (kinds.iter().filter(|(_, comparisons)| !comparisons.is_empty()))
        .map(|(kind, comparisons)| format!("{}% of {kind}", percent_within(comparisons)))
        .collect();
    let shrinkage = if fit.settings.refit {
        " Pairs too weak to earn an edge are not fitted."
    } else if fit.settings.lambda > 0.0 {
        " The penalty shrinks couplings on purpose, which leaves correlations weaker than the data's."
    } else {
        ""
    };
    format!(
        "Within sampling error, the model reproduces {}. The true model would reach about 95%.{shrinkage}",
        shares.join(", ")
    )
}

fn facts(fit: &Fit) -> Vec<(&'static str, String)> {
    let (model, settings) = (&fit.model, &fit.settings);
    let positive = model.edges().iter().filter(|edge| edge.coupling > 0.0).count();
    let mut facts = vec![
        ("Variables", count(model.variables())),
        ("Edges", count(model.edges().len())),
        ("Positive", count(positive)),
        ("Negative", count(model.edges().len() - positive)),
    ];
    let standardised = if settings.standardize { ", standardised" } else { "" };
    let recorded = [
        ("Rows fitted", (fit.rows > 0).then(|| count(fit.rows))),
        ("+1 stands for", model.plus_one().map(|value| shortened(value, FULL))),
        ("Lambda", (settings.lambda > 0.0).then(|| number(settings.lambda) + standardised)),
        ("Couplings", settings.refit.then(|| "pruned and refitted".into())),
        ("Ridge", (settings.ridge > 0.0).then(|| number(settings.ridge))),
    ];
    facts.extend(recorded.into_iter().filter_map(|(term, value)| Some((term, value?))));
    facts
}
