//! Text to values, within limits, and pointers back to lines and columns.

use super::{MAX_BYTES, Problem, json, yaml::Tree};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Yaml,
}

/// Parses a document, without judging its content. Every scalar of YAML is text, as it was written.
pub fn parse(text: &str, syntax: Syntax) -> Result<Value, Problem> {
    if text.len() > MAX_BYTES {
        return Err(Problem::new("", format!("the document must be at most {} MiB", MAX_BYTES >> 20)));
    }
    let document = match syntax {
        Syntax::Json => json::parse(text)?,
        Syntax::Yaml => Tree::parse(text)?.into_value(),
    };
    // An empty file is more often a failed download than a wish to lift every limit.
    if document.is_null() {
        return Err(Problem::new("", "the document is empty; write {} if you mean an empty one"));
    }
    Ok(document)
}

/// Gives each problem that has none the line and column of its field, or of the nearest one around a
/// missing field, and sorts them as they stand in the text.
pub fn locate(text: &str, mut problems: Vec<Problem>) -> Vec<Problem> {
    if problems.is_empty() {
        return problems;
    }
    let Ok(tree) = Tree::parse(text) else { return problems };
    for problem in problems.iter_mut().filter(|problem| problem.line.is_none()) {
        (problem.line, problem.column) = Some(tree.place_of(&problem.pointer)).unzip();
    }
    problems.sort_by_key(|problem| (problem.line, problem.column));
    problems
}

pub(super) fn syntax_error(message: &str, place: Option<(u64, u64)>) -> Problem {
    let detail = message.rsplit_once(" at line ").map_or(message, |(detail, _)| detail);
    let (line, column) = place.unzip();
    Problem { line, column, ..Problem::new("", detail) }
}

/// A visitor's methods for the scalars whose value it does not look at.
macro_rules! pass_over {
    ($result:expr; $($visit:ident($($scalar:ty)?)),+) => {$(
        fn $visit<E>(self $(, _: $scalar)?) -> Result<Self::Value, E> {
            Ok($result)
        }
    )+};
}
pub(super) use pass_over;
