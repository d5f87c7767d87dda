//! The formats whose fields are separated by spaces, and quoted where they may hold one.
//!
//! Each function gives `None` if the line has another shape, and an error if it holds no request.

use crate::logs::{
    entry::{Entry, FORWARDED_FOR, NO_REQUEST},
    fields::Part,
};
use memchr::{memchr, memchr2};
use std::borrow::Cow;

type Outcome = Option<Result<(), &'static str>>;

/// `[site] client ident user [time] "request" status size ["referer" "agent" ["forwarded-for"]]`
pub(super) fn combined<'a>(line: &'a str, entry: &mut Entry<'a>) -> Outcome {
    let (lead, mut quoted) = Quoted::after_lead(line)?;
    let (names, time) = lead.strip_suffix("] ")?.rsplit_once('[')?;
    let (mut client, mut rest) = names.trim_ascii().split_once(' ')?;
    // Some log the whole forwarded-for list as the client. Its last entry is the proxy's own word.
    while client.ends_with(',') {
        (client, rest) = rest.split_once(' ')?;
    }
    let (mut ident, mut user) = rest.split_once(' ')?;
    if ident != "-" && user.starts_with("- ") {
        entry.set(Part::Host, client);
        (client, (ident, user)) = (ident, user.split_once(' ')?);
    }
    if client.is_empty() || ident.is_empty() {
        return None;
    }
    entry.set(Part::Client, client);
    entry.set(Part::User, user);
    entry.set(Part::Time, time);
    let request = quoted.next()?;
    entry.set(Part::Status, quoted.0.split_ascii_whitespace().next().unwrap_or_default());
    for (header, value) in ["referer", "user-agent"].into_iter().zip(&mut quoted) {
        entry.set_header(header, unescaped(value));
    }
    // Other things get appended too, such as timings and host names.
    if let Some(hops) = quoted.next().filter(|hops| hops.rsplit(',').next().and_then(policy::parse_address).is_some()) {
        entry.set_header(FORWARDED_FOR, hops.into());
    }
    Some(set_request(entry, request))
}

/// `[type] time balancer client:port target:port (seven numbers) "request" "agent" …`
pub(super) fn load_balancer<'a>(line: &'a str, entry: &mut Entry<'a>) -> Outcome {
    let (lead, mut quoted) = Quoted::after_lead(line)?;
    // Counted from the right, because a classic balancer writes no type.
    let mut fields = lead.split_ascii_whitespace().rev();
    let (status, client, time) = (fields.nth(3)?, fields.nth(4)?, fields.nth(1)?);
    if !time.ends_with('Z') || !client.contains(':') {
        return None;
    }
    entry.set(Part::Time, time);
    entry.set(Part::Status, status);
    // It writes IPv6 without brackets, so the port must go before the address is read.
    entry.set(Part::Client, client.rsplit_once(':')?.0);
    let request = quoted.next()?;
    entry.set_header("user-agent", unescaped(quoted.next().unwrap_or_default()));
    Some(set_request(entry, request))
}

fn set_request<'a>(entry: &mut Entry<'a>, request: &'a str) -> Result<(), &'static str> {
    entry.set(Part::RequestLine, request);
    if request.len() > 1 { Ok(()) } else { Err(NO_REQUEST) }
}

fn unescaped(value: &str) -> Cow<'_, str> {
    if memchr(b'\\', value.as_bytes()).is_some() {
        value.replace("\\\"", "\"").replace("\\x22", "\"").into()
    } else {
        value.into()
    }
}

/// The quoted fields of a line. The last may lack its closing quote, where a line was cut short.
struct Quoted<'a>(&'a str);

impl<'a> Quoted<'a> {
    /// What stands before the quoted request, and the fields from there on.
    fn after_lead(line: &'a str) -> Option<(&'a str, Self)> {
        let mut start = memchr(b'"', line.as_bytes())?;
        // Apache writes an empty user as "".
        if line[start..].starts_with("\"\" [") {
            start += 2 + memchr(b'"', &line.as_bytes()[start + 2..])?;
        }
        Some((&line[..start], Self(&line[start..])))
    }
}

impl<'a> Iterator for Quoted<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let rest = &self.0[memchr(b'"', self.0.as_bytes())? + 1..];
        let mut from = 0;
        let end = loop {
            match rest.as_bytes().get(from..).and_then(|tail| memchr2(b'"', b'\\', tail)) {
                Some(found) if rest.as_bytes()[from + found] == b'\\' => from += found + 2,
                Some(found) => break from + found,
                None => break rest.len(),
            }
        };
        self.0 = rest.get(end + 1..).unwrap_or_default();
        Some(&rest[..end])
    }
}
