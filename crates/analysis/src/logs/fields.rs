//! What logs call the parts of a request: in JSON keys, table headers and the variables of a format.

use foldhash::HashMap;
use policy::{KeyPart, Rules};
use std::{borrow::Cow, fmt, str::FromStr};

const MAX_NAME_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Time,
    /// Where a log keeps it apart from the time of day.
    Date,
    Client,
    Method,
    Path,
    /// Method, path and protocol in one.
    RequestLine,
    Host,
    User,
    Tier,
    Status,
}

/// Each part's word in a [`FieldName`], then its usual names, best first.
const USUAL: [(Part, &str, &str); Part::COUNT] = [
    (
        Part::Time,
        "time",
        "msec EdgeStartTimestamp StartUTC start_time started_at requestTimeEpoch ts time_iso8601 time_local timestamp \
         time datetime requestTime",
    ),
    (Part::Date, "date", "date date-local"),
    (
        Part::Client,
        "ip",
        "request.client_ip client_ip request.remote_ip remote_addr request.remote_addr remote_ip httpRequest.remoteIp \
         ClientHost ClientAddr downstream_remote_address c-ip ip ip_address source_ip remote_address \
         proxy_protocol_addr remote_host client_address remote client address",
    ),
    (
        Part::Method,
        "method",
        "request_method ClientRequestMethod httpRequest.requestMethod http.request.method cs-method method http_method \
         verb",
    ),
    (
        Part::Path,
        "path",
        "request_uri ClientRequestURI ClientRequestPath httpRequest.requestUrl cs-uri-stem cs-uri path uri url \
         url.original url.path request_path request_url document_uri resourcePath endpoint",
    ),
    (Part::RequestLine, "request", "request request_line routeKey"),
    (
        Part::Host,
        "host",
        "request.host ClientRequestHost x-host-header cs-host authority http_host vhost domainName \
         request.headers.host host server_name",
    ),
    (Part::User, "user", "user_id user remote_user username ClientUsername cs-username consumer.username"),
    (Part::Tier, "tier", "tier plan"),
    (
        Part::Status,
        "status",
        "DownstreamStatus EdgeResponseStatus httpRequest.status http.response.status_code response.status \
         response_code status_code sc-status status response code",
    ),
];

pub(super) const USER_AGENT: &str = "user-agent";
pub(super) const FORWARDED_FOR: &str = "x-forwarded-for";

/// What may stand before a header's own name.
const HEADER_LEADS: [&str; 8] =
    ["http", "request.headers", "headers", "request", "ClientRequest", "httpRequest", "cs", ""];
const HEADER_ALIASES: [(&str, &str); 2] = [
    (USER_AGENT, "user_agent.original agent"),
    (FORWARDED_FOR, "fwd xff forwarded_for x_forward_for proxy_add_x_forwarded_for"),
];

impl Part {
    pub const COUNT: usize = 10;

    pub fn word(self) -> &'static str {
        USUAL[self as usize].1
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Part(Part),
    Header(String),
    Attribute(String),
}

/// A log's own name for a field, written as in `ip=client.address` or `header:x-api-key=key`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldName {
    field: Field,
    name: String,
}

impl FromStr for FieldName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || {
            let words = USUAL.map(|(_, word, _)| word).join(", ");
            format!("must be FIELD=NAME, where FIELD is one of {words}, header:NAME or attr:NAME")
        };
        let (field, name) =
            text.split_once('=').filter(|(_, name)| plain(name).next().is_some()).ok_or_else(expected)?;
        if name.len() > MAX_NAME_BYTES {
            return Err(format!("its NAME must be at most {MAX_NAME_BYTES} bytes long"));
        }
        let field = match (USUAL.iter().find(|(_, word, _)| word.eq_ignore_ascii_case(field.trim())), field.parse()) {
            (Some((part, ..)), _) => Field::Part(*part),
            (_, Ok(KeyPart::Header(name))) => Field::Header(name),
            (_, Ok(KeyPart::Attribute(name))) => Field::Attribute(name),
            _ => return Err(expected()),
        };
        Ok(Self { field, name: name.into() })
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Part(part) => f.write_str(part.word()),
            Self::Header(name) => write!(f, "header:{name}"),
            Self::Attribute(name) => write!(f, "attr:{name}"),
        }
    }
}

impl fmt::Display for FieldName {
    /// Commas mean nothing in a name, and without them several can be joined by commas.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.field, self.name.replace(',', ""))
    }
}

impl FieldName {
    /// The bit that stands for the nth of them.
    pub(super) fn bit(nth: usize) -> u64 {
        1 << nth.min(63)
    }
}

/// What a name means.
#[derive(Clone, Debug)]
pub(super) struct Meaning {
    pub field: Field,
    /// Of two names that a line has for one part, the lower rank counts.
    pub rank: usize,
    /// The [`FieldName::bit`] of the user's name for it, or 0 for a usual name.
    pub given: u64,
    /// It is the name in a Basic `Authorization` header, which servers log whether or not the password was right.
    pub is_a_claim: bool,
}

