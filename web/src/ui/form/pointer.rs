//! The two things that `serde_json` does not do with JSON pointers.

use serde_json::Value;

pub fn is_within(pointer: &str, parent: &str) -> bool {
    pointer.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Writes a value, making the objects on the way to it. Null removes a field.
pub fn set(root: &mut Value, pointer: &str, value: Value) {
    let Some((parent, name)) = pointer.rsplit_once('/') else { return *root = value };
    if root.pointer(parent).is_none_or(Value::is_null) {
        set(root, parent, Value::Object(Default::default()));
    }
    match root.pointer_mut(parent) {
        Some(Value::Object(fields)) if value.is_null() => drop(fields.shift_remove(name)),
        Some(Value::Object(fields)) => drop(fields.insert(name.into(), value)),
        _ => {}
    }
}
