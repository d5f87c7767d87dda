//! What a front end knows about a request.

use crate::Micros;
use std::{borrow::Cow, net::IpAddr};

/// Names and values, in the order in which they came. A name may repeat.
pub type Fields<'a> = [(Cow<'a, str>, Cow<'a, str>)];

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub method: &'a str,
    /// As it was sent, with any query.
    pub path: &'a str,
    pub host: Option<&'a str>,
    /// The address that connected, which may be a proxy's.
    pub peer: IpAddr,
    pub headers: &'a Fields<'a>,
    pub attributes: &'a Fields<'a>,
    /// The user and tier that the asking app vouches for.
    pub user: Option<&'a str>,
    pub tier: Option<&'a str>,
    /// Who the request's token says that the caller is, if it was verified.
    pub token: Option<&'a Identity>,
    /// Zero asks whether one more would pass, as `peek` does.
    pub cost: u64,
    pub peek: bool,
    /// The caller has solved a challenge, so lists that challenge let it by.
    pub cleared: bool,
    /// The method that a preflight announced, for a request whose headers are no longer there to tell.
    pub preflight_for: Option<&'a str>,
    /// For telling what has expired. Counters go by their store's time.
    pub now: Micros,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub user: String,
    /// One name, or several with commas between them.
    pub tier: Option<String>,
}

impl<'a> Request<'a> {
    /// An anonymous request that costs 1.
    pub fn new(method: &'a str, path: &'a str, peer: IpAddr, now: Micros) -> Self {
        Self {
            method,
            path,
            host: None,
            peer,
            headers: &[],
            attributes: &[],
            user: None,
            tier: None,
            token: None,
            cost: 1,
            peek: false,
            cleared: false,
            preflight_for: None,
            now,
        }
    }

    /// Whether it is a question, which spends nothing.
    pub fn only_asks(&self) -> bool {
        self.peek || self.cost == 0
    }

    /// The non-blank lines of a header.
    pub fn header_lines<'n>(&self, name: &'n str) -> impl DoubleEndedIterator<Item = &'a str> + use<'a, 'n> {
        let named = self.headers.iter().filter(move |(own, _)| own.eq_ignore_ascii_case(name));
        named.filter_map(|(_, value)| non_blank(value))
    }

    pub fn header(&self, name: &str) -> Option<&'a str> {
        self.header_lines(name).next()
    }

    pub(crate) fn attribute_values<'n>(&self, name: &'n str) -> impl Iterator<Item = &'a str> + use<'a, 'n> {
        self.attributes.iter().filter(move |(own, _)| own == name).filter_map(|(_, value)| non_blank(value))
    }
}

/// A blank value is no value, so that nobody shares an empty key.
pub(crate) fn non_blank(text: &str) -> Option<&str> {
    Some(text.trim_ascii()).filter(|text| !text.is_empty())
}
