//! Tidegate's own limiter, guarding the calls that need no credentials.

use crate::error::{Error, Kind, Result};
use actix_web::HttpRequest;
use limiter::{Lane, Tenant, response::wait_in_words};
use policy::{KeyPart, Outcome, Policy, Proxy, Request, read};
use std::{borrow::Cow, net::Ipv4Addr, sync::Arc};

/// Without Redis each process counts by itself, so that operators can still sign in to mend it.
/// One address cannot lock an account's owner out: it is stopped long before the account is. Many
/// can, but not out of a browser that the owner has used, which is counted apart.
const POLICY: &str = "
on_store_failure: local
rules:
  - {name: guesses, match: {paths: [/password]}, key: [ip, 'attr:account'], limit: 10, window: 15m}
  - {name: account, match: {paths: [/password]}, key: ['attr:account'], limit: 100, window: 1h}
  - {name: known, match: {paths: [/known-browser]}, key: ['attr:account'], limit: 10, window: 15m}
  - {name: reports, match: {paths: [/report]}, key: [ip], limit: 20, window: 10m}
  - {name: address, key: [ip, path], limit: 300, window: 5m}
";

pub struct Throttle {
    lane: Lane,
    rules: Arc<Tenant>,
}

/// One try at an action. Actions are named like paths.
pub struct Attempt<'a> {
    throttle: &'a Throttle,
    http: &'a HttpRequest,
    action: &'a str,
    forwarded: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    account: [(Cow<'a, str>, Cow<'a, str>); 1],
}

impl Throttle {
    pub fn new(lane: Lane, trusted_proxies: &[Proxy]) -> Self {
        let policy = read::yaml(POLICY).expect("every sign-in test reads this");
        let policy = Policy { trusted_proxies: trusted_proxies.into(), ..policy };
        Self { rules: Tenant::built_in("sign-in", policy, &lane.limiter().config().keyring), lane }
    }

    /// Counts a call against its address.
    pub async fn admit(&self, http: &HttpRequest, action: &str) -> Result<()> {
        self.attempt(http, action, "").charge().await
    }

    pub fn attempt<'a>(&'a self, http: &'a HttpRequest, action: &'a str, account: &'a str) -> Attempt<'a> {
        let lines = http.headers().get_all("x-forwarded-for");
        let forwarded =
            lines.map(|line| ("x-forwarded-for".into(), String::from_utf8_lossy(line.as_bytes()))).collect();
        Attempt { throttle: self, http, action, forwarded, account: [("account".into(), account.into())] }
    }
}

impl Attempt<'_> {
    fn request(&self) -> Request<'_> {
        let peer = self.http.peer_addr().map_or(Ipv4Addr::LOCALHOST.into(), |peer| peer.ip());
        let bare = Request::new("POST", self.action, peer, self.throttle.lane.limiter().clock().now());
        Request { headers: &self.forwarded, attributes: &self.account, ..bare }
    }

    pub async fn charge(&self) -> Result<()> {
        let verdict = self.throttle.lane.decide(self.throttle.rules.clone(), &self.request()).await.verdict;
        if verdict.outcome == Outcome::Allowed {
            return Ok(());
        }
        let seconds = verdict.quota.and_then(|quota| quota.wait).unwrap_or(0).div_ceil(policy::SECOND).max(1);
        let detail = format!("There have been too many attempts. Try again in {}.", wait_in_words(seconds));
        Err(Error::new(Kind::Throttled { seconds: Some(seconds) }, detail))
    }

    /// Only failures in a row count against an account.
    pub async fn forgive(&self) {
        let Throttle { lane, rules: tenant } = self.throttle;
        let plan = policy::plan(&tenant.rules, &self.request());
        let is_of_account = |rule| tenant.rules.rule(rule).key.iter().any(KeyPart::can_be_missing);
        let steps = plan.steps.iter().filter(|step| is_of_account(step.rule));
        let counters: Vec<_> = steps.filter_map(|step| Some(plan.charge.ops[usize::from(step.op?)])).collect();
        let _ = lane.reset(tenant, &counters).await;
    }
}
