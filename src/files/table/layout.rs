//! Finds the title, the header and the id columns in the first rows of a table.

use std::collections::HashSet;

use super::coding::{Coder, Kind, Value};
use super::rows::Row;
use super::write::unguard;

/// So many cells that count up by one are names, even if they could be data.
const SURELY_NUMBERED: usize = 8;

/// What a column of the file is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Variable,
    Id,
    /// A remark or a label that is the same in every row examined.
    Text,
    Dropped,
    /// No name and no cells, as a separator at the end of each line leaves.
    Empty,
}

impl Role {
    /// Whether a cell bears out the reason for setting its column aside.
    pub fn allows(self, cell: &str, coder: &Coder) -> bool {
        match self {
            Self::Empty => cell.is_empty(),
            Self::Text => coder.kind(cell) != Kind::Spin,
            Self::Variable | Self::Id | Self::Dropped => true,
        }
    }
}

/// Neighbouring columns with one role.
pub(super) struct Run {
    pub role: Role,
    pub length: usize,
}

pub(super) struct Layout {
    /// The number of rows above the table.
    pub title_rows: usize,
    pub has_header: bool,
    /// Each column's name, which may be empty.
    pub names: Vec<String>,
    pub roles: Vec<Role>,
}

impl Layout {
    /// `rows` holds at least one row, and none that is empty.
    pub fn find(rows: &[Row], header: Option<bool>, coder: &Coder) -> Self {
        let judge = Judge { coder, width: usual_width(rows) };

        let mut title_rows =
            (0..rows.len() - 1).take_while(|&k| judge.is_title(&rows[k..])).count();
        // Right above the data, what looked like a title may be a faulty header or row.
        if title_rows > 0 && !judge.is_header(&rows[title_rows..]) {
            title_rows -= usize::from(judge.is_doubtful_title(&rows[title_rows - 1..]));
        }
        let rows = &rows[title_rows..];
        let has_header = header.unwrap_or_else(|| judge.is_header(rows));
        let (names, body) = if has_header {
            (judge.names(rows), &rows[1..])
        } else {
            (vec![String::new(); judge.width], rows)
        };
        Self { title_rows, has_header, roles: judge.roles(&names, has_header, body), names }
    }

    pub fn runs(&self) -> Vec<Run> {
        let runs = self.roles[..self.least_width()].chunk_by(|left, right| left == right);
        runs.map(|run| Run { role: run[0], length: run.len() }).collect()
    }

    /// The number of fields that each row needs.
    pub fn least_width(&self) -> usize {
        self.roles.iter().rposition(|&role| role != Role::Empty).map_or(0, |last| last + 1)
    }
}

/// The commonest number of fields, and of equally common ones the latest.
fn usual_width(rows: &[Row]) -> usize {
    let widths = || rows.iter().map(|row| row.fields.len());
    widths().max_by_key(|&width| widths().filter(|&other| other == width).count()).unwrap_or(0)
}

fn column(rows: &[Row], index: usize) -> impl Iterator<Item = &str> + Clone {
    rows.iter().map(move |row| row.field(index))
}

/// Whether there are at least three cells, all whole numbers, with each step allowed.
fn counts_up<'a>(cells: impl Iterator<Item = &'a str>, allowed: impl Fn(i64) -> bool) -> bool {
    let numbers: Result<Vec<i64>, _> = cells.map(str::parse).collect();
    numbers.is_ok_and(|numbers| {
        numbers.len() >= 3
            && numbers.windows(2).all(|pair| allowed(pair[1].saturating_sub(pair[0])))
    })
}

/// `id`, `Subject ID`, `user_id` or `patientId`, but not `valid`.
fn is_id_name(name: &str) -> bool {
    let last_word = name.rsplit(|letter: char| !letter.is_alphanumeric()).next().unwrap_or(name);
    let stem = name.strip_suffix("ID").or_else(|| name.strip_suffix("Id"));
    last_word.eq_ignore_ascii_case("id") || stem.is_some_and(|s| s.ends_with(char::is_lowercase))
}

struct Judge<'a> {
    coder: &'a Coder,
    width: usize,
}

