//! The account of what was read.

use std::fmt::{self, Display};

use crate::ising::Data;
use crate::wording::{abridge, counted, list, quoted};

/// The size and coding of a table, then a line for each thing that its owner should know.
///
/// ```text
/// 3570 rows, 57 variables, coded 1/2 (2 is +1)
///   1 id column set aside: column 1
///   4746 missing cells (2.3%), 54 rows wholly missing
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableSummary {
    lines: Vec<String>,
}

impl TableSummary {
    pub(super) fn new(data: &Data, low: &str, high: &str, notes: Vec<String>) -> Self {
        let (rows, variables) =
            (counted(data.rows(), "row"), counted(data.variables(), "variable"));
        let coding = if low.contains(' ') || high.contains(' ') {
            format!("+1 is {high}; -1 is {low}")
        } else {
            format!("coded {low}/{high} ({high} is +1)")
        };
        let mut lines = vec![format!("{rows}, {variables}, {coding}")];
        lines.extend(notes);
        lines.extend(missing_cells(data));

        let name = |variable: usize| &data.names()[variable];
        let constant = data.constant_variables();
        if !constant.is_empty() {
            let names: Vec<_> = constant.iter().map(|&variable| name(variable)).collect();
            lines.push(format!("{}: {}", counted(names.len(), "constant column"), list(&names)));
        }
        let duplicates = data.duplicate_variables();
        if !duplicates.is_empty() {
            let pairs = duplicates
                .iter()
                .map(|&(first, copy)| format!("{} = {}", quoted(name(copy)), quoted(name(first))));
            lines.push(format!("{}: {}", counted(pairs.len(), "duplicate column"), abridge(pairs)));
        }
        Self { lines }
    }
}

impl Display for TableSummary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.lines.join("\n  "))
    }
}

fn missing_cells(data: &Data) -> Option<String> {
    let cells = Some(data.missing_cells()).filter(|&cells| cells > 0)?;
    let percent = 100.0 * cells as f64 / (data.rows() as f64 * data.variables() as f64);
    let share = if percent < 0.1 { "under 0.1".into() } else { format!("{percent:.1}") };
    let rows = match data.unobserved_rows() {
        0 => String::new(),
        rows => format!(", {} wholly missing", counted(rows, "row")),
    };
    Some(format!("{} ({share}%){rows}", counted(cells, "missing cell")))
}
