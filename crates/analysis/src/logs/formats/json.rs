//! One JSON object a line. A nested field's name is its path, as in `request.headers.User-Agent`.

use super::escapes::as_json;
use crate::{
    logs::{
        entry::Entry,
        fields::{Keys, Meaning, Names, Prefix},
        unread::Unread,
    },
    pass_over,
};
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Deserializer as Parser, de::Read};
use std::{borrow::Cow, fmt};

pub fn read<'a>(line: &'a str, names: &'a Names, keys: &mut Keys, entry: &mut Entry<'a>) -> Result<(), Unread> {
    if !line.trim_ascii_start().starts_with('{') {
        return Err(Unread::Misfit);
    }
    if collect(Parser::from_str(line), names, keys, entry).is_ok() {
        return Ok(());
    }
    // Unless it is told `escape=json`, nginx writes `\x22`, which JSON does not know.
    *entry = Entry::default();
    collect(Parser::from_reader(as_json(line).as_bytes()), names, keys, entry)
        .map_err(|_| Unread::Invalid("it is not a whole JSON object".into()))
}

fn collect<'a>(
    mut parser: Parser<impl Read<'a>>,
    names: &'a Names,
    keys: &mut Keys,
    entry: &mut Entry<'a>,
) -> serde_json::Result<()> {
    keys.begin_line();
    parser.deserialize_map(Collect { names, keys, entry, path: Prefix::default(), field: None })?;
    parser.end()
}

/// Fills the entry while a value is parsed. Most of a line is under names that lead to no field, and is skipped.
struct Collect<'a, 'c> {
    names: &'a Names,
    keys: &'c mut Keys,
    entry: &'c mut Entry<'a>,
    path: Prefix,
    field: Option<&'a Meaning>,
}

impl<'a> Collect<'a, '_> {
    fn at(&mut self, path: Prefix) -> Collect<'a, '_> {
        Collect { names: self.names, keys: self.keys, entry: self.entry, path, field: self.names.meaning(path) }
    }

    fn keep<E>(self, value: Cow<'a, str>) -> Result<(), E> {
        if let Some(field) = self.field {
            self.entry.set(field, value);
        }
        Ok(())
    }
}

impl<'a> DeserializeSeed<'a> for Collect<'a, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Collect<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    pass_over!(visit_unit(), visit_bool(bool));

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<(), E> {
        self.keep(text.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.keep(text.to_owned().into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.keep(number.to_string().into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.keep(number.to_string().into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.keep(number.to_string().into())
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
        if self.field.is_none() {
            return IgnoredAny.visit_seq(items).map(drop);
        }
        while items.next_element_seed(self.at(self.path))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut fields: A) -> Result<(), A::Error> {
        while let Some(Name(name)) = fields.next_key()? {
            match self.keys.follow(self.names, self.path, &name) {
                Some(path) => fields.next_value_seed(self.at(path))?,
                None => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

#[derive(serde::Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);
