//! Baskets: each line lists the variables that are +1.

use std::collections::HashMap;

use super::coding::{Coder, Value};
use super::delimited::Delimited;
use super::limits::Limits;
use super::lines::Lines;
use super::naming::Naming;
use super::pack::Planes;
use super::rows::RowSource;
use super::{ReadOptions, Table};
use crate::backend::bits::BitMatrix;
use crate::error::{Result, require};
use crate::wording::{counted, quoted};

pub(super) fn read(lines: Lines, head: &str, options: &ReadOptions) -> Result<Table> {
    let recodes = [&options.one, &options.zero, &options.missing].iter().any(|l| !l.is_empty());
    require!(
        !recodes
            && options.threshold.is_none()
            && !options.transpose
            && options.header != Some(true),
        "baskets take none of --threshold, --one, --zero, --missing, --transpose and --header"
    );
    let mut naming = Naming::new(options)?;
    let mut limits = Limits::new(options);
    let given = naming.given().map(<[String]>::to_vec);
    // Each item's words of bits, up to the last basket that has it.
    let mut items: HashMap<String, Vec<u32>> =
        given.iter().flatten().map(|name| (name.clone(), Vec::new())).collect();
    let mut source = Delimited::new(lines, find_separator(head));
    let (mut rows, mut last_line) = (0, 0);
    while let Some(basket) = source.next_row()? {
        for item in basket.fields.iter().filter(|item| !item.is_empty()) {
            let known = given.is_none() || items.contains_key(item);
            require!(known, "line {}: {} is not in --names", basket.number, quoted(item));
            let words = items.entry(item.into()).or_default();
            words.resize(rows / 32 + 1, 0);
            words[rows / 32] |= 1 << (rows % 32);
        }
        (rows, last_line) = (rows + 1, basket.number);
        limits.check_table(rows, items.len(), 2)?;
    }
    require!(rows > 0, "there are no baskets");

    let names = given.unwrap_or_else(|| {
        let mut names: Vec<_> = items.keys().cloned().collect();
        names.sort_by_cached_key(|name| (name.parse::<u64>().ok(), name.clone()));
        names
    });
    let kept: Vec<_> = names.iter().filter(|name| naming.admit(name, None)).collect();
    let mut ones = BitMatrix::zeros(rows, kept.len());
    for (column, name) in kept.into_iter().enumerate() {
        ones.words_mut(column)[..items[name].len()].copy_from_slice(&items[name]);
    }
    let mut notes = vec!["baskets: an item is 1 where it is listed".to_owned()];
    if last_line > rows {
        let blank = counted(last_line - rows, "blank line");
        notes.push(format!("{blank} skipped; an empty basket is written \"\""));
    }
    let mut coder = Coder::new(options)?;
    coder.code(&Value::Number(1.0));
    Table::new(Planes { ones, missing: None }, &coder, naming, notes)
}

/// The commonest of the tab, semicolon and comma, or a space if there is none.
fn find_separator(head: &str) -> u8 {
    let count = |separator: &u8| head.matches(char::from(*separator)).count();
    b",;\t".iter().copied().filter(|s| count(s) > 0).max_by_key(count).unwrap_or(b' ')
}
