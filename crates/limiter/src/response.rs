//! A decision as HTTP: its status, headers and body.

use crate::{Decision, challenge::Challenge};
use actix_web::{
    HttpResponse,
    http::{
        StatusCode,
        header::{self, HeaderMap, HeaderName, HeaderValue},
    },
    web::{BufMut, BytesMut},
};
use policy::{
    Outcome, Rules, SECOND, Verdict,
    engine::Quota,
    review::{number_in_words, rate_in_words},
};
use serde::Serialize;

const LIMIT: HeaderName = HeaderName::from_static("x-ratelimit-limit");
const REMAINING: HeaderName = HeaderName::from_static("x-ratelimit-remaining");
const RESET: HeaderName = HeaderName::from_static("x-ratelimit-reset");
const RATE_LIMIT: HeaderName = HeaderName::from_static("ratelimit");
const POLICY: HeaderName = HeaderName::from_static("ratelimit-policy");

/// The check API's answer. For a refusal it is an RFC 9457 problem, fit to relay to the end user.
#[derive(Debug, Serialize)]
pub struct Body<'a> {
    pub allowed: bool,
    pub outcome: Outcome,
    #[serde(flatten)]
    pub standing: Option<Standing<'a>>,
    #[serde(flatten)]
    pub problem: Option<Problem<'a>>,
}

/// Where the caller stands under the rule that the answer describes.
#[derive(Debug, Serialize)]
pub struct Standing<'a> {
    pub rule: &'a str,
    pub limit: u64,
    pub remaining: u64,
    /// In seconds since the epoch. Absent if the request can never pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reset: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct Problem<'a> {
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub title: &'static str,
    pub status: u16,
    pub detail: String,
    #[serde(rename = "violated-policies", skip_serializing_if = "Vec::is_empty")]
    pub violated: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub documentation: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub challenge: Option<&'a Challenge>,
}

impl Problem<'_> {
    pub(crate) fn new(outcome: Outcome, detail: String) -> Self {
        let (kind, title) = match outcome {
            Outcome::Limited => ("https://iana.org/assignments/http-problem-types#quota-exceeded", "Too Many Requests"),
            _ => ("about:blank", status(outcome).canonical_reason().unwrap_or_default()),
        };
        let (status, retry_after) = (status(outcome).as_u16(), (outcome == Outcome::Unavailable).then_some(1));
        Self {
            kind,
            title,
            status,
            detail,
            violated: Vec::new(),
            window: None,
            retry_after,
            documentation: None,
            decision_id: None,
            report_url: None,
            challenge: None,
        }
    }
}

pub fn status(outcome: Outcome) -> StatusCode {
    match outcome {
        Outcome::Allowed => StatusCode::OK,
        Outcome::Limited => StatusCode::TOO_MANY_REQUESTS,
        Outcome::Blocked | Outcome::Challenge => StatusCode::FORBIDDEN,
        Outcome::Locked => StatusCode::LOCKED,
        Outcome::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
    }
}

/// The answer when there can be no decision at all.
pub fn unavailable(detail: String) -> HttpResponse {
    let outcome = Outcome::Unavailable;
    Body { allowed: false, outcome, standing: None, problem: Some(Problem::new(outcome, detail)) }.respond()
}

impl Body<'_> {
    pub(crate) fn respond(&self) -> HttpResponse {
        let mut json = Vec::with_capacity(if self.allowed { 160 } else { 768 });
        serde_json::to_writer(&mut json, self).expect("the body is a plain record");
        let mut response = HttpResponse::with_body(status(self.outcome), json).map_into_boxed_body();
        let headers = response.headers_mut();
        headers.insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static(if self.allowed { "application/json" } else { "application/problem+json" }),
        );
        if let Some(problem) = &self.problem {
            headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
            problem.retry_after.map(|seconds| headers.insert(header::RETRY_AFTER, seconds.into()));
        }
        response
    }
}

/// Rounded up, so that waiting this long is enough.
fn wait_seconds(quota: &Quota) -> Option<u64> {
    quota.wait.map(|wait| wait.div_ceil(SECOND).max(1))
}

fn reset_at(quota: &Quota) -> Option<u64> {
    quota.wait.map(|wait| (quota.now + wait).div_ceil(SECOND))
}

impl Decision {
    pub fn respond(&self) -> HttpResponse {
        let mut response = self.body().respond();
        self.write_headers(response.headers_mut());
        response
    }

