//! Constants for Redis's Lua, which has none: a variable is set again in each call, and is allocated
//! if a function uses it.

use std::collections::HashMap;

/// Blanks each unindented line like `local ONE, TWO = 1, 2`, and writes its values in place of its names.
pub(super) fn inline_constants(source: &str) -> String {
    let is_delimiter = |c: char| !(c.is_alphanumeric() || c == '_');
    let (mut constants, mut script) = (HashMap::new(), String::new());
    for line in source.lines() {
        let declaration = line.strip_prefix("local ").and_then(|rest| rest.split_once(" = "));
        match declaration.filter(|(names, _)| !names.contains(char::is_lowercase)) {
            Some((names, values)) => constants.extend(names.split(", ").zip(values.split(", "))),
            None => {
                for piece in line.split_inclusive(is_delimiter) {
                    let word = piece.trim_end_matches(is_delimiter);
                    script.push_str(constants.get(word).unwrap_or(&word));
                    script.push_str(&piece[word.len()..]);
                }
            }
        }
        script.push('\n');
    }
    script
}

#[test]
fn whole_names_are_replaced_and_lines_keep_their_numbers() {
    let source = "local END, LOG_END = 1, -2\nlocal log = a[END] + LOG_END\nreturn ENDS, END\n";
    assert_eq!(inline_constants(source), "\nlocal log = a[1] + -2\nreturn ENDS, 1\n");
}
