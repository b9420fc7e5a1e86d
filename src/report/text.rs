//! Numbers and names, as the page shows them.

use crate::ising::Model;

/// A name is cut to this many characters in a picture, and to this many elsewhere.
pub const LABEL: usize = 18;
pub const FULL: usize = 40;

pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

pub fn names(model: &Model, variables: &[usize]) -> String {
    let names = variables.iter().filter_map(|&variable| model.names().get(variable));
    names.map(|name| shortened(name, FULL)).collect::<Vec<_>>().join(", ")
}

/// To three significant digits.
pub fn number(value: f64) -> String {
    to_digits(value, 3)
}

pub fn to_digits(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    let is_ordinary = rounded == 0.0 || (1e-3..1e4).contains(&rounded.abs());
    // Adding zero turns -0 into 0.
    let text = if is_ordinary { format!("{}", rounded + 0.0) } else { format!("{rounded:e}") };
    text.replace('-', "−")
}

/// With commas between thousands.
pub fn count(count: usize) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", self::count(thousands), count % 1000),
    }
}

/// A coordinate, to a tenth of a pixel.
pub fn pixel(place: f64) -> f64 {
    (10.0 * place).round() / 10.0
}
