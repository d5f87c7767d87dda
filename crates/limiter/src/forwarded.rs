//! A client's headers, as they arrive from a server or proxy that stands before a site.

use actix_web::http::header::HeaderMap;
use policy::parse_address;
use std::{borrow::Cow, net::IpAddr};

pub const FORWARDED_FOR: &str = "x-forwarded-for";

/// A name and a value, as [`policy::Request`] takes them.
pub type Field<'a> = (Cow<'a, str>, Cow<'a, str>);

/// Clients choose these bytes, so those that are no characters are replaced rather than refused.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    // The strict reading is several times as fast.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// Every line of every header. The lines of one header keep their order.
pub fn fields(headers: &HeaderMap) -> impl ExactSizeIterator<Item = Field<'_>> {
    headers.iter().map(|(name, value)| (name.as_str().into(), text(value.as_bytes())))
}

/// The last entry of `X-Forwarded-For`.
pub fn last_hop(fields: &[Field]) -> Option<IpAddr> {
    let (_, chain) = fields.iter().rfind(|(name, _)| name == FORWARDED_FOR)?;
    parse_address(chain.rsplit(',').next()?)
}

/// Takes the peer off the end of `X-Forwarded-For`, where most proxies put it. Left there, it would
/// make each direct client look like a proxy that the policy has forgotten to trust.
pub fn drop_own_hop(fields: &mut Vec<Field>, peer: IpAddr) {
    let Some(line) = fields.iter().rposition(|(name, _)| name == FORWARDED_FOR) else { return };
    if last_hop(&fields[line..]) != Some(peer) {
        return;
    }
    let chain = &mut fields[line].1;
    let end = chain.rfind(',').unwrap_or(0);
    match chain {
        _ if end == 0 => drop(fields.remove(line)),
        Cow::Borrowed(chain) => *chain = &chain[..end],
        Cow::Owned(chain) => chain.truncate(end),
    }
}
