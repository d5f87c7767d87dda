//! The fields of one line, whatever its format, and the sample that they make.

use super::{
    fields::{Field, Part, Ranked},
    time::Times,
};
use api::LogSummary;
use policy::{Request, Rules, Sample, parse_address};
use siphasher::sip::SipHasher13;
use smallvec::SmallVec;
use std::{
    borrow::Cow,
    net::{IpAddr, Ipv6Addr},
};

/// The method of a request whose log does not say.
pub(crate) const UNKNOWN_METHOD: &str = "-";
/// No rule can read this attribute, because of the colon.
const CLIENT_NAME: &str = ":client";
pub(super) const FORWARDED_FOR: &str = "x-forwarded-for";

type Named<'a> = SmallVec<[(Cow<'a, str>, Cow<'a, str>); 3]>;

#[derive(Debug, Default)]
pub(super) struct Entry<'a> {
    parts: [Option<(usize, Cow<'a, str>)>; Part::COUNT],
    headers: Named<'a>,
    attributes: Named<'a>,
}

/// The host name that a log gave in place of the client's address.
pub fn client_name(sample: &Sample) -> Option<&str> {
    sample.attributes.iter().find(|(name, _)| name == CLIENT_NAME).map(|(_, value)| &**value)
}

impl<'a> Entry<'a> {
    pub fn set(&mut self, part: Part, value: &'a str) {
        self.offer(part, 0, value.into());
    }

    pub fn set_header(&mut self, name: &'a str, value: Cow<'a, str>) {
        if is_given(&value) {
            self.headers.push((name.into(), value));
        }
    }

    pub fn set_named(&mut self, (field, rank): &'a Ranked, value: Cow<'a, str>) {
        match field {
            Field::Part(part) => self.offer(*part, *rank, value),
            Field::Header(name) => self.set_header(name, value),
            Field::Attribute(name) => self.attributes.extend(is_given(&value).then(|| (name.into(), value))),
        }
    }

    fn offer(&mut self, part: Part, rank: usize, value: Cow<'a, str>) {
        let slot = &mut self.parts[part as usize];
        if is_given(&value) && slot.as_ref().is_none_or(|(kept, _)| rank < *kept) {
            *slot = Some((rank, value));
        }
    }

    fn get(&self, part: Part) -> Option<&str> {
        self.parts[part as usize].as_ref().map(|(_, value)| value.trim_ascii())
    }

    pub fn sample(&self, rules: &Rules, times: &mut Times, summary: &mut LogSummary) -> Result<Sample, String> {
        let at = times.read(self.get(Part::Time).ok_or_else(|| missing("time", "time"))?)?;
        let client = self.get(Part::Client).ok_or_else(|| missing("client address", "ip"))?;
        let (method, target) = self.method_and_target()?;
        let address = parse_address(client);
        let peer = address.map_or_else(|| stand_in_for(client), Ok)?;
        let request = Request {
            host: self.get(Part::Host).or_else(|| host_in(target)),
            user: self.get(Part::User),
            tier: self.get(Part::Tier),
            headers: &self.headers,
            attributes: &self.attributes,
            ..Request::new(method, target, peer, at)
        };
        let mut sample = rules.sample_undecided(&request);
        if address.is_none() {
            sample.attributes.push((CLIENT_NAME.into(), client.to_ascii_lowercase().into()));
        }
        if let Some(status) = self.get(Part::Status).and_then(|status| status.parse().ok()) {
            sample.set_status(status);
        }
        let names_another = |hops: &str| hops != client && sample.address == peer;
        summary.forwarded_untrusted += u64::from(request.header(FORWARDED_FOR).is_some_and(names_another));
        Ok(sample)
    }

    fn method_and_target(&self) -> Result<(&str, &str), String> {
        let line = self.get(Part::RequestLine).map(request_line);
        match (self.get(Part::Method), self.get(Part::Path), line) {
            (Some(method), Some(path), _) => Ok((method, path)),
            (_, _, Some(Some(found))) => Ok(found),
            (None, Some(path), _) => Ok((UNKNOWN_METHOD, path)),
            (_, None, Some(None)) => Err(NO_REQUEST.into()),
            (_, None, None) => Err(missing("path", "path")),
        }
    }
}

pub(super) const NO_REQUEST: &str = "it holds no HTTP request";

fn missing(what: &str, field: &str) -> String {
    format!("it has no {what}; if the log calls that something else, name the field, as in {field}=NAME")
}

/// Logs write a dash for what they do not know.
fn is_given(value: &str) -> bool {
    !matches!(value.trim_ascii(), "" | "-" | "\"\"")
}

/// Scanners send TLS handshakes and other protocols' greetings, and servers log them as requests.
fn request_line(line: &str) -> Option<(&str, &str)> {
    let (method, rest) = line.split_once(' ')?;
    let versioned = rest.rsplit_once(' ').filter(|(_, protocol)| protocol.starts_with("HTTP/"));
    let target = versioned.map(|(target, _)| target).or(rest.starts_with('/').then_some(rest))?;
    let is_a_word = method.starts_with(|c: char| c.is_ascii_alphabetic())
        && method.bytes().all(|b| b.is_ascii_alphabetic() || b"-_".contains(&b));
    is_a_word.then_some((method, target))
}

fn host_in(target: &str) -> Option<&str> {
    let (_, rest) = Some(target).filter(|target| !target.starts_with('/'))?.split_once("://")?;
    rest.split(['/', '?']).next()
}

/// A private network for each host name, so that it is a caller of its own without being resolved.
fn stand_in_for(name: &str) -> Result<IpAddr, String> {
    let well_formed = name.len() <= 253 && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b));
    if !well_formed || !name.contains(|c: char| c.is_ascii_alphabetic()) {
        return Err("its client is neither an address nor a host name".into());
    }
    let hash = SipHasher13::new().hash(name.to_ascii_lowercase().as_bytes());
    Ok(Ipv6Addr::from_bits(u128::from(0xfd << 56 | hash >> 8) << 64).into())
}
