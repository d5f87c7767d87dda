//! A script that reaches Redis twice must act once.

use super::{
    Attempt,
    names::{AttemptKeys, RecordNames},
    records::{CHECK, Call, REPORT, TRACK},
};
use crate::{Config, Limiter, Tenant, challenge::Solution};
use policy::{Request, SECOND};
use std::time::Duration;

#[tokio::test]
async fn a_repeated_call_reserves_spends_and_counts_once() {
    let redis = testkit::Redis::start();
    let config = Config::new(&redis.url, "the secret of the limiter's tests").unwrap();
    let config = Config { decision_timeout: Duration::from_secs(30), enforces: false, ..config };
    config.clock.inject(SECOND);
    let policy = policy::read::yaml("logins: [{name: password, challenge_after: 0, lock_after: 2}]").unwrap();
    let tenant = Tenant::built_in("shop", policy, &config.keyring);
    let (lane, login) = (Limiter::start(config).lane(), &tenant.rules.policy().logins[0]);

    let attempt = Attempt { account: "ada", peer: [198, 51, 100, 7].into(), headers: &[], fingerprint: None };
    let caller = tenant.rules.plan_with_caller(&Request::new("POST", "/", attempt.peer, SECOND)).1;
    let keys = AttemptKeys::new(RecordNames::new(&tenant, &login.name), login, &attempt, &caller);
    let call = |id: &str| keys.declare(Call::new(&lane, &tenant)).with("id", id).with("success", false);
    let check = async |id| {
        let solution = Solution { id: "solved".into(), expires: 60 * SECOND };
        call(id).solution(Some(&solution)).run::<(String, u64)>(&CHECK).await.unwrap()
    };
    for _ in 0..2 {
        assert_eq!(check("check").await, ("allowed".into(), 0));
    }
    for script in [&REPORT, &REPORT, &TRACK, &TRACK] {
        call("result").run::<()>(script).await.unwrap();
    }
    assert_eq!(check("another").await, ("challenge".into(), 1));
}
