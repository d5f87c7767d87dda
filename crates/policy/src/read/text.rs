//! Text to values, within limits, and pointers back to lines and columns.

use super::{MAX_BYTES, Problem, pointer_to};
use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use serde_saphyr::{Location, Options, Spanned};
use std::{
    collections::{HashMap, HashSet},
    fmt,
};

const MAX_DEPTH: usize = 16;
/// Counted after aliases are expanded.
const MAX_NODES: usize = 300_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Yaml,
}

fn yaml_options() -> Options {
    serde_saphyr::options! {
        // `mode: off` and `007` are text.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_total_scalar_bytes: 2 * MAX_BYTES,
            // A thousand rules may share one anchor; the node budget is what stops a bomb.
            enforce_alias_anchor_ratio: false,
        },
    }
}

/// Parses a document, without judging its content.
pub fn parse(text: &str, syntax: Syntax) -> Result<Value, Problem> {
    if text.len() > MAX_BYTES {
        return Err(Problem::new("", format!("the document must be at most {} MiB", MAX_BYTES >> 20)));
    }
    let document = match syntax {
        Syntax::Json => serde_json::from_str(text)
            .and_then(|NoRepeats| serde_json::from_str(text))
            .map_err(|error| syntax_error(&error, Some((error.line() as u64, error.column() as u64)))),
        Syntax::Yaml => serde_saphyr::from_str_with_options(text, yaml_options()).map_err(|error| yaml_error(&error)),
    };
    match document? {
        // An empty file is more often a failed download than a wish to lift every limit.
        Value::Null => Err(Problem::new("", "the document is empty; write {} if you mean an empty one")),
        document if syntax == Syntax::Yaml => refuse_other_bases(text, document),
        document => Ok(document),
    }
}

/// YAML reads a key such as `0x4AAA` as a number, and its spelling is lost. The parser cannot be told
/// not to, so the text is read again without the prefixes: what is then no number was one of those.
fn refuse_other_bases(text: &str, document: Value) -> Result<Value, Problem> {
    fn find(first: &Value, second: &Value) -> Option<String> {
        let within = |step: &str, own, other| Some(pointer_to("", step) + &find(own, other)?);
        match (first, second) {
            (Value::Number(_), Value::String(_)) => Some(String::new()),
            (Value::Array(own), Value::Array(other)) => {
                own.iter().zip(other).enumerate().find_map(|(nth, (own, other))| within(&nth.to_string(), own, other))
            }
            (Value::Object(own), Value::Object(other)) => {
                own.iter().zip(other.values()).find_map(|((name, own), other)| within(name, own, other))
            }
            _ => None,
        }
    }
    let prefixes = ["0x", "0X", "0o", "0O", "0b", "0B"];
    let masked = prefixes.iter().fold(text.to_owned(), |text, prefix| text.replace(prefix, &prefix.replace('0', "Z")));
    let second = (masked != text).then(|| serde_saphyr::from_str_with_options(&masked, yaml_options()).ok()).flatten();
    let Some(pointer) = second.and_then(|second| find(&document, &second)) else { return Ok(document) };
    let problem = Problem::new(pointer, "put this in quotes, or it would be read as a number in another base");
    Err(locate(text, vec![problem]).remove(0))
}

fn yaml_error(error: &serde_saphyr::Error) -> Problem {
    let place = error.location().map(|location| (location.line(), location.column()));
    let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    // The parser reports each of its many limits in one of these ways.
    if message.contains("too large or too complex") || message.contains("limit exceeded") {
        let limits = format!("at most {MAX_DEPTH} levels deep and {MAX_NODES} values, with its aliases expanded");
        return syntax_error(
            &format_args!("the document is too large or too deeply nested: it may be {limits}"),
            place,
        );
    }
    syntax_error(&message, place)
}

fn syntax_error(message: &dyn fmt::Display, place: Option<(u64, u64)>) -> Problem {
    let message = message.to_string();
    let detail = message.rsplit_once(" at line ").map_or(message.as_str(), |(detail, _)| detail);
    Problem { line: place.map(|place| place.0), column: place.map(|place| place.1), ..Problem::new("", detail) }
}

/// Gives each problem that has none the line and column of its field, or of the nearest one around a
/// missing field, and sorts them as they stand in the text.
pub fn locate(text: &str, mut problems: Vec<Problem>) -> Vec<Problem> {
    if problems.is_empty() {
        return problems;
    }
    let Ok(root) = serde_saphyr::from_str_with_options::<Spanned<Outline>>(text, yaml_options()) else {
        return problems;
    };
    for problem in problems.iter_mut().filter(|problem| problem.line.is_none()) {
        let (mut place, mut outline) = (&root.referenced, &root.value);
        for step in problem.pointer.split('/').skip(1) {
            let Some(child) = outline.0.get(&step.replace("~1", "/").replace("~0", "~")) else { break };
            (place, outline) = (&child.0, &child.1);
        }
        (problem.line, problem.column) = (Some(place.line()), Some(place.column()));
    }
    problems.sort_by_key(|problem| (problem.line, problem.column));
    problems
}

/// A document without its values: where each field or item stands.
#[derive(Default)]
struct Outline(HashMap<String, (Location, Outline)>);

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! pass_over {
    ($($visit:ident($($scalar:ty)?)),+) => {$(
        fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        }
    )+};
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    pass_over!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.0.insert(self.0.len().to_string(), (item.referenced, item.value));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some((name, outline)) = fields.next_entry::<Spanned<String>, Self>()? {
            self.0.insert(name.value, (name.referenced, outline));
        }
        Ok(self)
    }
}

/// JSON in which no object has a name twice. A `Value` would silently keep the last.
struct NoRepeats;

impl<'de> Deserialize<'de> for NoRepeats {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for NoRepeats {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    pass_over!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self) = items.next_element()? {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self, A::Error> {
        let mut names = HashSet::<String>::new();
        while let Some(name) = fields.next_key()? {
            if let Some(name) = names.replace(name) {
                return Err(de::Error::custom(format_args!("`{}` is given twice", name.escape_debug())));
            }
            fields.next_value::<Self>()?;
        }
        Ok(self)
    }
}
