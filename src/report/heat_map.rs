//! The matrix of couplings, in colour.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::picture::{LEGEND, SIDE, sign};
use super::text::{LABEL, count, number, pixel, shortened};
use crate::ising::Model;

/// Cells along a side, and names.
const MOST_CELLS: usize = 200;
const MOST_NAMES: usize = 40;
/// Shades of each colour.
const SHADES: i32 = 10;
/// This share of the cells is lighter than the darkest shade, so that a few cannot wash out the
/// rest.
const UNSATURATED: f64 = 0.98;
/// In pixels.
const LETTER_WIDTH: f64 = 6.0;

/// `model` has edges.
pub fn figure(model: &Model) -> Markup {
    let block = model.variables().div_ceil(MOST_CELLS);
    let cells = strongest_in_blocks(model, block);
    let mut sizes: Vec<f64> = cells.values().map(|coupling| coupling.abs()).collect();
    sizes.sort_by(f64::total_cmp);
    let darkest = sizes[(UNSATURATED * sizes.len() as f64) as usize];
    let mut outlines = BTreeMap::<i32, String>::new();
    for ((i, j), coupling) in cells {
        let shade = (f64::from(SHADES) * coupling.abs() / darkest).ceil().clamp(1.0, SHADES.into());
        let squares = format!("M{i} {j}h1v1h-1zM{j} {i}h1v1h-1z");
        *outlines.entry(shade.copysign(coupling) as i32).or_default() += &squares;
    }

    let named = (0..model.variables()).step_by(model.variables().div_ceil(MOST_NAMES));
    let labels: Vec<_> = named.map(|k| (k, shortened(&model.names()[k], LABEL))).collect();
    let longest = labels.iter().map(|(_, label)| label.chars().count()).fold(0, usize::max);
    let margin = 8.0 + LETTER_WIDTH * longest as f64;
    let side = SIDE - margin - 1.0;
    let cell = side / model.variables().div_ceil(block) as f64;
    html! {
        figure {
            svg viewBox={"0 0 " (SIDE) " " (SIDE + LEGEND)} role="img" aria-label="The matrix of couplings" {
                g transform={"translate(" (margin) " " (margin) ")"} {
                    g transform={"scale(" (cell) ")"} {
                        @for (&shade, outline) in &outlines { (shaded(shade, outline)) }
                    }
                    rect.grid width=(side) height=(side) {}
                    @for (variable, label) in &labels {
                        @let place = pixel(cell * (*variable as f64 + 0.5) / block as f64 + 4.0);
                        text x="-4" y=(place) text-anchor="end" { (label) }
                        text x="4" y=(place) transform="rotate(-90)" { (label) }
                    }
                }
                (legend(darkest))
            }
            figcaption {
                "Couplings J, with the variables in the data's order. White is no edge."
                @if block > 1 {
                    " Each cell shows the strongest coupling between two runs of " (count(block)) " variables."
                }
            }
        }
    }
}

fn strongest_in_blocks(model: &Model, block: usize) -> BTreeMap<(usize, usize), f64> {
    let mut cells = BTreeMap::new();
    for edge in model.edges() {
        let cell: &mut f64 = cells.entry((edge.i / block, edge.j / block)).or_default();
        if edge.coupling.abs() > cell.abs() {
            *cell = edge.coupling;
        }
    }
    cells
}

/// `shade` runs from `-SHADES` to `SHADES`.
fn shaded(shade: i32, outline: &str) -> Markup {
    let opacity = f64::from(shade.abs()) / f64::from(SHADES);
    html! { path class={"cells " (sign(shade.into()))} opacity=(opacity) d=(outline) {} }
}

fn legend(darkest: f64) -> Markup {
    const SWATCH: i32 = 12;
    let reach = SWATCH * (SHADES + 1);
    html! {
        g transform={"translate(" (SIDE / 2.0) " " (SIDE + 12.0) ")"} {
            @for shade in -SHADES..=SHADES {
                (shaded(shade, &format!("M{} 0h{SWATCH}v{SWATCH}h-{SWATCH}z", SWATCH * shade - SWATCH / 2)))
            }
            text x=(-reach) y="10" text-anchor="end" { (number(-darkest)) " or less" }
            text x=(reach) y="10" { (number(darkest)) " or more" }
        }
    }
}
