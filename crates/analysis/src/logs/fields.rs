//! What JSON logs and CSV headers call the parts of a request.

use foldhash::HashMap;
use policy::{KeyPart, Rules};
use std::{fmt, str::FromStr};

const MAX_NAME_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Time,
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

/// Each part's word in a [`FieldName`], then its usual names in nginx, Caddy, Cloudflare and exports, best first.
const USUAL: [(Part, &str, &str); Part::COUNT] = [
    (Part::Time, "time", "msec EdgeStartTimestamp ts time_iso8601 time_local timestamp time datetime date"),
    (
        Part::Client,
        "ip",
        "request.client_ip client_ip request.remote_ip remote_addr request.remote_addr remote_ip ip ip_address \
         source_ip remote_address remote_host client_address client address",
    ),
    (Part::Method, "method", "request_method ClientRequestMethod method http_method verb"),
    (
        Part::Path,
        "path",
        "request_uri ClientRequestURI ClientRequestPath path uri url request_path request_url endpoint",
    ),
    (Part::RequestLine, "request", "request request_line"),
    (Part::Host, "host", "request.host ClientRequestHost host http_host server_name"),
    (Part::User, "user", "user_id user remote_user username"),
    (Part::Tier, "tier", "tier plan"),
    (Part::Status, "status", "status EdgeResponseStatus status_code response_code response.status"),
];

impl Part {
    pub const COUNT: usize = 9;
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

impl fmt::Display for FieldName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.field {
            Field::Part(part) => f.write_str(USUAL[*part as usize].1)?,
            Field::Header(name) => write!(f, "header:{name}")?,
            Field::Attribute(name) => write!(f, "attr:{name}")?,
        }
        // Only letters and digits matter, and without the rest several can be joined by commas.
        write!(f, "={}", plain(&self.name).collect::<String>())
    }
}

/// A field, and how good its name is: of two that a line has, the lower rank counts.
pub(super) type Ranked = (Field, usize);

/// Looks fields up by name, whatever its letter case and punctuation. Each name's beginnings are held too.
#[derive(Debug, Default)]
pub(super) struct Names(HashMap<String, Option<Ranked>>);

impl Names {
    /// Of headers and attributes it knows the user agent, forwarded-for, and those that the rules read.
    pub fn new(rules: &Rules, given: &[FieldName]) -> Self {
        let mut names = Self::default();
        let policy = rules.policy();
        let identity = [&policy.identity_headers.user, &policy.identity_headers.tier].into_iter().flatten();
        let always = ["user-agent", "x-forwarded-for", policy.client_ip_header()];
        for header in rules.recorded().headers.iter().chain(identity).map(String::as_str).chain(always) {
            let usual = ["http", "request.headers", "headers", "ClientRequest", ""].map(|lead| [lead, header].concat());
            names.add(&Field::Header(header.into()), usual.iter().map(String::as_str));
        }
        for attribute in &rules.recorded().attributes {
            names.add(&Field::Attribute(attribute.clone()), [attribute.as_str()]);
        }
        for (part, _, usual) in USUAL {
            names.add(&Field::Part(part), usual.split(' '));
        }
        for usual in names.0.values_mut() {
            usual.take_if(|(field, _)| given.iter().any(|given| given.field == *field));
        }
        for FieldName { field, name } in given {
            names.add(field, [name.as_str()]);
        }
        names
    }

    fn add<'a>(&mut self, field: &Field, names: impl IntoIterator<Item = &'a str>) {
        for (rank, name) in names.into_iter().enumerate() {
            let name: String = plain(name).collect();
            for (end, _) in name.char_indices() {
                self.0.entry(name[..end].into()).or_default();
            }
            self.0.insert(name, Some((field.clone(), rank)));
        }
    }

    /// By a name that is already [`plain`].
    pub fn get(&self, plain_name: &str) -> Option<&Ranked> {
        self.starting_with(plain_name).flatten()
    }

    /// `None` if no name starts like this, and else the field of just this name, if there is one.
    pub fn starting_with(&self, plain_start: &str) -> Option<Option<&Ranked>> {
        self.0.get(plain_start).map(Option::as_ref)
    }
}

/// Letters and digits alone, so that `client_ip`, `ClientIP` and `Client IP` are one name.
pub(super) fn plain(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
}
