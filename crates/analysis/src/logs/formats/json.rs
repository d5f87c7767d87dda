//! One JSON object a line. A nested field's name is its path, as in `request.headers.User-Agent`.

use crate::logs::{
    entry::Entry,
    fields::{Names, plain},
};
use serde_json_borrow::Value;

pub(super) fn read<'a>(line: &'a str, names: &'a Names, entry: &mut Entry<'a>) -> Result<(), String> {
    match serde_json::from_str(line) {
        Ok(object @ Value::Object(_)) => collect(object, &mut String::new(), names, entry),
        _ => return Err("it is not a JSON object on one line".into()),
    }
    Ok(())
}

fn collect<'a>(value: Value<'a>, path: &mut String, names: &'a Names, entry: &mut Entry<'a>) {
    match (value, names.get(path)) {
        (Value::Object(fields), _) => {
            let parent = path.len();
            for (name, value) in fields.into_vec() {
                path.extend(plain(&name));
                collect(value, path, names, entry);
                path.truncate(parent);
            }
        }
        (Value::Array(items), Some(_)) => items.into_iter().for_each(|item| collect(item, path, names, entry)),
        (Value::Str(text), Some(field)) => entry.set_named(field, text),
        (Value::Number(number), Some(field)) => entry.set_named(field, number.to_string().into()),
        _ => {}
    }
}
