//! The data against the model.

use maud::{Markup, html};

use super::chart::{Axis, Chart, Scale};
use super::text::{count, names, number};
use crate::ising::{ActiveCount, Checks, Comparison, Model};

/// Standard errors on each side of a band, and those beyond which a point is marked.
const BAND: f64 = 2.0;
const OUTLYING: f64 = 3.0;
/// A band's width follows the points in this many stretches of the axis.
const STRETCHES: f64 = 12.0;

pub fn section(model: &Model, checks: &Checks) -> Markup {
    html! {
        h2 { "Data against model" }
        p {
            (count(checks.data_rows)) " rows of data against " (count(checks.model_rows))
            " drawn from the model. Bands show typical sampling error (95%, for independent rows), "
            "and orange points are over three of their own standard errors away. "
            "Where there are too many pairs or triplets to show, up to half of those chosen are joined by edges."
        }
        div.row.charts {
            (scatter("Means", "share of +1", model, &checks.means))
            (scatter("Pair correlations", "correlation", model, &checks.pairs))
            (scatter("Triplets", "co-skewness", model, &checks.triplets))
            (active_counts(&checks.active_counts))
        }
    }
}

/// The percentage of comparisons that sampling error explains, which is about 95 for the true
/// model.
pub fn percent_within(comparisons: &[Comparison]) -> usize {
    let within = comparisons.iter().filter(|each| each.errors_apart() <= BAND).count();
    100 * within / comparisons.len().max(1)
}

fn scatter(title: &str, unit: &str, model: &Model, comparisons: &[Comparison]) -> Markup {
    if comparisons.is_empty() {
        return html! {};
    }
    let values = || comparisons.iter().flat_map(|each| [each.data, each.model]);
    let axis = |side: &str| Axis::new(&format!("{unit}, {side}"), Scale::Linear, values());
    let chart = Chart { x: axis("model"), y: axis("data") };
    let ends = [f64::min, f64::max].map(|end| values().reduce(end).unwrap_or_default());
    let radius = if comparisons.len() > 300 { 1.5 } else { 2.5 };
    let marks = html! {
        (chart.band(&error_band(comparisons, ends)))
        (chart.line(ends.into_iter().map(|end| [end, end])))
        @for each in comparisons {
            @let [data, fitted] = [each.data, each.model].map(number);
            @let tip = format!("{}: data {data}, model {fitted}", names(model, &each.variables));
            (chart.dot([each.model, each.data], radius, each.errors_apart() > OUTLYING, &tip))
        }
    };
    let (percent, total) = (percent_within(comparisons), count(comparisons.len()));
    chart.figure(title, marks, &format!("{percent}% of {total} are within two standard errors."))
}

/// Around the diagonal, as wide as the median error of the points nearby.
fn error_band(comparisons: &[Comparison], [low, high]: [f64; 2]) -> Vec<[f64; 3]> {
    let stretch = |each: &Comparison| (STRETCHES * (each.model - low) / (high - low)) as usize;
    let mut sorted: Vec<_> = comparisons.iter().collect();
    sorted.sort_by(|a, b| stretch(a).cmp(&stretch(b)).then(a.error.total_cmp(&b.error)));
    let stretches = sorted.chunk_by(|a, b| stretch(a) == stretch(b));
    let medians: Vec<_> = stretches.map(|points| points[points.len() / 2]).collect();
    let inner = medians.iter().map(|median| (median.model, median.error));
    let (first, last) = ((low, medians[0].error), (high, medians[medians.len() - 1].error));
    let slices = [first].into_iter().chain(inner).chain([last]);
    slices.map(|(x, error)| [x, x - BAND * error, x + BAND * error]).collect()
}

fn active_counts(bins: &[ActiveCount]) -> Markup {
    if bins.is_empty() {
        return html! { p { "No row is complete, so active variables cannot be counted." } };
    }
    let middle = |bin: &ActiveCount| (bin.active.start() + bin.active.end()) as f64 / 2.0;
    let shares = bins.iter().flat_map(|bin| [bin.data, bin.model, *bin.band.end()]);
    let chart = Chart {
        x: Axis::new("variables at +1", Scale::Count, bins.iter().map(middle)),
        y: Axis::new("share of rows", Scale::Log, shares),
    };
    let band: Vec<_> =
        bins.iter().map(|bin| [middle(bin), *bin.band.start(), *bin.band.end()]).collect();
    let marks = html! {
        (chart.band(&band))
        (chart.line(bins.iter().map(|bin| [middle(bin), bin.model])))
        @for bin in bins.iter().filter(|bin| bin.data > 0.0) {
            @let [data, model] = [bin.data, bin.model].map(number);
            @let tip = format!("{} to {}: data {data}, model {model}", bin.active.start(), bin.active.end());
            (chart.dot([middle(bin), bin.data], 2.5, !bin.band.contains(&bin.data), &tip))
        }
    };
    let caption =
        "The line is the model. Points are complete rows of data, orange outside the band.";
    chart.figure("Active count", marks, caption)
}
