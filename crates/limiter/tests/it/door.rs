//! An app's two calls about the login `password`, as the login tests make them.

use crate::rig::*;
use policy::Outcome;
use serde_json::{Value, json};
use std::{net::IpAddr, sync::Arc};
use tidegate_limiter::{
    Lane, Tenant,
    logins::{Answer, Attempt},
};

pub const ALICE: &str = "alice@example.com";

/// A policy with one login, `password`.
pub fn login(fields: &str) -> String {
    format!("logins: [{{name: password, {fields}}}]")
}

pub fn from(nth: u16, account: &str) -> Attempt<'_> {
    at(nth_caller(nth), account)
}

pub fn at(peer: IpAddr, account: &str) -> Attempt<'_> {
    Attempt { account, peer, headers: &[], fingerprint: None }
}

#[derive(Clone)]
pub struct Door {
    pub lane: Lane,
    pub tenant: Arc<Tenant>,
}

impl Door {
    pub fn new(rig: &Rig, policy: &str) -> Self {
        Self { lane: rig.lane.clone(), tenant: tenant("shop", policy) }
    }

    pub async fn of(rig: &Rig, snapshot: &Snapshot) -> Self {
        Self { lane: rig.lane.clone(), tenant: rig.load(snapshot).await }
    }

    pub async fn answer(&self, attempt: Attempt<'_>, response: Option<&str>) -> Answer {
        self.lane.check_login(&self.tenant, &self.tenant.rules.policy().logins[0], &attempt, response).await
    }

    pub async fn check(&self, attempt: Attempt<'_>) -> Outcome {
        self.answer(attempt, None).await.outcome()
    }

    pub async fn report(&self, attempt: Attempt<'_>, success: bool) {
        let login = &self.tenant.rules.policy().logins[0];
        self.lane.report_login(&self.tenant, login, &attempt, success).await.unwrap();
    }

    /// Checks and, if it may, tries a password.
    pub async fn guess(&self, attempt: Attempt<'_>, is_right: bool) -> Outcome {
        let outcome = self.check(attempt).await;
        if outcome == Outcome::Allowed {
            self.report(attempt, is_right).await;
        }
        outcome
    }

    #[track_caller]
    pub fn fail(&self, attempt: Attempt<'_>) -> impl Future<Output = ()> {
        let place = std::panic::Location::caller();
        async move { assert_eq!(self.guess(attempt, false).await, Outcome::Allowed, "at {place}") }
    }

    #[track_caller]
    pub fn sign_in(&self, attempt: Attempt<'_>) -> impl Future<Output = ()> {
        let place = std::panic::Location::caller();
        async move { assert_eq!(self.guess(attempt, true).await, Outcome::Allowed, "at {place}") }
    }

    /// The challenge that the attempt must be given.
    pub async fn challenge(&self, attempt: Attempt<'_>) -> Value {
        match self.answer(attempt, None).await {
            Answer::Challenge(challenge) => json!(challenge),
            other => panic!("{other:?} is no challenge"),
        }
    }

    pub async fn check_solved(&self, attempt: Attempt<'_>, response: &str) -> Outcome {
        self.answer(attempt, Some(response)).await.outcome()
    }

    /// The `Retry-After` of an attempt that must be locked out.
    pub async fn locked_for(&self, attempt: Attempt<'_>) -> u64 {
        let response = self.answer(attempt, None).await.respond(None);
        assert_eq!(response.status(), 423);
        response.headers().get("retry-after").unwrap().to_str().unwrap().parse().unwrap()
    }
}
