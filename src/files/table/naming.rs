//! Which variables are kept, and what they are called.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use super::lines::{self, Lines};
use super::{ReadOptions, in_file, unreadable};
use crate::error::{Error, Result, require};
use crate::wording::{counted, list, quoted};

/// Applies `--names` and `--drop` to variables as they are met.
pub(super) struct Naming {
    given: Option<Vec<String>>,
    to_drop: HashSet<String>,
    /// The entries of `to_drop` that have matched.
    matched: HashSet<String>,
    kept: Vec<String>,
    dropped: Vec<String>,
    /// Variables met so far, kept or not.
    count: usize,
}

impl Naming {
    pub fn new(options: &ReadOptions) -> Result<Self> {
        let read = |path: &Path| read_names(path).map_err(|error| in_file(error, path));
        Ok(Self {
            given: options.names.as_deref().map(read).transpose()?,
            to_drop: options.drop.iter().map(|name| name.trim().to_owned()).collect(),
            matched: HashSet::new(),
            kept: Vec::new(),
            dropped: Vec::new(),
            count: 0,
        })
    }

    pub fn given(&self) -> Option<&[String]> {
        self.given.as_deref()
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn kept(&self) -> &[String] {
        &self.kept
    }

    /// Whether `--drop` has this name, or this number if one is passed.
    pub fn drops(&mut self, name: &str, number: Option<usize>) -> bool {
        if self.to_drop.is_empty() {
            return false;
        }
        let keys = [Some(name.to_owned()), number.map(|number| number.to_string())];
        let hits: Vec<_> =
            keys.into_iter().flatten().filter(|k| self.to_drop.contains(k)).collect();
        let dropped = !hits.is_empty();
        if dropped {
            self.dropped.push(name.into());
        }
        self.matched.extend(hits);
        dropped
    }

    /// Meets the next variable, whose name in the file may be empty, and says whether to keep it.
    pub fn admit(&mut self, name: &str, number: Option<usize>) -> bool {
        let name = match self.given.as_ref().and_then(|names| names.get(self.count)) {
            Some(given) => given.clone(),
            None if name.is_empty() => format!("x{}", self.count),
            None => name.into(),
        };
        self.count += 1;
        let keep = !self.drops(&name, number);
        if keep {
            self.kept.push(name);
        }
        keep
    }

    /// Meets every variable of an array, and gives each that is kept its column in the data.
    /// `names` has one for each, or none.
    pub fn admit_all(&mut self, variables: usize, names: &[String]) -> Result<Vec<Option<usize>>> {
        require!(
            names.is_empty() || names.len() == variables,
            "{} names were given for {variables} variables",
            names.len()
        );
        let name = |index: usize| names.get(index).map_or("", String::as_str);
        let columns = (0..variables)
            .map(|index| self.admit(name(index), Some(index + 1)).then(|| self.kept.len() - 1))
            .collect();
        self.check()?;
        Ok(columns)
    }

    /// How a message points to a position in an array, whose variable has `column` in the data.
    pub fn place(&self, position: [usize; 2], column: Option<usize>) -> String {
        let [down, across] = position.map(|index| index as u128 + 1);
        let place = format!("row {down}, column {across} (counting from 1)");
        column.map_or(place.clone(), |column| format!("{place}, of {}", quoted(&self.kept[column])))
    }

    /// Refuses options that do not fit the variables, once all have been met.
    pub fn check(&self) -> Result<()> {
        if let Some(unknown) = self.to_drop.difference(&self.matched).min() {
            let (unknown, names) = (quoted(unknown), list(&self.kept));
            return Err(Error::Input(format!("--drop {unknown} matches none of {names}")));
        }
        let given = self.given.as_ref().map_or(self.count, Vec::len);
        require!(given == self.count, "--names has {given} names for {} variables", self.count);
        require!(!self.kept.is_empty(), "the table has no variables");
        let mut seen = HashSet::new();
        if let Some(name) = self.kept.iter().find(|name| !seen.insert(name.as_str())) {
            return Err(Error::Input(format!(
                "two variables are named {}; rename one, --drop it by number, or pass --names",
                quoted(name)
            )));
        }
        Ok(())
    }

    pub fn finish(self, notes: &mut Vec<String>) -> Result<Vec<String>> {
        self.check()?;
        if !self.dropped.is_empty() {
            let count = counted(self.dropped.len(), "column");
            notes.push(format!("{count} dropped: {}", list(&self.dropped)));
        }
        Ok(self.kept)
    }
}

fn read_names(path: &Path) -> Result<Vec<String>> {
    let mut lines = Lines::new(lines::decode(Box::new(File::open(path).map_err(unreadable)?)));
    let mut names = Vec::new();
    while lines.advance()? {
        names.push(String::from_utf8_lossy(lines.current()).trim().to_owned());
    }
    Ok(names)
}
