//! Browsers that have signed in to an account before, whose attempts strangers cannot use up.
//!
//! The mark is bound to the password's hash. Whoever knew an old password has no edge at guessing the new.

use super::Sessions;
use crate::error::Result;
use actix_web::{
    HttpRequest,
    cookie::{Cookie, time::Duration},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use db::UserId;

const LIFETIME: Duration = Duration::days(365);

/// People may share a browser, so each has a cookie.
fn cookie_name(user: UserId) -> String {
    format!("tidegate_known_{user}")
}

impl Sessions {
    pub(super) async fn mark_browser(&self, user: UserId) -> Result<Cookie<'static>> {
        let hash = db::users::account_of(&self.db, user).await?.credentials.password_hash.unwrap_or_default();
        let mark = BASE64_URL_SAFE_NO_PAD.encode(self.keyring.seal(hash.as_bytes(), Vec::new()));
        Ok(self.cookie(&cookie_name(user), mark, LIFETIME))
    }

    pub(super) fn knows_browser(&self, request: &HttpRequest, user: UserId, password_hash: &str) -> bool {
        let mark =
            request.cookie(&cookie_name(user)).and_then(|cookie| BASE64_URL_SAFE_NO_PAD.decode(cookie.value()).ok());
        mark.is_some_and(|mark| self.keyring.open(password_hash.as_bytes(), &mark).is_some())
    }
}
