//! Matches a table to a model: its columns to the variables, and its coding to that of the fit.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Data, Model};
use crate::error::{Result, require};
use crate::wording::{counted, list, quoted};

/// The values that are +1 in every table that has them, unless options say otherwise.
const AFFIRMATIVES: [&str; 4] = ["1", "true", "yes", "y"];

impl Model {
    /// `data` with the model's variables, in the model's order. Whatever takes a model and data
    /// calls this.
    ///
    /// Columns are found by name, and any others are left out with a logged warning. If either side
    /// has only the default names `x0`, `x1` and so on, they are taken in order. It is an error if
    /// a variable has no column, or if [`Data::plus_one`] is not what [`Self::plus_one`] records.
    ///
    /// ```
    /// use spinfit::ising::{Data, Model};
    ///
    /// let model = Model::new(vec![0.0; 2], [(0, 1, 0.3)])?.with_names(vec!["a".into(), "b".into()])?;
    /// let data = Data::from_fn(1, 2, |_, k| k == 0)?.with_names(vec!["b".into(), "a".into()])?;
    /// assert_eq!(model.align(&data)?.get(0, 1), Some(true));
    /// # Ok::<(), spinfit::Error>(())
    /// ```
    pub fn align<'a>(&self, data: &'a Data) -> Result<Cow<'a, Data>> {
        if let Some(fitted) = self.plus_one() {
            require!(
                meanings(data.plus_one()).is_subset(&meanings(fitted)),
                "+1 is {} in the data, and was {} in the fit; read the data with the fit's --one, \
                 --zero or --threshold, or pass --recoded if the two mean the same",
                quoted(data.plus_one()),
                quoted(fitted)
            );
        }
        if !self.is_plainly_coded() && (0..data.variables()).all(|k| data.ones().count_ones(k) == 0)
        {
            log::warn!(
                "no cell is +1 in the coding of the fit; pass --recoded if the table has another"
            );
        }
        if self.names() == data.names() {
            return Ok(Cow::Borrowed(data));
        }
        let columns = find_columns(self.names(), data.names())?;
        data.select_variables(&columns)?.with_names(self.names().to_vec()).map(Cow::Owned)
    }

    /// Whether +1 was 1, true or yes in the fit, as far as is known.
    fn is_plainly_coded(&self) -> bool {
        self.plus_one().is_none_or(|fitted| meanings(fitted).is_subset(&meanings("1")))
    }
}

fn meanings(plus_one: &str) -> BTreeSet<&str> {
    let values = plus_one.split(", ").filter(|value| !value.is_empty());
    values.map(|value| if AFFIRMATIVES.contains(&value) { "1" } else { value }).collect()
}

fn are_defaults(names: &[String]) -> bool {
    names.iter().enumerate().all(|(index, name)| *name == format!("x{index}"))
}

/// For each of `wanted`, its place in `present`.
fn find_columns(wanted: &[String], present: &[String]) -> Result<Vec<usize>> {
    let places: HashMap<&String, usize> = present.iter().zip(0..).collect();
    let absent: Vec<_> = wanted.iter().filter(|name| !places.contains_key(name)).collect();
    let unnamed = [wanted, present].map(are_defaults);
    if unnamed == [true; 2] || (unnamed.contains(&true) && !absent.is_empty()) {
        require!(
            wanted.len() == present.len(),
            "the model has {} and the data has {}, without names to match them by; leave columns \
             out with --drop, or name them with --names",
            counted(wanted.len(), "variable"),
            present.len()
        );
        return Ok((0..wanted.len()).collect());
    }

    let known: HashSet<&String> = wanted.iter().collect();
    require!(
        known.len() == wanted.len() && places.len() == present.len(),
        "two variables have the same name, so the data's columns must be the model's, in order"
    );
    let extra: Vec<_> = present.iter().filter(|name| !known.contains(name)).collect();
    let unknown = format!("the model has no variable for {}", list(&extra));
    require!(
        absent.is_empty(),
        "the data has no column for {}{}; rename or add columns, or pass --names",
        list(&absent),
        if extra.is_empty() { String::new() } else { format!(", and {unknown}") }
    );
    if !extra.is_empty() {
        log::warn!("{} left out: {unknown}", counted(extra.len(), "column"));
    }
    Ok(wanted.iter().map(|name| places[name]).collect())
}
