//! `key=value` pairs that are parted by spaces, as Heroku's router writes them.

use super::escapes::{closing_quote, unescaped};
use crate::logs::{
    entry::Entry,
    fields::{Keys, Names, Prefix},
    unread::Unread,
};

/// Fewer could not make a request.
const LEAST_PAIRS: usize = 2;

pub fn read<'a>(line: &'a str, names: &'a Names, keys: &mut Keys, entry: &mut Entry<'a>) -> Result<(), Unread> {
    let (mut rest, mut known) = (line, 0);
    keys.begin_line();
    while !rest.is_empty() {
        let (key, value, after) = pair(rest).ok_or(Unread::Misfit)?;
        if let Some(meaning) = keys.follow(names, Prefix::default(), key).and_then(|name| names.meaning(name)) {
            entry.set(meaning, unescaped(value, b'\\'));
            known += 1;
        }
        rest = after.trim_ascii_start();
    }
    if known < LEAST_PAIRS { Err(Unread::Misfit) } else { Ok(()) }
}

/// The first key, its value, and the rest.
fn pair(text: &str) -> Option<(&str, &str, &str)> {
    let (key, rest) = text.split_once('=').filter(|(key, _)| !key.contains([' ', '"']))?;
    let (value, rest) = match rest.strip_prefix('"') {
        Some(quoted) => closing_quote(quoted).map(|end| (&quoted[..end], &quoted[end + 1..]))?,
        None => rest.split_once([' ', '\t']).unwrap_or((rest, "")),
    };
    Some((key, value, rest))
}
