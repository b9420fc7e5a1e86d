//! The signed network, or as much of it as can be read.

use maud::{Markup, html};
use nalgebra::Vector2;

use super::layout::arrange;
use super::picture::{LEGEND, SIDE, sign};
use super::subgraph::choose;
use super::text::{FULL, LABEL, count, names, number, pixel, shortened};
use crate::ising::{Edge, Model, strengths};

const MOST_LABELS: usize = 60;
const LISTED_EDGES: usize = 25;
/// In pixels.
const MARGIN: f64 = 16.0;
const LETTER: [f64; 2] = [5.6, 11.0];

/// `model` has edges.
pub fn figure(model: &Model) -> Markup {
    let (variables, edges) = choose(&by_strength(model));
    let largest = edges.iter().map(|edge| edge.coupling.abs()).fold(0.0, f64::max);
    let share = |edge: &Edge| edge.coupling.abs() / largest;
    let springs: Vec<_> = edges.iter().map(|edge| (edge.i, edge.j, share(edge))).collect();
    let places: Vec<_> = (arrange(variables.len(), &springs).iter())
        .map(|place| place.map(|share| pixel(MARGIN + (SIDE - 2.0 * MARGIN) * share)))
        .collect();

    let strengths = strengths(model.variables(), model.edges());
    let linked = strengths.iter().filter(|&&strength| strength > 0.0).count();
    let strongest = strengths.iter().copied().fold(0.0, f64::max);
    // A crowded picture has a finer pen.
    let pen = (40.0 / variables.len() as f64).sqrt().clamp(0.5, 1.2);
    let radius =
        |variable: usize| pixel(pen * (2.5 + 4.5 * (strengths[variable] / strongest).sqrt()));
    let stroke = |from: Vector2<f64>, to: Vector2<f64>, edge: &Edge, tip: String| {
        html! {
            line class={"edge " (sign(edge.coupling))} x1=(from.x) y1=(from.y) x2=(to.x) y2=(to.y)
                stroke-width=(pixel(pen * (0.8 + 3.7 * share(edge)))) opacity=(pixel(0.3 + 0.6 * share(edge).sqrt())) {
                title { (tip) }
            }
        }
    };

    let mut nodes: Vec<_> = variables.iter().copied().zip(places.iter().copied()).collect();
    nodes.sort_by(|a, b| strengths[b.0].total_cmp(&strengths[a.0]));
    let labels = nodes.iter().map(|&(variable, place)| {
        (
            shortened(&model.names()[variable], LABEL),
            place - Vector2::y() * (radius(variable) + 2.0),
        )
    });
    html! {
        figure {
            svg viewBox={"0 0 " (SIDE) " " (SIDE + LEGEND)} role="img" aria-label="The network" {
                @for edge in edges.iter().rev() {
                    @let ends = names(model, &[variables[edge.i], variables[edge.j]]);
                    (stroke(places[edge.i], places[edge.j], edge, format!("{ends}: J = {}", number(edge.coupling))))
                }
                @for &(variable, place) in &nodes {
                    circle.node cx=(place.x) cy=(place.y) r=(radius(variable)) {
                        title { (names(model, &[variable])) ": h = " (number(model.fields()[variable])) }
                    }
                }
                (labels_that_fit(labels))
                @for (coupling, x, meaning) in [(largest, 60.0, "tend to agree"), (-largest, 300.0, "tend to differ")] {
                    @let [from, to] = [x, x + 32.0].map(|x| Vector2::new(x, SIDE + 18.0));
                    (stroke(from, to, &Edge { i: 0, j: 0, coupling }, meaning.into()))
                    text x=(to.x + 8.0) y=(to.y + 4.0) { "J = " (number(coupling)) ": " (meaning) }
                }
            }
            figcaption {
                "Thicker edges are stronger, and larger nodes have more coupling in all. "
                @if variables.len() < linked {
                    "This is a part of " (count(variables.len())) " variables, grown from the strongest edge. "
                }
                @if edges.len() < model.edges().len() {
                    (count(edges.len())) " of " (count(model.edges().len())) " edges are drawn. "
                }
                @if linked < model.variables() {
                    "Variables with no edge are left out: " (count(model.variables() - linked)) "."
                }
            }
        }
    }
}

pub fn strongest_edges(model: &Model) -> Markup {
    html! {
        details {
            summary { "The strongest edges" }
            table {
                tr { th { "Variable" } th { "Variable" } th { "J (coding −1/+1)" } th { "W (coding 0/1)" } }
                @for edge in by_strength(model).iter().take(LISTED_EDGES) {
                    tr {
                        @for end in [edge.i, edge.j] { td { (shortened(&model.names()[end], FULL)) } }
                        @for value in [edge.coupling, edge.weight()] { td class=(sign(value)) { (number(value)) } }
                    }
                }
            }
        }
    }
}

fn by_strength(model: &Model) -> Vec<Edge> {
    let mut edges = model.edges().to_vec();
    edges.sort_by(|a, b| b.coupling.abs().total_cmp(&a.coupling.abs()));
    edges
}

/// Each label in turn, centred above its place, unless it would cover an earlier one.
fn labels_that_fit(labels: impl Iterator<Item = (String, Vector2<f64>)>) -> Markup {
    let mut placed: Vec<(String, Vector2<f64>, f64)> = Vec::new();
    for (label, mut place) in labels {
        let reach = LETTER[0] * label.chars().count() as f64 / 2.0 + 2.0;
        place.x = place.x.clamp(reach, SIDE - reach);
        let is_clear = placed.iter().all(|(_, other, other_reach)| {
            (place.x - other.x).abs() > reach + other_reach || (place.y - other.y).abs() > LETTER[1]
        });
        if is_clear && placed.len() < MOST_LABELS {
            placed.push((label, place, reach));
        }
    }
    html! {
        @for (label, place, _) in placed {
            text.name x=(pixel(place.x)) y=(pixel(place.y)) text-anchor="middle" { (label) }
        }
    }
}
