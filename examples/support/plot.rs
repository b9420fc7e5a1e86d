//! Line plots for the examples: panels side by side in one SVG file, each with its legend below it.
//!
//! ```ignore
//! #[path = "support/plot.rs"]
//! mod plot;
//!
//! let panel = Panel::new("Gap", Axis::linear("iteration"), Axis::log("gap"))
//!     .solid("measured", 0, gaps)
//!     .dashed("bound", 0, bounds);
//! plot::save(&plot::output_path("gap.svg"), &[panel])?;
//! ```

#![allow(dead_code, reason = "each example uses a different part")]

use std::path::{Path, PathBuf};
use std::{env, error::Error, fs, ops::Range};

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::coord::{Shift, types::RangedCoordf64};
use plotters::{element::DashedPathElement, prelude::*};

const PANEL_WIDTH: u32 = 480;
const CHART_HEIGHT: u32 = 380;
const LEGEND_ROW_HEIGHT: u32 = 20;
const FONT: &str = "sans-serif";

/// Okabe and Ito's palette without its yellow: distinct under colour blindness.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

type Outcome = Result<(), Box<dyn Error>>;
type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// The program's first argument, or else the named file under `target/`.
pub fn output_path(file_name: &str) -> PathBuf {
    env::args_os().nth(1).map_or_else(|| Path::new("target").join(file_name), PathBuf::from)
}

/// Writes the panels side by side as an SVG file.
pub fn save(path: &Path, panels: &[Panel]) -> Outcome {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let legend_rows = panels.iter().map(|panel| panel.lines.len()).max().unwrap_or(0) as u32;
    let height = CHART_HEIGHT + (legend_rows + 1) * LEGEND_ROW_HEIGHT;
    let page = SVGBackend::new(path, (PANEL_WIDTH * panels.len() as u32, height));
    let page = page.into_drawing_area();
    page.fill(&WHITE)?;
    for (panel, area) in panels.iter().zip(page.split_evenly((1, panels.len()))) {
        let (chart, legend) = area.split_vertically(CHART_HEIGHT);
        panel.draw_chart(&chart)?;
        panel.draw_legend(&legend)?;
    }
    Ok(page.present()?)
}

/// An axis's label and scale. Its range is taken from the data.
pub struct Axis {
    label: String,
    log: bool,
}

impl Axis {
    pub fn linear(label: &str) -> Self {
        Self { label: label.into(), log: false }
    }

    pub fn log(label: &str) -> Self {
        Self { label: label.into(), log: true }
    }

    fn position(&self, value: f64) -> f64 {
        if self.log { value.log10() } else { value }
    }

    fn spanning(&self, positions: impl Iterator<Item = f64> + Clone) -> Span {
        let low = positions.clone().reduce(f64::min).unwrap_or(0.0);
        let high = positions.reduce(f64::max).unwrap_or(0.0);
        let (low, high) = if self.log { (low.floor(), high.ceil()) } else { (low, high) };
        let range = if low < high { low..high } else { low - 1.0..high + 1.0 };
        Span { positions: range.into(), log: self.log }
    }
}

/// One chart. Points that its axes cannot show, such as zero on a log scale, are left out.
pub struct Panel {
    title: String,
    x: Axis,
    y: Axis,
    lines: Vec<Line>,
}

struct Line {
    label: String,
    style: ShapeStyle,
    dashed: bool,
    positions: Vec<(f64, f64)>,
}

impl Line {
    fn draw<Coordinates: CoordTranslate<From: Clone>>(
        &self,
        area: &DrawingArea<SVGBackend, Coordinates>,
        points: Vec<Coordinates::From>,
    ) -> Outcome {
        if self.dashed {
            area.draw(&DashedPathElement::new(points, 6, 5, self.style))?;
        } else {
            area.draw(&PathElement::new(points, self.style))?;
        }
        Ok(())
    }
}

impl Panel {
    pub fn new(title: &str, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), x, y, lines: Vec::new() }
    }

    /// Adds a solid line. `colour` indexes the palette, so related lines can share one.
    pub fn solid(
        self,
        label: &str,
        colour: usize,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        self.line(label, colour, false, points)
    }

    /// Adds a dashed line.
    pub fn dashed(
        self,
        label: &str,
        colour: usize,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        self.line(label, colour, true, points)
    }

    fn line(
        mut self,
        label: &str,
        colour: usize,
        dashed: bool,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        let positions = points
            .into_iter()
            .map(|(x, y)| (self.x.position(x), self.y.position(y)))
            .filter(|(x, y)| x.is_finite() && y.is_finite())
            .collect();
        let style = COLOURS[colour % COLOURS.len()].stroke_width(2);
        self.lines.push(Line { label: label.into(), style, dashed, positions });
        self
    }

    fn draw_chart(&self, area: &Area) -> Outcome {
        let positions = self.lines.iter().flat_map(|line| &line.positions);
        let x = self.x.spanning(positions.clone().map(|position| position.0));
        let y = self.y.spanning(positions.map(|position| position.1));
        let mut chart = ChartBuilder::on(area)
            .caption(&self.title, (FONT, 20))
            .margin(12)
            .margin_right(24)
            .x_label_area_size(44)
            .y_label_area_size(64)
            .build_cartesian_2d(x, y)?;
        chart
            .configure_mesh()
            .x_desc(&self.x.label)
            .y_desc(&self.y.label)
            .x_labels(8)
            .y_labels(10)
            .label_style((FONT, 15))
            .light_line_style(TRANSPARENT)
            .bold_line_style(BLACK.mix(0.1))
            .draw()?;
        for line in &self.lines {
            line.draw(chart.plotting_area(), line.positions.clone())?;
        }
        Ok(())
    }

    fn draw_legend(&self, area: &Area) -> Outcome {
        for (line, y) in self.lines.iter().zip((8..).step_by(LEGEND_ROW_HEIGHT as usize)) {
            line.draw(area, vec![(76, y), (104, y)])?;
            area.draw(&Text::new(line.label.as_str(), (112, y - 5), (FONT, 15)))?;
        }
        Ok(())
    }
}

/// The extent of an axis. Plotters gives linear and log axes different types; this serves as both.
struct Span {
    positions: RangedCoordf64,
    log: bool,
}

impl Ranged for Span {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, position: &f64, pixels: (i32, i32)) -> i32 {
        self.positions.map(position, pixels)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if !self.log {
            return self.positions.key_points(hint);
        }
        let decades = self.range().start as i32..=self.range().end as i32;
        let stride = decades.clone().count().div_ceil(hint.max_num_points().max(1)) as i32;
        decades.filter(|decade| decade % stride == 0).map(f64::from).collect()
    }

    fn range(&self) -> Range<f64> {
        self.positions.range()
    }
}

impl ValueFormatter<f64> for Span {
    fn format_ext(&self, &position: &f64) -> String {
        let Range { start, end } = self.range();
        match (self.log, position as i32) {
            // Rounding leaves the tick at zero a little off it, or at -0.
            (false, _) if position.abs() < 1e-9 * (end - start) => "0".into(),
            (false, _) => (position as f32).to_string(),
            (true, decade @ -2..=3) => 10f32.powi(decade).to_string(),
            (true, decade) => format!("1e{decade}"),
        }
    }
}
