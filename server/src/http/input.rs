//! What callers send: query strings, the parts of paths, and the checks on their fields.

use super::{Error, Result};
use actix_web::HttpRequest;
use chrono::{DateTime, Datelike, Utc};
use policy::{Problem, read};
use serde::de::DeserializeOwned;
use std::ops::Deref;

/// Makes an extractor of a function that needs to wait for nothing.
macro_rules! from_request {
    ($extractor:ty $(where $generic:ident)?, |$request:ident, $payload:pat_param| $make:expr) => {
        impl$(<$generic: serde::de::DeserializeOwned>)? actix_web::FromRequest for $extractor {
            type Error = $crate::http::Error;
            type Future = std::future::Ready<$crate::http::Result<Self>>;

            fn from_request($request: &actix_web::HttpRequest, $payload: &mut actix_web::dev::Payload) -> Self::Future {
                std::future::ready($make)
            }
        }
    };
}
pub(super) use from_request;

/// UTF-8, or whatever a byte order mark says.
pub fn decode_text(bytes: &[u8]) -> Result<String, &'static str> {
    match encoding_rs::UTF_8.decode(bytes) {
        (_, _, true) => Err("The text is not UTF-8; save it in that encoding."),
        (text, ..) => Ok(text.into()),
    }
}

pub fn field_problem(error: serde_path_to_error::Error<serde_json::Error>) -> Problem {
    let steps = error.path().iter().map(|step| step.to_string());
    let pointer: String =
        steps.fold(String::new(), |pointer, step| read::pointer_to(&pointer, step.trim_matches(['[', ']'])));
    let message = error.into_inner().to_string();
    match message.strip_prefix("missing field `") {
        Some(field) => {
            Problem::new(format!("{pointer}/{}", field.split('`').next().unwrap_or_default()), "is required")
        }
        None if pointer.ends_with("_at") && !message.starts_with("unknown field") => {
            Problem::new(pointer, "must be a time with its zone, such as 2027-01-31T09:00:00Z")
        }
        None => match message.rsplit_once(", expected ").map(|(_, rust_type)| rust_type) {
            Some("f64") => Problem::new(pointer, "must be a number, such as 0.5"),
            Some("i32" | "i64" | "u32" | "u64") if message.starts_with("invalid value") => {
                Problem::new(pointer, "is out of range")
            }
            Some("i32" | "i64" | "u32" | "u64") => Problem::new(pointer, "must be a whole number"),
            _ => Problem::new(pointer, message),
        },
    }
}

pub struct Query<T>(pub T);

from_request!(Query<T> where T, |request, _| Self::parse(request));

impl<T: DeserializeOwned> Query<T> {
    pub(super) fn parse(request: &HttpRequest) -> Result<Self> {
        let query = request.query_string();
        if query.contains("%00") {
            return Err(Error::bad_request("The query must not hold NUL characters."));
        }
        let pairs = serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(query.as_bytes()));
        serde_path_to_error::deserialize(pairs).map(Self).map_err(|error| {
            if let Some(field) = error.inner().to_string().strip_prefix("missing field ") {
                return Error::bad_request(format!("The query's {field} is required."));
            }
            let is_time = matches!(error.path().to_string().as_str(), "from" | "to");
            let hint = if is_time { "; write times as 2027-01-31T09:00:00Z" } else { "" };
            Error::bad_request(format!("The query's `{}` is not understood: {}{hint}.", error.path(), error.inner()))
        })
    }
}

impl<T> Deref for Query<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// The path's last parameter.
pub struct Name(pub String);

from_request!(Name, |request, _| Ok(Self(last_parameter(request).replace('\0', "?"))));

/// The path's last parameter, as a number. Anything else becomes one that nothing has.
pub struct Id(pub i64);

from_request!(Id, |request, _| Ok(Self(last_parameter(request).parse().unwrap_or(-1))));

fn last_parameter(request: &HttpRequest) -> &str {
    request.match_info().iter().last().map_or("", |(_, value)| value)
}

/// Collects what is wrong with a request's fields, so that one answer names it all.
#[derive(Default)]
pub struct Checks(Vec<Problem>);

impl Checks {
    pub fn that(&mut self, holds: bool, pointer: &str, detail: impl Into<String>) {
        if !holds && self.0.len() < read::MAX_PROBLEMS {
            self.0.push(Problem::new(pointer, detail));
        }
    }

    pub fn passes<T>(&mut self, pointer: &str, result: Result<T, String>) -> Option<T> {
        result.map_err(|detail| self.that(false, pointer, detail)).ok()
    }

    /// Text that is not blank, trimmed.
    pub fn text(&mut self, pointer: &str, text: &str, most: usize) -> String {
        let text = text.trim();
        self.that((1..=most).contains(&text.chars().count()), pointer, format!("must be 1 to {most} characters long"));
        self.that(
            !text.contains(|c: char| c.is_control() && !c.is_whitespace()),
            pointer,
            "must not hold control characters",
        );
        text.into()
    }

    /// [`Self::text`] on one line.
    pub fn name(&mut self, pointer: &str, text: &str) -> String {
        self.that(!text.trim().contains(['\n', '\r', '\t']), pointer, "must be one line");
        self.text(pointer, text, 100)
    }

    /// Blank is the same as absent.
    pub fn remark(&mut self, pointer: &str, text: Option<&str>) -> Option<String> {
        text.filter(|text| !text.trim().is_empty()).map(|text| self.text(pointer, text, 1_000))
    }

    /// In lower case.
    pub fn email(&mut self, pointer: &str, text: &str) -> String {
        let email = text.trim().to_lowercase();
        let well_formed = email
            .split_once('@')
            .is_some_and(|(name, domain)| !name.is_empty() && !domain.is_empty() && !domain.contains('@'));
        let plain = email.len() <= 254 && !email.contains(|c: char| c.is_whitespace() || c.is_control());
        self.that(well_formed && plain, pointer, "must be a mail address");
        email
    }

    pub fn future(&mut self, pointer: &str, time: Option<DateTime<Utc>>) {
        self.that(time.is_none_or(|time| time > Utc::now()), pointer, "must be in the future");
        self.that(time.is_none_or(|time| time.year() <= 9999), pointer, "must be before the year 10000");
    }

    pub fn finish(self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(Error::invalid(self.0)) }
    }
}
