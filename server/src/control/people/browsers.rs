//! Browsers that have signed in to an account before, whose attempts strangers cannot use up.
//!
//! The mark is bound to the password's hash. Whoever knew an old password has no edge at guessing the new.

use super::sessions;
use crate::{control::Control, http::Result};
use actix_web::{
    HttpRequest,
    cookie::{Cookie, time::Duration},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

const LIFETIME: Duration = Duration::days(365);

/// People may share a browser, so each has a cookie.
fn cookie_name(user: i64) -> String {
    format!("tidegate_known_{user}")
}

pub(super) async fn mark(control: &Control, user: i64) -> Result<Cookie<'static>> {
    let query = sqlx::query_scalar("SELECT coalesce(password_hash, '') FROM users WHERE id = $1").bind(user);
    let hash: String = query.fetch_one(&control.db).await?;
    let mark = BASE64_URL_SAFE_NO_PAD.encode(control.keyring.seal(hash.as_bytes(), Vec::new()));
    Ok(sessions::cookie(control, &cookie_name(user), mark, LIFETIME))
}

pub(super) fn is_known(control: &Control, request: &HttpRequest, user: i64, password_hash: &str) -> bool {
    let mark = request.cookie(&cookie_name(user)).and_then(|cookie| BASE64_URL_SAFE_NO_PAD.decode(cookie.value()).ok());
    mark.is_some_and(|mark| control.keyring.open(password_hash.as_bytes(), &mark).is_some())
}