    pub fn body(&self) -> Body<'_> {
        let (outcome, quota) = (self.verdict.outcome, self.verdict.quota.as_ref());
        let standing = quota.map(|quota| Standing {
            rule: self.rule_name(quota.rule),
            limit: quota.meter.limit(),
            remaining: quota.remaining,
            reset: reset_at(quota),
        });
        let problem = (outcome != Outcome::Allowed).then(|| {
            let plain = Problem::new(outcome, detail(&self.tenant.rules, &self.verdict, self.cost));
            Problem {
                violated: self.verdict.violated.iter().map(|rule| self.rule_name(*rule)).collect(),
                window: quota.map(|quota| quota.meter.window_seconds(quota.now)),
                retry_after: quota.map_or(plain.retry_after, wait_seconds),
                documentation: self.tenant.rules.policy().documentation_url.as_deref(),
                decision_id: self.id.as_deref(),
                report_url: self.report_url(),
                challenge: self.challenge.as_deref(),
                ..plain
            }
        });
        Body { allowed: problem.is_none(), outcome, standing, problem }
    }

    /// The rate-limit headers, if a rule limits the caller, and the cookie of a challenge just solved.
    pub fn write_headers(&self, headers: &mut HeaderMap) {
        if let Some(cookie) = &self.clearance {
            headers.append(header::SET_COOKIE, cookie.clone());
        }
        let Some(quota) = &self.verdict.quota else { return };
        let (name, limit) = (self.rule_name(quota.rule), quota.meter.limit());
        let mut values = Values(BytesMut::with_capacity(2 * name.len() + 128));
        headers.insert(LIMIT, values.number("", limit).take());
        headers.insert(REMAINING, values.number("", quota.remaining).take());
        headers.insert(
            POLICY,
            values.quoted(name).number(";q=", limit).number(";w=", quota.meter.window_seconds(quota.now)).take(),
        );
        values.quoted(name).number(";r=", quota.remaining);
        wait_seconds(quota).map(|wait| values.number(";t=", wait));
        headers.insert(RATE_LIMIT, values.take());
        reset_at(quota).map(|reset| headers.insert(RESET, values.number("", reset).take()));
    }

    fn rule_name(&self, index: u16) -> &str {
        &self.tenant.rules.rule(index).name
    }
}

/// What can be said of an outcome by itself.
pub fn plain_detail(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Allowed => "The request is allowed.",
        Outcome::Unavailable => "The rate limiter is unavailable for a moment. Please try again.",
        Outcome::Challenge => "Please solve a challenge to go on.",
        Outcome::Locked => "There have been too many attempts to sign in to this account.",
        Outcome::Limited | Outcome::Blocked => "Your requests are blocked.",
    }
}

/// The outcome in plain words, for the person who made the request.
pub fn detail(rules: &Rules, verdict: &Verdict, cost: u64) -> String {
    let (Outcome::Limited, Some(quota)) = (verdict.outcome, &verdict.quota) else {
        return plain_detail(verdict.outcome).into();
    };
    let rule = rules.rule(quota.rule);
    let rate = rate_in_words(policy::Limit::Count(quota.meter.limit()), rule.window);
    match wait_seconds(quota) {
        Some(wait) if quota.shut_out => {
            format!(
                "You have kept going over the limit of {rate}, and must now wait. Try again in {}.",
                wait_in_words(wait)
            )
        }
        Some(wait) if rule.is_per_caller() => {
            format!("You have reached the limit of {rate}. Try again in {}.", wait_in_words(wait))
        }
        Some(wait) => format!("The service has reached its limit of {rate}. Try again in {}.", wait_in_words(wait)),
        None if quota.meter.capacity() == 0 => "The limit for this request is 0, so waiting will not help.".into(),
        None => {
            let (cost, most) = (number_in_words(cost), number_in_words(quota.meter.capacity()));
            format!(
                "This request costs {cost}, but the limit never allows more than {most} at once, so waiting will not help."
            )
        }
    }
}

/// Rounded up to a unit that a person would use.
pub fn wait_in_words(seconds: u64) -> String {
    let (count, unit) = match seconds {
        0..=120 => (seconds, "second"),
        121..=7_200 => (seconds.div_ceil(60), "minute"),
        7_201..=172_800 => (seconds.div_ceil(3_600), "hour"),
        _ => (seconds.div_ceil(86_400), "day"),
    };
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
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

/// A small page for end users. All three arguments are HTML.
pub fn page(title: &str, style: &str, content: &str) -> String {
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="robots" content="noindex">
<link rel="icon" href="data:,">
{style}
<title>{title}</title>
<main>
<h1>{title}</h1>
{content}
</main>
</html>
"#
    )
}