impl Judge<'_> {
    /// Whether the first row is text that does not fill the table's width.
    fn is_title(&self, rows: &[Row]) -> bool {
        let filled = || rows[0].fields.iter().filter(|field| !field.is_empty());
        let values = filled().filter(|field| matches!(self.coder.kind(field), Kind::Spin)).count();
        let text = filled().filter(|field| self.coder.kind(field) == Kind::OtherText).count();
        let full = rows.iter().filter(|row| row.fields.len() == self.width);
        let used =
            (0..self.width).filter(|&k| column(rows, k).any(|cell| !cell.is_empty())).count();
        // Of two columns, pandas leaves the first unnamed. A shorter header lacks R's corner, or
        // the separator that ends each row.
        let fits = if rows[0].fields.len() == self.width {
            2 * filled().count() > used || (used == 2 && rows[0].field(0).is_empty())
        } else {
            self.lacks_corner(rows) && !self.is_header(&rows[1..])
                || Some(rows[0].extent()) == full.map(Row::extent).max()
        };
        text > 0 && text >= values && !fits
    }

    /// Whether a title with no header below it might be a faulty header, or a row of missing cells.
    fn is_doubtful_title(&self, rows: &[Row]) -> bool {
        let title = &rows[0];
        if title.field(0).starts_with('#') {
            false
        } else if title.fields.len() == self.width {
            !self.is_header(rows)
        } else {
            title.extent() > 1
        }
    }

    /// Whether the first row is a header as R's `write.table` has it, with no name for the ids.
    fn lacks_corner(&self, rows: &[Row]) -> bool {
        rows[0].fields.len() + 1 == self.width
            && column(&rows[1..], self.width - 1).any(|cell| !cell.is_empty())
            && self.is_row_name(&rows[1..], 0)
    }

    /// Whether most of the first row is unlike the rows below it.
    fn is_header(&self, rows: &[Row]) -> bool {
        let (first, body) = (&rows[0], &rows[1..]);
        let voters = || {
            let filled = first.fields.iter().enumerate().filter(|(_, cell)| !cell.is_empty());
            filled.filter(|&(index, _)| !self.identifies(body, index))
        };
        let strangers = voters().filter(|&(index, cell)| !self.belongs(cell, body, index)).count();
        // pandas numbers unnamed columns, and people number their questions.
        let numbered = counts_up(voters().map(|(_, cell)| cell), |step| step == 1)
            && (voters().count() >= SURELY_NUMBERED
                || voters().last().is_some_and(|(_, last)| {
                    !voters().any(|(index, _)| column(body, index).any(|cell| cell == last))
                }));
        2 * strangers > voters().count() || numbered || self.heads_ids(first.field(0), body)
    }

    /// Whether the top left cell is above a column of ids, and is not one of them.
    fn heads_ids(&self, corner: &str, body: &[Row]) -> bool {
        let text_above_numbers =
            self.coder.kind(corner) == Kind::OtherText && !self.is_text(body, 0);
        self.identifies(body, 0) && (corner.is_empty() || is_id_name(corner) || text_above_numbers)
    }

    fn belongs(&self, cell: &str, body: &[Row], index: usize) -> bool {
        let is_number = |cell| matches!(Value::parse(cell), Value::Number(_));
        let mut below = column(body, index);
        match self.coder.kind(cell) {
            Kind::Missing => true,
            // `y` or `n` above numbers is a name.
            Kind::Spin => is_number(cell) || body.is_empty() || !below.all(is_number),
            Kind::OtherNumber | Kind::OtherText => below.any(|other| other == cell),
        }
    }

    fn is_text(&self, body: &[Row], index: usize) -> bool {
        let kinds = column(body, index).map(|cell| self.coder.kind(cell));
        let mut kinds = kinds.filter(|&kind| kind != Kind::Missing).peekable();
        kinds.peek().is_some() && kinds.all(|kind| kind == Kind::OtherText)
    }

    fn is_constant_text(&self, body: &[Row], index: usize) -> bool {
        let filled = column(body, index).filter(|cell| !cell.is_empty());
        !self.coder.has_open_side()
            && self.is_text(body, index)
            && filled.collect::<HashSet<_>>().len() == 1
    }

    /// Whether a column has more than two values, and few repeats.
    fn is_varied(&self, body: &[Row], index: usize) -> bool {
        let filled = column(body, index).filter(|cell| self.coder.kind(cell) != Kind::Missing);
        let distinct = filled.clone().collect::<HashSet<_>>().len();
        distinct >= body.len().min(3) && 2 * distinct > filled.count()
    }

    /// Whether a column's cells alone show it to be an id.
    fn identifies(&self, body: &[Row], index: usize) -> bool {
        self.is_text(body, index) && self.is_varied(body, index)
            || index == 0 && counts_up(column(body, 0), |step| step > 0)
    }

    /// Whether a column that has no name holds the rows' names.
    fn is_row_name(&self, body: &[Row], index: usize) -> bool {
        self.is_text(body, index) || self.is_varied(body, index)
    }

    fn names(&self, rows: &[Row]) -> Vec<String> {
        let corner = self.lacks_corner(rows).then_some("");
        let names = corner.into_iter().chain(&rows[0].fields);
        let mut names: Vec<String> = names.map(|name| unguard(name).into()).collect();
        // Rows may end in a separator that the header lacks.
        let spare = |index| column(&rows[1..], index).all(str::is_empty);
        while names.len() < self.width && spare(names.len()) {
            names.push(String::new());
        }
        names
    }

    fn roles(&self, names: &[String], has_header: bool, body: &[Row]) -> Vec<Role> {
        let is_empty = |k: usize| names[k].is_empty() && column(body, k).all(str::is_empty);
        let first = (0..names.len()).position(|k| !is_empty(k)).unwrap_or(0);
        let last = (0..names.len()).rposition(|k| !is_empty(k)).unwrap_or(0);
        let is_id = |k: usize| {
            // pandas gives this name to a blank one that it has read.
            let unnamed = k == first && names[k].is_empty() || names[k].starts_with("Unnamed: 0");
            let binary = || {
                let kinds = column(body, k).map(|cell| self.coder.kind(cell));
                kinds.clone().all(|kind| matches!(kind, Kind::Spin | Kind::Missing))
                    && !(body.len() > 2 && self.is_varied(body, k))
            };
            self.identifies(body, k)
                || has_header && unnamed && self.is_row_name(body, k)
                || is_id_name(&names[k]) && !binary()
        };
        let mut roles: Vec<_> = (0..names.len())
            .map(|k| match k {
                k if is_empty(k) && (has_header || k < first || k > last) => Role::Empty,
                k if is_id(k) => Role::Id,
                k if self.is_constant_text(body, k) => Role::Text,
                _ => Role::Variable,
            })
            .collect();
        // Unnamed text ahead of an id, such as a family or a cohort, is part of it.
        if let Some(id) = roles.iter().position(|&role| role == Role::Id)
            && (first..id).all(|k| names[k].is_empty() && self.is_text(body, k))
        {
            roles[first.min(id)..id].fill(Role::Id);
        }
        roles
    }
}
