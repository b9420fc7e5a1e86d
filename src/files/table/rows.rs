//! From rows of text fields, in a file or a sheet, to a table.

use csv::StringRecord;

use super::coding::{Cell, Coder, LOW, Value};
use super::layout::{Layout, Role, Run};
use super::limits::Limits;
use super::naming::Naming;
use super::pack::{Packer, Record};
use super::{ReadOptions, Table};
use crate::error::{Error, Result, require};
use crate::wording::{abridge, counted, quoted};

/// The layout is judged on this many rows, or on as few as the least if they are very long.
const SAMPLE_ROWS: usize = 200;
const LEAST_SAMPLE_ROWS: usize = 8;
const SAMPLE_FIELDS: usize = 500_000;

/// Trimmed fields, and their row's number in the file.
pub(super) struct Row {
    pub number: usize,
    pub fields: StringRecord,
}

impl Row {
    pub fn field(&self, index: usize) -> &str {
        self.fields.get(index).unwrap_or("")
    }

    /// The number of fields up to the last that is not empty.
    pub fn extent(&self) -> usize {
        self.fields.len() - self.fields.iter().rev().take_while(|field| field.is_empty()).count()
    }

    pub fn pad(&mut self, width: usize) {
        (self.fields.len()..width).for_each(|_| self.fields.push_field(""));
    }
}

/// A row of data, coded.
pub(super) struct Coded {
    pub number: usize,
    /// The row's ids.
    pub label: String,
    pub cells: Vec<Cell>,
}

impl Coded {
    pub fn extend_label(label: &mut String, id: &str) {
        if !label.is_empty() && !id.is_empty() {
            label.push(' ');
        }
        label.push_str(id);
    }
}

pub(super) trait RowSource {
    /// What messages call a row.
    const UNIT: &'static str;
    /// Whether a short row just ends in empty cells.
    const OMITS_EMPTY_CELLS: bool;

    fn next_row(&mut self) -> Result<Option<Row>>;

    /// Codes the next row by a shortcut, or returns `false` and leaves it to [`Self::next_row`].
    fn next_plain(&mut self, _: &[Run], _: &mut Coder, _: &mut Coded) -> Result<bool> {
        Ok(false)
    }
}

pub(super) fn read<S: RowSource>(
    source: &mut S,
    options: &ReadOptions,
    mut notes: Vec<String>,
) -> Result<Table> {
    let (sample, empty_rows) = take_sample(source)?;
    if !options.transpose {
        let widest = sample.iter().map(Row::extent).max().unwrap_or(0);
        Limits::new(options).check_table(0, widest, 1)?;
    }
    let coder = Coder::new(options)?;
    let layout = Layout::find(&sample, options.header, &coder);
    let (above, body) = sample.split_at(layout.title_rows + usize::from(layout.has_header));
    require!(!body.is_empty(), "the table has names but no rows of data");
    let first_number = sample[layout.title_rows].number;
    if layout.title_rows > 0 {
        let rows = counted(layout.title_rows, S::UNIT);
        notes.push(format!("{rows} of title skipped, from {}", quoted(first_text(&above[0]))));
    }
    if !layout.has_header {
        notes.push(format!("no header: {} {first_number} is data", S::UNIT));
    }

    let mut reader = Reader::new(layout, coder, options, S::UNIT, first_number)?;
    reader.empty_rows = empty_rows.iter().filter(|&&number| number > first_number).count();
    body.iter().try_for_each(|row| reader.take_row(row))?;
    drop(sample);
    let runs = reader.layout.runs();
    // A row that is to be dropped must not reach the coder.
    let shortcut = !options.transpose || options.drop.is_empty();
    loop {
        if shortcut && source.next_plain(&runs, &mut reader.coder, &mut reader.coded)? {
            reader.admit_label()?;
            reader.packer.push(&reader.coded.cells)?;
        } else if let Some(mut row) = source.next_row()? {
            if S::OMITS_EMPTY_CELLS {
                row.pad(reader.layout.roles.len());
            }
            reader.take_row(&row)?;
        } else {
            return reader.finish(notes);
        }
    }
}

fn first_text(row: &Row) -> &str {
    row.fields.iter().find(|field| !field.is_empty()).unwrap_or("")
}

/// The first rows that are not empty, and the numbers of the empty ones among them.
fn take_sample<S: RowSource>(source: &mut S) -> Result<(Vec<Row>, Vec<usize>)> {
    let (mut sample, mut empty_rows, mut fields) = (Vec::new(), Vec::new(), 0);
    while sample.len() < LEAST_SAMPLE_ROWS || sample.len() < SAMPLE_ROWS && fields < SAMPLE_FIELDS {
        let Some(row) = source.next_row()? else { break };
        if row.extent() == 0 {
            empty_rows.push(row.number);
        } else {
            fields += row.fields.len();
            sample.push(row);
        }
    }
    require!(!sample.is_empty(), "the table is empty");
    if S::OMITS_EMPTY_CELLS {
        let width = sample.iter().map(Row::extent).max().unwrap_or(0);
        sample.iter_mut().for_each(|row| row.pad(width));
    }
    Ok((sample, empty_rows))
}

struct Reader {
    layout: Layout,
    coder: Coder,
    naming: Naming,
    packer: Packer,
    coded: Coded,
    transpose: bool,
    unit: &'static str,
    /// The number of the header, or of the first row if there is none.
    first_number: usize,
    empty_rows: usize,
}

