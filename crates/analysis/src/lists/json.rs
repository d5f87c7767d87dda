//! JSON and JSON lines: AWS, Google, Cloudflare's API, Spamhaus, and plain arrays.

use super::{Found, NotAList, cell};
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use std::fmt;

/// A visitor's methods for the scalars that it has no use for.
macro_rules! pass_over {
    ($($visit:ident($($scalar:ty)?)),+) => {$(
        fn $visit<E>(self $(, _: $scalar)?) -> Result<(), E> {
            Ok(())
        }
    )+};
}

/// The fields that hold an entry. Others may hold addresses that are none, such as a reporter's.
const FIELDS: [&str; 9] =
    ["ip_prefix", "ipv6_prefix", "ipv4Prefix", "ipv6Prefix", "cidr", "ip", "ipAddress", "address", "network"];

pub(super) fn read(text: &str, found: &mut Found) -> Result<(), NotAList> {
    let broken = |error| NotAList(format!("its JSON is broken or cut short: {error}"));
    // A stream takes no seed, so it only finds where each document ends.
    let (mut documents, mut start) = (serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>(), 0);
    while documents.next().transpose().map_err(broken)?.is_some() {
        let mut document = serde_json::Deserializer::from_str(&text[start..documents.byte_offset()]);
        Gather { found, may_be_entry: false }.deserialize(&mut document).map_err(broken)?;
        start = documents.byte_offset();
    }
    Ok(())
}

/// Takes the entries from a value while it is parsed. A tree of it could be many times the file's size.
struct Gather<'a> {
    found: &'a mut Found,
    may_be_entry: bool,
}

impl<'de> DeserializeSeed<'de> for Gather<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Gather<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    pass_over!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        if self.may_be_entry {
            match cell::entry(text) {
                Some(entry) => self.found.add(None, entry),
                None if cell::resembles_an_address(text) => self.found.skip(None, text, &cell::fault(text)),
                None => {}
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Gather { found: self.found, may_be_entry: true })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            fields.next_value_seed(Gather { found: self.found, may_be_entry: FIELDS.contains(&name.as_str()) })?;
        }
        Ok(())
    }
}
