//! The rate-limit headers: the customary three, and those of the IETF's draft.

use super::{reset_at, wait_seconds};
use crate::Decision;
use actix_web::{
    http::header::{self, HeaderMap, HeaderName, HeaderValue},
    web::{BufMut, BytesMut},
};
use policy::Outcome;

const LIMIT: HeaderName = HeaderName::from_static("x-ratelimit-limit");
const REMAINING: HeaderName = HeaderName::from_static("x-ratelimit-remaining");
const RESET: HeaderName = HeaderName::from_static("x-ratelimit-reset");
const RATE_LIMIT: HeaderName = HeaderName::from_static("ratelimit");
const POLICY: HeaderName = HeaderName::from_static("ratelimit-policy");

impl Decision {
    /// The rate-limit headers, if a rule limits the caller; what a page needs to read them; and the cookie of a challenge just solved.
    pub fn write_headers(&self, headers: &mut HeaderMap) {
        if let Some(cookie) = &self.clearance {
            headers.append(header::SET_COOKIE, cookie.clone());
        }
        match &self.cors {
            Some(cors) if self.verdict.outcome != Outcome::Allowed => cors.allow(headers),
            Some(cors) if self.verdict.quota.is_some() => cors.expose(headers),
            _ => {}
        }
        let Some(quota) = &self.verdict.quota else { return };
        let (name, limit) = (self.rule_name(quota.rule), quota.meter.capacity());
        let mut values = Values(BytesMut::with_capacity(2 * name.len() + 128));
        headers.insert(LIMIT, values.number("", limit).take());
        headers.insert(REMAINING, values.number("", quota.remaining).take());
        headers.insert(
            POLICY,
            values.quoted(name).number(";q=", limit).number(";w=", quota.meter.capacity_seconds(quota.now)).take(),
        );
        values.quoted(name).number(";r=", quota.remaining);
        wait_seconds(quota).map(|wait| values.number(";t=", wait));
        headers.insert(RATE_LIMIT, values.take());
        reset_at(quota).map(|reset| headers.insert(RESET, values.number("", reset).take()));
    }
}

/// Cuts all header values from one allocation.
struct Values(BytesMut);

impl Values {
    fn quoted(&mut self, name: &str) -> &mut Self {
        [b"\"", name.as_bytes(), b"\""].into_iter().for_each(|bytes| self.0.put_slice(bytes));
        self
    }

    fn number(&mut self, lead: &str, number: u64) -> &mut Self {
        self.0.put_slice(lead.as_bytes());
        self.0.put_slice(itoa::Buffer::new().format(number).as_bytes());
        self
    }

    fn take(&mut self) -> HeaderValue {
        HeaderValue::from_maybe_shared(self.0.split().freeze()).expect("rule names are plain ASCII")
    }
}
