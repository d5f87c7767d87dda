//! The entries in one cell of a table, or on one line of a feed.

use policy::{Entry, Subject, parse_address};
use smallvec::SmallVec;
use std::net::IpAddr;

/// Without what spreadsheets and copying put around a value.
pub(super) fn bare(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || "\"'=‘’“”\u{200b}\u{200e}\u{200f}\u{feff}".contains(c))
}

pub(super) fn entry(cell: &str) -> Option<Entry> {
    let cell = bare(cell);
    // Most cells of a wide table hold words.
    if !cell.contains(['.', ':']) {
        return None;
    }
    let respaced = || cell.split_once('/').and_then(|(a, b)| format!("{}/{}", a.trim(), b.trim()).parse().ok());
    cell.parse()
        .ok()
        .or_else(respaced)
        .or_else(|| parse_address(cell).map(|one| Entry::Subject(Subject::Network(one.into()))))
}

/// The address, if the entry is just one.
pub(super) fn lone_address(entry: &Entry) -> Option<IpAddr> {
    entry.addresses().filter(|(first, last)| first == last).map(|(first, _)| first)
}

/// What stands before a comment on the same line, and whether there is one.
pub(super) fn before_comment(cell: &str) -> (&str, bool) {
    let end = [cell.find(['#', ';']), cell.find(" //")].into_iter().flatten().min();
    (&cell[..end.unwrap_or(cell.len())], end.is_some())
}

/// The entries with which a text starts. Feeds follow them with scores, dates and remarks.
pub(super) fn leading_entries(text: &str) -> SmallVec<[Entry; 2]> {
    let words = text.split(|c: char| c.is_whitespace() || c == ',').filter(|word| !word.is_empty());
    let words = words.filter(|word| !matches!(*word, "-" | "–" | "—" | "to"));
    entry(text).map_or_else(|| words.map_while(entry).collect(), |whole| [whole].into_iter().collect())
}

/// Whether a cell that is no entry was meant as one.
pub(super) fn resembles_an_address(cell: &str) -> bool {
    let is_dotted = cell.starts_with(|c: char| c.is_ascii_digit()) && cell.matches('.').count() >= 3;
    (is_dotted && cell.chars().all(|c| c.is_ascii_digit() || "./*-–x ".contains(c)))
        || (cell.contains("::") && cell.chars().all(|c| c.is_ascii_hexdigit() || ":/-".contains(c)))
}

/// Completes a sentence that starts with the text.
pub(super) fn fault(text: &str) -> String {
    let of_range = text.parse::<Entry>().err().filter(|reason| reason.starts_with("a range"));
    of_range.map_or("is not an address, network or range".into(), |reason| format!("is refused: {reason}"))
}
