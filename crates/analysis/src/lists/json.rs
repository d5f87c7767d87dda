//! JSON and JSON lines: AWS, Google, Cloudflare's API, Spamhaus, and plain arrays.

use super::{Found, NotAList, cell};
use serde_json_borrow::Value;

/// The fields that hold an entry. Others may hold addresses that are none, such as a reporter's.
const FIELDS: [&str; 9] =
    ["ip_prefix", "ipv6_prefix", "ipv4Prefix", "ipv6Prefix", "cidr", "ip", "ipAddress", "address", "network"];

pub(super) fn read(text: &str, found: &mut Found) -> Result<(), NotAList> {
    for value in serde_json::Deserializer::from_str(text).into_iter::<Value>() {
        let value = value.map_err(|error| NotAList(format!("its JSON is broken or cut short: {error}")))?;
        gather(&value, false, found)?;
    }
    Ok(())
}

fn gather(value: &Value, may_be_entry: bool, found: &mut Found) -> Result<(), NotAList> {
    match value {
        Value::Array(items) => items.iter().try_for_each(|item| gather(item, true, found))?,
        Value::Object(fields) => {
            fields.iter().try_for_each(|(name, field)| gather(field, FIELDS.contains(&name), found))?
        }
        Value::Str(text) if may_be_entry => match cell::entry(text) {
            Some(entry) => found.add(None, entry)?,
            None if cell::resembles_an_address(text) => found.skip(None, text, &cell::fault(text)),
            None => {}
        },
        _ => {}
    }
    Ok(())
}