/// Looks fields up by name, whatever its letter case and punctuation. Each name's beginnings are held too, so that
/// a nested name can be followed key by key.
#[derive(Debug, Default)]
pub(super) struct Names {
    prefixes: Vec<(String, Option<Meaning>)>,
    by_text: HashMap<String, Prefix>,
}

/// The beginning of some name. The default is the empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Prefix(usize);

impl Names {
    /// Of headers and attributes it knows the user agent, forwarded-for, and those that the rules read.
    pub fn new(rules: &Rules, given: &[FieldName]) -> Self {
        let mut names = Self::default();
        let policy = rules.policy();
        let identity = [&policy.identity_headers.user, &policy.identity_headers.tier].into_iter().flatten();
        let always = [USER_AGENT, FORWARDED_FOR, policy.client_ip_header()];
        for header in rules.recorded().headers.iter().chain(identity).map(String::as_str).chain(always) {
            let usual = HEADER_LEADS.map(|lead| [lead, header].concat());
            names.add(&Field::Header(header.into()), usual.iter().map(String::as_str), 0);
        }
        for (header, aliases) in HEADER_ALIASES {
            names.add(&Field::Header(header.into()), aliases.split(' '), 0);
        }
        for attribute in &rules.recorded().attributes {
            names.add(&Field::Attribute(attribute.clone()), [attribute.as_str()], 0);
        }
        for (part, _, usual) in USUAL {
            names.add(&Field::Part(part), usual.split(' '), 0);
        }
        for (_, usual) in &mut names.prefixes {
            usual.take_if(|usual| given.iter().any(|given| given.field == usual.field));
        }
        for (nth, FieldName { field, name }) in given.iter().enumerate() {
            names.add(field, [name.as_str()], FieldName::bit(nth));
        }
        names
    }

    fn add<'a>(&mut self, field: &Field, names: impl IntoIterator<Item = &'a str>, given: u64) {
        for (rank, name) in names.into_iter().enumerate() {
            let name: String = plain(name).collect();
            name.char_indices().for_each(|(end, _)| _ = self.prefix(&name[..end]));
            let Prefix(whole) = self.prefix(&name);
            let is_a_claim = given == 0 && matches!(name.as_str(), "remoteuser" | "clientusername");
            self.prefixes[whole].1 = Some(Meaning { field: field.clone(), rank, given, is_a_claim });
        }
    }

    fn prefix(&mut self, text: &str) -> Prefix {
        *self.by_text.entry(text.into()).or_insert_with(|| {
            self.prefixes.push((text.into(), None));
            Prefix(self.prefixes.len() - 1)
        })
    }

    pub fn get(&self, name: &str) -> Option<&Meaning> {
        self.meaning(self.extend(Prefix::default(), name)?)
    }

    /// `None` if no name goes on like this.
    fn extend(&self, Prefix(start): Prefix, more: &str) -> Option<Prefix> {
        let mut text = String::with_capacity(64);
        text.push_str(&self.prefixes[start].0);
        text.extend(plain(more));
        self.by_text.get(&text).copied()
    }

    pub fn meaning(&self, Prefix(whole): Prefix) -> Option<&Meaning> {
        self.prefixes[whole].1.as_ref()
    }
}

/// Remembers what the keys of the last line led to, since the next line has mostly the same, in the same order.
#[derive(Default)]
pub(super) struct Keys {
    last: Vec<Key>,
    next: usize,
}

struct Key {
    parent: Prefix,
    /// With the punctuation up to its value.
    spelling: String,
    leads_to: Option<Prefix>,
}

impl Keys {
    pub fn begin_line(&mut self) {
        self.next = 0;
    }

    /// Where the key at the start of the text leads below `parent`, and what follows the key. `split` gives the name
    /// of a key that is not the expected one, and what follows that.
    #[inline]
    pub fn follow<'t>(
        &mut self,
        names: &Names,
        parent: Prefix,
        text: &'t str,
        split: impl FnOnce(&'t str) -> Option<(Cow<'t, str>, &'t str)>,
    ) -> Option<(Option<Prefix>, &'t str)> {
        let place = self.next;
        self.next += 1;
        if let Some(key) = self.last.get(place).filter(|key| key.parent == parent)
            && let Some(rest) = text.strip_prefix(key.spelling.as_str())
        {
            return Some((key.leads_to, rest));
        }
        let (name, rest) = split(text)?;
        let leads_to = names.extend(parent, &name);
        let key = Key { parent, spelling: text[..text.len() - rest.len()].into(), leads_to };
        match self.last.get_mut(place) {
            Some(last) => *last = key,
            None => self.last.push(key),
        }
        Some((leads_to, rest))
    }
}

/// Letters and digits alone, so that `client_ip`, `ClientIP` and `Client IP` are one name.
fn plain(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
}
