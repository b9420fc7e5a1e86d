//! Counts, names and lists, as messages give them.

/// Names shown in a list, and characters shown of a name or value.
const SHOWN_NAMES: usize = 5;
const SHOWN_CHARACTERS: usize = 40;

/// A count with its noun, as in `1 edge` and `2 edges`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A file's text, cut short and escaped so that it cannot drive a terminal.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

pub fn list(names: &[impl AsRef<str>]) -> String {
    abridge(names.iter().map(|name| quoted(name.as_ref())))
}

pub fn abridge(items: impl ExactSizeIterator<Item = String>) -> String {
    let hidden = items.len().saturating_sub(SHOWN_NAMES);
    let shown = items.take(SHOWN_NAMES).collect::<Vec<_>>().join(", ");
    if hidden == 0 { shown } else { format!("{shown} and {hidden} more") }
}
