//! Tidegate's own limiter, guarding Tidegate's own doors.

use super::{browsers, passwords};
use crate::{
    control::Control,
    http::{Error, Result},
};
use actix_web::{
    HttpRequest,
    http::{StatusCode, header},
};
use limiter::{Keyring, Tenant};
use policy::{KeyPart, Outcome, Policy, Proxy, Request, read};
use std::{borrow::Cow, net::Ipv4Addr, sync::Arc};

/// Without Redis each process counts by itself, so that operators can still sign in to mend it.
/// One address cannot lock an account's owner out: it is stopped long before the account is. Many
/// can, but not out of a browser that the owner has used, which has a door of its own.
const POLICY: &str = "
on_store_failure: local
rules:
  - {name: guesses, match: {paths: [/password]}, key: [ip, 'attr:account'], limit: 10, window: 15m}
  - {name: account, match: {paths: [/password]}, key: ['attr:account'], limit: 100, window: 1h}
  - {name: known, match: {paths: [/known-browser]}, key: ['attr:account'], limit: 10, window: 15m}
  - {name: reports, match: {paths: [/report]}, key: [ip], limit: 20, window: 10m}
  - {name: address, key: [ip, path], limit: 300, window: 5m}
";

pub fn rules(trusted_proxies: &[Proxy], keyring: &Keyring) -> Arc<Tenant> {
    let policy = Policy {
        trusted_proxies: trusted_proxies.into(),
        ..read::yaml(POLICY).expect("every sign-in test reads this")
    };
    Tenant::built_in("sign-in", policy, keyring)
}

/// An attempt at one of the doors, which are named like paths.
struct Attempt<'a> {
    control: &'a Control,
    http: &'a HttpRequest,
    door: &'a str,
    forwarded: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    account: [(Cow<'a, str>, Cow<'a, str>); 1],
}

impl<'a> Attempt<'a> {
    fn new(control: &'a Control, http: &'a HttpRequest, door: &'a str, account: &'a str) -> Self {
        let lines = http
            .headers()
            .get_all("x-forwarded-for")
            .map(|line| ("x-forwarded-for".into(), String::from_utf8_lossy(line.as_bytes())));
        Self { control, http, door, forwarded: lines.collect(), account: [("account".into(), account.into())] }
    }

    fn request(&self) -> Request<'_> {
        let peer = self.http.peer_addr().map_or(Ipv4Addr::LOCALHOST.into(), |peer| peer.ip());
        Request {
            headers: &self.forwarded,
            attributes: &self.account,
            ..Request::new("POST", self.door, peer, self.control.limiter().clock().now())
        }
    }

    async fn charge(&self) -> Result<()> {
        let verdict = self.control.lane.decide(self.control.sign_in_throttle.clone(), &self.request()).await.verdict;
        if verdict.outcome == Outcome::Allowed {
            return Ok(());
        }
        let seconds = verdict.quota.and_then(|quota| quota.wait).unwrap_or(0).div_ceil(policy::SECOND).max(1);
        let detail =
            format!("There have been too many attempts. Try again in {}.", limiter::response::wait_in_words(seconds));
        Err(Error::new(StatusCode::TOO_MANY_REQUESTS, detail).with_header(header::RETRY_AFTER, seconds))
    }

    /// Only failures in a row count against an account.
    async fn forgive(&self) {
        let (tenant, request) = (&self.control.sign_in_throttle, self.request());
        let plan = policy::plan(&tenant.rules, &request);
        let of_account =
            plan.steps.iter().filter(|step| tenant.rules.rule(step.rule).key.iter().any(KeyPart::can_be_missing));
        let counters: Vec<_> = of_account.filter_map(|step| Some(plan.charge.ops[usize::from(step.op?)])).collect();
        let _ = self.control.lane.reset(tenant, &counters).await;
    }
}

/// Counts a call that needs no credentials against its address.
pub async fn admit(control: &Control, http: &HttpRequest, door: &str) -> Result<()> {
    Attempt::new(control, http, door, "").charge().await
}

/// The id of the enabled user whose password this is. The attempt is charged before it is judged,
/// so that guesses made at the same moment cannot overrun the limit.
pub(super) async fn try_password(
    control: &Control,
    http: &HttpRequest,
    email: &str,
    password: &str,
) -> Result<Option<i64>> {
    let email = email.trim().to_lowercase();
    let query = sqlx::query_as(
        "SELECT id, password_hash FROM users WHERE email = $1 AND NOT disabled AND password_hash IS NOT NULL",
    );
    let account: Option<(i64, String)> = query.bind(&email).fetch_optional(&control.db).await?;
    let is_known = account.as_ref().is_some_and(|(id, hash)| browsers::is_known(control, http, *id, hash));
    let attempt = Attempt::new(control, http, if is_known { "/known-browser" } else { "/password" }, &email);
    attempt.charge().await?;
    let (id, hash) = account.unzip();
    if !passwords::verify(password, hash).await? {
        return Ok(None);
    }
    attempt.forgive().await;
    Ok(id)
}
