//! Reads the API's types from JSON with far less code than `serde_json` makes for each of them.
//!
//! Its readers parse text anew for every type, and also accept a struct that is written as an array.

use serde::{
    Deserializer,
    de::{
        DeserializeOwned, IntoDeserializer, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
};
use serde_json::{Error, Value};

pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, Error> {
    T::deserialize(Reader(value))
}

struct Reader<'de>(&'de Value);

impl<'de> IntoDeserializer<'de, Error> for Reader<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

fn expected(kind: &str) -> Error {
    serde::de::Error::custom(format_args!("expected {kind}"))
}

/// For the kinds of value that hold no struct.
macro_rules! as_serde_json_does {
    ($($method:ident($($argument:ident: $kind:ty),*))+) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $kind,)* visitor: V) -> Result<V::Value, Error> {
            self.0.$method($($argument,)* visitor)
        }
    )+};
}

type Names = &'static [&'static str];

impl<'de> Deserializer<'de> for Reader<'de> {
    type Error = Error;

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: Names, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(MapDeserializer::new(self.fields()?))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new(self.items()?))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    as_serde_json_does! {
        deserialize_any() deserialize_ignored_any() deserialize_identifier()
        deserialize_unit() deserialize_unit_struct(name: &'static str) deserialize_bool()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
        deserialize_f32() deserialize_f64()
        deserialize_char() deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf()
        deserialize_tuple(length: usize) deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_enum(name: &'static str, variants: Names)
    }
}

impl<'de> Reader<'de> {
    fn fields(self) -> Result<impl Iterator<Item = (&'de str, Self)>, Error> {
        let fields = self.0.as_object().ok_or_else(|| expected("an object"))?;
        Ok(fields.iter().map(|(name, value)| (name.as_str(), Self(value))))
    }

    fn items(self) -> Result<impl Iterator<Item = Self>, Error> {
        Ok(self.0.as_array().ok_or_else(|| expected("an array"))?.iter().map(Self))
    }
}
