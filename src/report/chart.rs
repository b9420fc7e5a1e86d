//! Small SVG charts with two axes.

use maud::{Markup, html};

use super::text::{pixel, to_digits};

const WIDTH: f64 = 280.0;
const HEIGHT: f64 = 250.0;
/// The ends of the two axes, in pixels.
const ACROSS: [f64; 2] = [56.0, WIDTH - 12.0];
const UP: [f64; 2] = [HEIGHT - 36.0, 8.0];
const TICKS: f64 = 5.0;
/// Enough to tell close ticks apart, and too few to show rounding.
const TICK_DIGITS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    Linear,
    /// Linear, with whole numbers as ticks.
    Count,
    Log,
}

pub struct Axis {
    label: String,
    scale: Scale,
    /// The ends, as logarithms on a log scale.
    low: f64,
    high: f64,
}

impl Axis {
    /// An axis that holds those of `values` that its scale can show.
    pub fn new(label: &str, scale: Scale, values: impl IntoIterator<Item = f64>) -> Self {
        let places = values.into_iter().map(|value| scale.place(value));
        let ends = places.filter(|place| place.abs() < 1e100).map(|place| (place, place));
        let (low, high) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        let margin = if high > low { 0.04 * (high - low) } else { 0.5 };
        Self { label: label.into(), scale, low: low - margin, high: high + margin }
    }

    /// A value off the axis is drawn at its end.
    fn pixel(&self, value: f64, [first, last]: [f64; 2]) -> f64 {
        let share = (self.scale.place(value) - self.low) / (self.high - self.low);
        pixel(first + (last - first) * if share > 0.0 { share.min(1.0) } else { 0.0 })
    }

    fn ticks(&self) -> Vec<f64> {
        if self.scale != Scale::Log {
            return round_numbers(self.low, self.high, self.scale == Scale::Count);
        }
        let is_inside = |tick: &f64| (self.low..=self.high).contains(&tick.log10());
        match self.high - self.low {
            ..0.8 => round_numbers(10_f64.powf(self.low), 10_f64.powf(self.high), false),
            ..2.0 => (self.low.floor() as i32..=self.high as i32)
                .flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10_f64.powi(power)))
                .filter(is_inside)
                .collect(),
            _ => round_numbers(self.low, self.high, true).iter().map(|p| 10_f64.powf(*p)).collect(),
        }
    }
}

impl Scale {
    fn place(self, value: f64) -> f64 {
        if self == Self::Log { value.log10() } else { value }
    }
}

/// A few multiples of 1, 2 or 5 times a power of ten.
fn round_numbers(low: f64, high: f64, are_whole: bool) -> Vec<f64> {
    let least = ((high - low) / TICKS).max(f64::from(are_whole));
    let power = 10_f64.powf(least.log10().floor());
    let digit = [1.0, 2.0, 5.0].into_iter().find(|digit| digit * power >= least).unwrap_or(10.0);
    let (step, first) = (digit * power, (low / (digit * power)).ceil());
    (0..=TICKS as u32).map(|k| (first + f64::from(k)) * step).filter(|&tick| tick <= high).collect()
}

pub struct Chart {
    pub x: Axis,
    pub y: Axis,
}

impl Chart {
    /// The axes, with `marks` on them.
    pub fn figure(&self, title: &str, marks: Markup, caption: &str) -> Markup {
        let ([left, right], [bottom, top]) = (ACROSS, UP);
        html! {
            figure {
                h3 { (title) }
                svg viewBox={"0 0 " (WIDTH) " " (HEIGHT)} role="img" aria-label=(title) {
                    @for tick in self.x.ticks() {
                        @let x = self.x.pixel(tick, ACROSS);
                        line.grid x1=(x) x2=(x) y1=(bottom) y2=(top) {}
                        text x=(x) y=(bottom + 14.0) text-anchor="middle" { (to_digits(tick, TICK_DIGITS)) }
                    }
                    @for tick in self.y.ticks() {
                        @let y = self.y.pixel(tick, UP);
                        line.grid x1=(left) x2=(right) y1=(y) y2=(y) {}
                        text x=(left - 4.0) y=(y + 4.0) text-anchor="end" { (to_digits(tick, TICK_DIGITS)) }
                    }
                    rect.grid x=(left) y=(top) width=(right - left) height=(bottom - top) {}
                    text x=(left.midpoint(right)) y=(HEIGHT - 6.0) text-anchor="middle" { (self.x.label) }
                    text transform={"translate(11 " (top.midpoint(bottom)) ") rotate(-90)"} text-anchor="middle" {
                        (self.y.label)
                    }
                    (marks)
                }
                figcaption { (caption) }
            }
        }
    }

    pub fn line(&self, points: impl Iterator<Item = [f64; 2]>) -> Markup {
        html! { polyline.line points=(self.pixels(points)) {} }
    }

    /// A dashed line across the chart.
    pub fn level(&self, y: f64) -> Markup {
        let ends = [f64::NEG_INFINITY, f64::INFINITY].map(|x| [x, y]);
        html! { polyline.guide points=(self.pixels(ends.into_iter())) {} }
    }

    /// Each slice is an `x`, and the lowest and highest `y` there.
    pub fn band(&self, slices: &[[f64; 3]]) -> Markup {
        let below = slices.iter().map(|&[x, low, _]| [x, low]);
        let above = slices.iter().rev().map(|&[x, _, high]| [x, high]);
        html! { polygon.band points=(self.pixels(below.chain(above))) {} }
    }

    pub fn dot(&self, [x, y]: [f64; 2], radius: f64, is_marked: bool, tip: &str) -> Markup {
        html! {
            circle.dot.marked[is_marked] cx=(self.x.pixel(x, ACROSS)) cy=(self.y.pixel(y, UP)) r=(radius) {
                title { (tip) }
            }
        }
    }

    fn pixels(&self, points: impl Iterator<Item = [f64; 2]>) -> String {
        points
            .map(|[x, y]| format!("{},{} ", self.x.pixel(x, ACROSS), self.y.pixel(y, UP)))
            .collect()
    }
}
