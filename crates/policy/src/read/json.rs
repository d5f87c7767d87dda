//! JSON text.

use super::{
    Problem,
    text::{pass_over, syntax_error},
};
use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use std::{collections::HashSet, fmt};

pub(super) fn parse(text: &str) -> Result<Value, Problem> {
    serde_json::from_str(text)
        .and_then(|NoRepeats| serde_json::from_str(text))
        .map_err(|error| syntax_error(&error.to_string(), Some((error.line() as u64, error.column() as u64))))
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

    pass_over!(Self; visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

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
