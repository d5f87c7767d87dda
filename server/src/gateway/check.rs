//! The check API: an app describes a request as JSON, and is told what to do with it.

use super::{
    check_key,
    json::{self, Fields, MAX_BODY_BYTES, Text, text},
};
use crate::{
    error::{Error, Result},
    http::Body,
};
use actix_web::{HttpRequest, HttpResponse, web::Data};
use limiter::{Denied, Lane, challenge::RESPONSE_HEADER, response};
use policy::Request;
use serde::Deserialize;

pub(super) async fn check(http: HttpRequest, lane: Data<Lane>, body: Body) -> Result<HttpResponse> {
    let tenant = match lane.limiter().authenticate(&http.match_info()[0], check_key(&http)) {
        Ok(tenant) => tenant,
        Err(denied) => return turn_away(denied),
    };
    let (bytes, mut mended) = (body.bytes(MAX_BODY_BYTES).await?, String::new());
    let mut check: CheckRequest = json::parse(&bytes, &mut mended)?;
    if let Some(Text(response)) = check.challenge_response.take() {
        check.headers.0.insert(0, (RESPONSE_HEADER.into(), response));
    }
    let request = Request {
        host: text(&check.host),
        headers: &check.headers.0,
        attributes: &check.attributes.0,
        user: text(&check.user),
        tier: text(&check.tier),
        cost: check.cost.unwrap_or(1),
        peek: check.peek.unwrap_or(false),
        ..Request::new(
            text(&check.method).unwrap_or("GET"),
            text(&check.path).unwrap_or("/"),
            json::peer(&check.ip)?,
            lane.limiter().clock().now(),
        )
    };
    Ok(lane.decide(tenant, &request).await.respond())
}

pub(super) fn turn_away(denied: Denied) -> Result<HttpResponse> {
    match denied {
        Denied::BadKey => Err(Error::unauthenticated(denied.to_string())),
        Denied::NoRules => Ok(response::unavailable(denied.to_string())),
    }
}

/// A misspelled field is an error, since ignoring `usr` would quietly count everyone as anonymous.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckRequest<'a> {
    #[serde(borrow)]
    ip: Text<'a>,
    method: Option<Text<'a>>,
    path: Option<Text<'a>>,
    host: Option<Text<'a>>,
    user: Option<Text<'a>>,
    tier: Option<Text<'a>>,
    #[serde(default)]
    headers: Fields<'a>,
    #[serde(default)]
    attributes: Fields<'a>,
    cost: Option<u64>,
    peek: Option<bool>,
    challenge_response: Option<Text<'a>>,
}
