//! One JSON object a line. A nested field's name is its path, as in `request.headers.User-Agent`.

use crate::{
    logs::{
        entry::Entry,
        fields::{Names, Ranked, plain},
    },
    pass_over,
};
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use std::{borrow::Cow, fmt};

pub(super) fn read<'a>(line: &'a str, names: &'a Names, entry: &mut Entry<'a>) -> Result<(), String> {
    let mut parser = serde_json::Deserializer::from_str(line);
    let collect = Collect { names, entry, path: &mut String::with_capacity(64), field: None };
    parser
        .deserialize_map(collect)
        .and_then(|()| parser.end())
        .map_err(|_| "it is not a JSON object on one line".into())
}

/// Fills the entry while a value is parsed. Most of a line is under names that lead to no field, and is skipped.
struct Collect<'a, 'c> {
    names: &'a Names,
    entry: &'c mut Entry<'a>,
    /// The value's, made [`plain`].
    path: &'c mut String,
    field: Option<&'a Ranked>,
}

impl<'a> Collect<'a, '_> {
    fn inner(&mut self, field: Option<&'a Ranked>) -> Collect<'a, '_> {
        Collect { names: self.names, entry: self.entry, path: self.path, field }
    }

    fn keep<E>(self, value: Cow<'a, str>) -> Result<(), E> {
        if let Some(field) = self.field {
            self.entry.set_named(field, value);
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
        let Some(field) = self.field else { return IgnoredAny.visit_seq(items).map(drop) };
        while items.next_element_seed(self.inner(Some(field)))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut fields: A) -> Result<(), A::Error> {
        let parent = self.path.len();
        while let Some(Name(name)) = fields.next_key()? {
            self.path.extend(plain(&name));
            match self.names.starting_with(self.path) {
                Some(field) => fields.next_value_seed(self.inner(field))?,
                None => _ = fields.next_value::<IgnoredAny>()?,
            }
            self.path.truncate(parent);
        }
        Ok(())
    }
}

#[derive(serde::Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);
