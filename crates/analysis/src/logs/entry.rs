//! The fields of one line, whatever its format, and the sample that they make.

use super::{
    fields::{FORWARDED_FOR, Field, Meaning, Part},
    time::{Moment, Times},
    unread::Unread,
};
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

type Named<'a> = SmallVec<[(Cow<'a, str>, Cow<'a, str>); 3]>;

#[derive(Debug, Default)]
pub(super) struct Entry<'a> {
    parts: [Option<(usize, Cow<'a, str>)>; Part::COUNT],
    headers: Named<'a>,
    attributes: Named<'a>,
    /// The bits of the user's field names that had a value.
    pub matched: u64,
    /// A bit for each of a layout's optional slots whose value did not look the part.
    pub doubts: u64,
}

/// An entry that has all that a request needs.
pub(super) struct Logged<'e, 'a> {
    pub entry: &'e Entry<'a>,
    pub time: Moment,
    /// As it was logged, which may be a host name.
    client: &'e str,
    address: Option<IpAddr>,
    pub method: &'e str,
    pub target: &'e str,
    /// The log has no peer, so the client is the last that forwarded-for names.
    pub is_forwarded: bool,
}

/// The host name that a log gave in place of the client's address.
pub fn client_name(sample: &Sample) -> Option<&str> {
    sample.attributes.iter().find(|(name, _)| name == CLIENT_NAME).map(|(_, value)| &**value)
}

impl<'a> Entry<'a> {
    pub fn set(&mut self, Meaning { field, rank, given }: &'a Meaning, value: Cow<'a, str>) {
        if !is_given(&value) {
            return;
        }
        self.matched |= given;
        match field {
            Field::Part(part) => {
                let slot = &mut self.parts[*part as usize];
                if slot.as_ref().is_none_or(|(kept, _)| rank < kept) {
                    *slot = Some((*rank, value));
                }
            }
            Field::Header(name) => self.headers.push((name.into(), value)),
            Field::Attribute(name) => self.attributes.push((name.into(), value)),
        }
    }

    pub fn get(&self, part: Part) -> Option<&str> {
        self.parts[part as usize].as_ref().map(|(_, value)| value.trim_ascii())
    }

    pub fn has_a_client(&self) -> bool {
        self.get(Part::Client).is_some() || self.headers.iter().any(|(name, _)| name == FORWARDED_FOR)
    }

    /// `stamp` is the time that a collector put on the line.
    pub fn check(&mut self, stamp: Option<&str>, times: &mut Times) -> Result<Logged<'_, 'a>, Unread> {
        let is_forwarded = self.find_the_peer();
        let (method, target) = self.method_and_target()?;
        let client = self.get(Part::Client).ok_or(Unread::Missing(Part::Client))?;
        let address = parse_address(client);
        if address.is_none() && (is_forwarded || !is_a_name(client)) {
            return Err(Unread::Invalid("its client is neither an address nor a host name".into()));
        }
        let time = self.time(stamp, times)?;
        Ok(Logged { entry: self, time, client, address, method, target, is_forwarded })
    }

    /// A list in the client's place is a forwarded-for field, whose last entry is the proxy's own word. Envoy and
    /// Heroku log only that field, and then this is true.
    fn find_the_peer(&mut self) -> bool {
        let client = &mut self.parts[Part::Client as usize];
        let is_forwarded = client.is_none();
        if is_forwarded && let Some(last) = self.headers.iter().rposition(|(name, _)| name == FORWARDED_FOR) {
            *client = Some((0, self.headers.remove(last).1));
        }
        if let Some((_, list)) = client
            && let Some((hops, last)) = list.rsplit_once(',')
        {
            self.headers.push((FORWARDED_FOR.into(), hops.to_owned().into()));
            *list = last.to_owned().into();
        }
        is_forwarded
    }

    fn time(&self, stamp: Option<&str>, times: &mut Times) -> Result<Moment, Unread> {
        let own = match (self.get(Part::Date), self.get(Part::Time)) {
            (Some(date), Some(clock)) if clock.find(':').is_some_and(|colon| colon <= 2) => {
                times.read(&[date, " ", clock].concat())
            }
            (date, time) => times.read(time.or(date).or(stamp).ok_or(Unread::Missing(Part::Time))?),
        }?;
        // HAProxy writes its machine's time without a zone, and syslog there may give one.
        let offset = stamp.filter(|_| own.offset.is_none()).and_then(|stamp| times.read(stamp).ok()?.offset);
        Ok(offset.map_or(own, |offset| own.in_zone(offset)))
    }

    fn method_and_target(&self) -> Result<(&str, &str), Unread> {
        let line = self.get(Part::RequestLine).map(request_line);
        match (self.get(Part::Method), self.get(Part::Path), line) {
            (Some(method), Some(path), _) if is_a_method(method) => Ok((method, path)),
            (_, _, Some(Some(found))) => Ok(found),
            (None, Some(path), _) => Ok((UNKNOWN_METHOD, path)),
            (Some(_), Some(_), _) | (_, None, Some(None)) => Err(Unread::NoRequest),
            (_, None, None) => Err(Unread::Missing(Part::Path)),
        }
    }
}

impl Logged<'_, '_> {
    /// The sample, and whether its forwarded-for field names a client whom the rules did not believe.
    pub fn sample(&self, rules: &Rules) -> (Sample, bool) {
        let Self { entry, client, method, target, .. } = *self;
        let peer = self.address.unwrap_or_else(|| stand_in_for(client));
        let (host, target) = host_and_path(target);
        let request = Request {
            host: entry.get(Part::Host).or(host),
            user: entry.get(Part::User),
            tier: entry.get(Part::Tier),
            headers: &entry.headers,
            attributes: &entry.attributes,
            ..Request::new(method, target, peer, self.time.at)
        };
        let mut sample = rules.sample_undecided(&request);
        if self.address.is_none() {
            sample.attributes.push((CLIENT_NAME.into(), client.to_ascii_lowercase().into()));
        }
        if let Some(status) = entry.get(Part::Status).and_then(status) {
            // Hundreds of thousands of samples are held for sorting, and most have no other attribute.
            sample.attributes.reserve_exact(1);
            sample.set_status(status);
        }
        let is_untrusted = sample.address == peer
            && request.header(FORWARDED_FOR).is_some_and(|hops| parse_address(hops) != Some(peer));
        (sample, is_untrusted)
    }
}

/// An export may have made it `200.0`.
fn status(text: &str) -> Option<u16> {
    let status = text.parse().ok().or_else(|| text.parse().ok().map(|number: f64| number as u16));
    status.filter(|status| (100..600).contains(status))
}

/// Logs write a dash for what they do not know.
pub(super) fn is_given(value: &str) -> bool {
    !matches!(value.trim_ascii(), "" | "-" | "\"\"")
}

/// Scanners send TLS handshakes and other protocols' greetings, and servers log them as requests.
fn request_line(line: &str) -> Option<(&str, &str)> {
    let method = &line[..line.bytes().position(|b| b == b' ')?];
    let rest = &line[method.len() + 1..];
    let last_space = rest.bytes().rposition(|b| b == b' ');
    let versioned = last_space.filter(|space| rest[space + 1..].starts_with("HTTP/")).map(|space| &rest[..space]);
    let target = if rest.starts_with('/') {
        versioned.unwrap_or(rest)
    } else {
        versioned.filter(|target| !target.contains(' '))?
    };
    is_a_method(method).then_some((method, target))
}

fn is_a_method(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.bytes().all(|b| b.is_ascii_alphabetic() || b"-_".contains(&b))
}

/// Some logs have a whole URL, with or without its scheme.
fn host_and_path(target: &str) -> (Option<&str>, &str) {
    if target.starts_with('/') {
        return (None, target);
    }
    match (target.split_once("://"), target.find('/')) {
        (Some((scheme, rest)), _) if !scheme.contains('/') => (rest.split(['/', '?']).next(), target),
        (_, Some(slash)) if is_a_site(&target[..slash]) => (Some(&target[..slash]), &target[slash..]),
        _ => (None, target),
    }
}

/// Whether a dotted word is a site's name, and not a person's or a file's.
pub(super) fn is_a_site(text: &str) -> bool {
    const ENDINGS: [&str; 11] =
        ["com", "net", "org", "edu", "gov", "app", "dev", "info", "local", "internal", "example"];
    let name = text.split(':').next().unwrap_or_default();
    let is_top_level = |ending: &str| ENDINGS.contains(&ending) || (ending.len() == 2 && is_a_name(ending));
    name == "localhost" || (is_a_name(name) && name.rsplit_once('.').is_some_and(|(_, ending)| is_top_level(ending)))
}

pub(super) fn is_a_name(text: &str) -> bool {
    text.len() <= 253
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
        && text.bytes().any(|b| b.is_ascii_alphabetic())
}

/// A private network for each host name, so that it is a caller of its own without being resolved.
fn stand_in_for(name: &str) -> IpAddr {
    let hash = SipHasher13::new().hash(name.to_ascii_lowercase().as_bytes());
    Ipv6Addr::from_bits(u128::from(0xfd << 56 | hash >> 8) << 64).into()
}
