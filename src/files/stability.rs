//! A bootstrap's findings as a table.

use std::path::Path;

use super::export::write_sheet;
use super::table::guard;
use super::write_atomically;
use crate::Result;
use crate::ising::{Spread, Stability};

const HEADER: [&str; 8] =
    ["kind", "first", "second", "estimate", "frequency", "mean", "low", "high"];

/// Writes CSV with a row of kind `edge` for each coupling, and then one of kind `strength` for each
/// variable. The file is replaced whole or not at all.
pub fn write_stability(path: impl AsRef<Path>, stability: &Stability) -> Result<()> {
    let name = |variable: usize| stability.names.get(variable).map(|name| guard(name));
    let edges = stability.edges.iter().map(|&(i, j, spread)| ("edge", name(i), name(j), spread));
    let strengths = stability.strengths.iter().enumerate();
    let rows = edges.chain(strengths.map(|(i, &spread)| ("strength", name(i), None, spread)));
    let records =
        rows.map(|(kind, first, second, Spread { estimate, frequency, mean, low, high })| {
            (kind, first, second, estimate, frequency, mean, low, high)
        });
    write_atomically(path.as_ref(), |out| write_sheet(out, &HEADER, records))
}