impl Reader {
    fn new(
        mut layout: Layout,
        coder: Coder,
        options: &ReadOptions,
        unit: &'static str,
        first_number: usize,
    ) -> Result<Self> {
        let mut naming = Naming::new(options)?;
        // Where names are numbers, `--drop 2` means the name.
        let numeric_names = layout.names.iter().any(|name| {
            name.parse::<usize>().is_ok() && options.drop.iter().any(|entry| entry.trim() == name)
        });
        for (index, (role, name)) in layout.roles.iter_mut().zip(&layout.names).enumerate() {
            let number = (!numeric_names && !options.transpose).then_some(index + 1);
            let dropped = match *role {
                Role::Variable if !options.transpose => !naming.admit(name, number),
                _ => naming.drops(name, number),
            };
            if dropped {
                *role = Role::Dropped;
            }
        }
        let length = layout.roles.iter().filter(|&&role| role == Role::Variable).count();
        require!(
            length > 0 || !options.drop.is_empty(),
            "every column holds text; say which values are meant with --one and --zero, \
             or pass --baskets if each {unit} is a list of items"
        );
        if !options.transpose {
            naming.check()?;
        }
        let transpose = options.transpose;
        let record = if transpose { Record::Variable } else { Record::Observation };
        let packer = Packer::new(record, length, options)?;
        let coded = Coded { number: 0, label: String::new(), cells: vec![LOW; length] };
        Ok(Self {
            layout,
            coder,
            naming,
            packer,
            coded,
            transpose,
            unit,
            first_number,
            empty_rows: 0,
        })
    }

    fn take_row(&mut self, row: &Row) -> Result<()> {
        if row.extent() == 0 {
            self.empty_rows += 1;
            return Ok(());
        }
        self.check_shape(row)?;
        self.coded.number = row.number;
        self.coded.label.clear();
        for (field, _) in row.fields.iter().zip(&self.layout.roles).filter(|(_, r)| **r == Role::Id)
        {
            Coded::extend_label(&mut self.coded.label, field);
        }
        if !self.admit_label()? {
            return Ok(());
        }
        let fields = row.fields.iter().zip(&self.layout.roles).enumerate();
        let variables = fields.filter(|(_, (_, role))| **role == Role::Variable);
        for (slot, (index, (field, _))) in variables.enumerate() {
            match self.coder.code(&Value::parse(field)) {
                Some(cell) => self.coded.cells[slot] = cell,
                None => return Err(self.refusal(row, index)),
            }
        }
        self.packer.push(&self.coded.cells)
    }

    fn check_shape(&self, row: &Row) -> Result<()> {
        let (unit, number, width) = (self.unit, row.number, self.layout.least_width());
        require!(
            row.fields.len() >= width && row.extent() <= width,
            "{unit} {number} has {} where the table has {width}, starting {}; \
             mend it, or pass --baskets if each {unit} is a list of items",
            counted(row.fields.len(), "field"),
            quoted(first_text(row))
        );
        let mut fields = row.fields.iter().zip(&self.layout.roles);
        match fields.position(|(field, role)| !role.allows(field, &self.coder)) {
            Some(index) => Err(Error::Input(format!(
                "{unit} {number}, {}: {} is in a column that began without any value; \
                 leave it out with --drop, or name it and code it with --one and --zero",
                self.column(index),
                quoted(row.field(index))
            ))),
            None => Ok(()),
        }
    }

    /// Whether to keep the row, given its ids.
    fn admit_label(&mut self) -> Result<bool> {
        let Coded { number, label, .. } = &self.coded;
        let position = label.is_empty().then(|| self.naming.count() + 1);
        let keep = !self.transpose || self.naming.admit(label, position);
        require!(
            !keep || !["total", "totals"].iter().any(|word| label.eq_ignore_ascii_case(word)),
            "{} {number} is labelled {}, so it seems to be a sum and not data; remove it",
            self.unit,
            quoted(label)
        );
        Ok(keep)
    }

    fn column(&self, index: usize) -> String {
        match self.layout.names[index].as_str() {
            "" => format!("column {}", index + 1),
            name => format!("column {} ({})", index + 1, quoted(name)),
        }
    }

    fn refusal(&self, row: &Row, index: usize) -> Error {
        let place = format!("{} {}, {}", self.unit, row.number, self.column(index));
        let refusal = self.coder.refusal(place, row.field(index));
        if !self.layout.has_header {
            return Error::Input(format!(
                "{refusal}; if {} {} holds names, pass --header",
                self.unit, self.first_number
            ));
        }
        refusal
    }

    fn finish(self, mut notes: Vec<String>) -> Result<Table> {
        for (role, noun) in
            [(Role::Id, "id column"), (Role::Text, "text column"), (Role::Empty, "empty column")]
        {
            let roles = &self.layout.roles;
            let indices: Vec<_> = (0..roles.len()).filter(|&index| roles[index] == role).collect();
            if !indices.is_empty() {
                let verb =
                    if self.transpose && role == Role::Id { "read as names" } else { "set aside" };
                let columns = abridge(indices.iter().map(|&index| self.column(index)));
                notes.push(format!("{} {verb}: {columns}", counted(indices.len(), noun)));
            }
        }
        if self.empty_rows > 0 {
            notes.push(format!("{} skipped", counted(self.empty_rows, "empty row")));
        }
        Table::new(self.packer.finish()?, &self.coder, self.naming, notes)
    }
}
