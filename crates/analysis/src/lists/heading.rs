//! What a table's heading says its columns hold.
//!
//! A title counts only if all its words fit. `Session length` is no prefix length, and `Last login IP`
//! ends no range: either guess would block a whole network.

use super::cell;
use csv::StringRecord;

/// These tell no column of addresses from another.
const PLAIN_WORDS: &str = "v addr adresse adres dirección range block network net subnet of de";
const MEANINGS: [(Column, &str); 3] = [
    (Column::Start, "start starting first from begin beginning min low lower von anfang début desde inicio van"),
    (Column::End, "end ending last to stop max high upper bis ende fin hasta tot"),
    (Column::PrefixLength, "prefix prefixlen len length bits mask netmask cidr"),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Column {
    Untitled,
    Address,
    Start,
    End,
    PrefixLength,
    Other,
}

/// Its titles are read once, so that a long one does not slow every row.
#[derive(Default)]
pub(super) struct Heading {
    pub row: StringRecord,
    pub columns: Vec<Column>,
}

impl Heading {
    pub fn new(row: &StringRecord) -> Self {
        Self { row: row.clone(), columns: row.iter().map(cell::bare).map(meaning).collect() }
    }

    pub fn column(&self, index: usize) -> Column {
        self.columns.get(index).copied().unwrap_or(Column::Untitled)
    }
}

/// In any case, and with `ip` attached as in `endIP`.
fn meaning(title: &str) -> Column {
    if title.is_empty() {
        return Column::Untitled;
    }
    let title = title.to_lowercase();
    let is_among = |words: &str, word: &str| words.split(' ').any(|own| own == word);
    let mut meanings = title
        .split(|c: char| !c.is_alphabetic())
        .map(|word| word.trim_start_matches("ip").trim_end_matches("address").trim_end_matches("ip"))
        .filter(|word| !word.is_empty() && !is_among(PLAIN_WORDS, word))
        .map(|word| MEANINGS.iter().find(|(_, words)| is_among(words, word)).map_or(Column::Other, |found| found.0));
    let first = meanings.next().unwrap_or(Column::Address);
    if meanings.all(|next| next == first) { first } else { Column::Other }
}
