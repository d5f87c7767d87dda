//! What a caller is told: the body and the headers.

use crate::rig::*;
use policy::Request;
use serde_json::{Value, json};
use tidegate_limiter::{Decision, Refusal};

fn headers(decision: &Decision) -> Value {
    let response = decision.respond();
    response.headers().iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap())).collect()
}

#[tokio::test]
async fn an_answer_says_where_the_caller_stands() {
    let rig = Rig::new();
    let policy = format!("documentation_url: https://example.com/limits\n{}", per_ip("limit: 1, window: 1m"));
    let tenant = rig.load(&Snapshot::new("shop", 3, &policy)).await;
    let allowed = decide(&rig.lane, &tenant).await;
    assert_eq!(
        json!(allowed.body()),
        json!({"allowed": true, "outcome": "allowed", "rule": "api", "limit": 1, "remaining": 0, "reset": 1_801_440_060})
    );

    rig.at(15.5);
    let refused = decide(&rig.lane, &tenant).await;
    let id = refused.id.as_deref().unwrap();
    assert_eq!(
        json!(refused.body()),
        json!({
            "allowed": false, "outcome": "limited", "rule": "api", "limit": 1, "remaining": 0, "reset": 1_801_440_060,
            "type": "https://iana.org/assignments/http-problem-types#quota-exceeded",
            "title": "Too Many Requests", "status": 429, "violated-policies": ["api"], "window": 60, "retry_after": 45,
            "detail": "You have reached the limit of 1 a minute. Try again in 45 seconds.",
            "documentation": "https://example.com/limits",
            "decision_id": id, "report_url": format!("https://limits.example.com/public/report/shop/{id}"),
        })
    );
    assert_eq!(
        headers(&refused),
        json!({
            "content-type": "application/problem+json", "cache-control": "no-store", "retry-after": "45",
            "x-ratelimit-limit": "1", "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1801440060",
            "ratelimit": "\"api\";r=0;t=45", "ratelimit-policy": "\"api\";q=1;w=60",
        })
    );

    let keyring = &rig.limiter.config().keyring;
    let refusal = Refusal::open(id, keyring, &tenant.salt()).unwrap();
    assert_eq!((refusal.version, refusal.subject().to_string()), (3, "198.51.100.7".into()));
    assert_eq!(Refusal::open(id, keyring, &[0; 16]), None, "an id opens only for its own tenant");
}

#[tokio::test]
async fn a_short_wait_is_rounded_up() {
    let (rig, tenant) =
        (Rig::new(), tenant("shop", &per_ip("limit: 4, window: 1s, algorithm: token_bucket, burst: 1")));
    decide(&rig.lane, &tenant).await;
    assert_eq!(headers(&decide(&rig.lane, &tenant).await)["retry-after"], "1");
}

#[tokio::test]
async fn the_wait_is_that_of_the_rule_that_lasts_longest() {
    let policy = "rules:
      - {name: burst, key: [ip], limit: 2, window: 10s, algorithm: fixed_window}
      - {name: hourly, key: [ip], limit: 4, window: 1h, algorithm: fixed_window}";
    let (rig, tenant) = (Rig::new(), tenant("shop", policy));
    for second in [0.0, 0.0, 11.0, 11.0] {
        rig.at(second);
        decide(&rig.lane, &tenant).await;
    }
    let body = json!(decide(&rig.lane, &tenant).await.body());
    assert_eq!((&body["rule"], &body["retry_after"]), (&json!("hourly"), &json!(3_589)));
    assert_eq!(body["violated-policies"], json!(["burst", "hourly"]));
}

#[tokio::test]
async fn a_month_ends_when_the_calendar_says() {
    let rig = Rig::new();
    for (zone, wait) in [("UTC", "30"), ("America/New_York", "18030")] {
        let tenant = tenant(zone, &format!("timezone: {zone}\n{}", per_ip("limit: 2, window: month")));
        rig.at(28.0 * 86_400.0 - 30.0);
        outcomes::<2>(&rig.lane, &tenant).await;
        let headers = headers(&decide(&rig.lane, &tenant).await);
        assert_eq!(
            (&headers["retry-after"], &headers["ratelimit-policy"]),
            (&json!(wait), &json!("\"api\";q=2;w=2419200"))
        );
    }
}

#[tokio::test]
async fn a_request_that_can_never_pass_is_not_told_to_wait() {
    let rig = Rig::new();
    for algorithm in ALGORITHMS {
        for (limit, cost, why) in [
            (0, 1, "The limit for this request is 0, so waiting will not help."),
            (5, 6, "This request costs 6, but the limit never allows more than 5 at once, so waiting will not help."),
        ] {
            let tenant = tenant("shop", &per_ip(&format!("limit: {limit}, window: 1m, algorithm: {algorithm}")));
            let refused = rig.lane.decide(tenant, &Request { cost, ..request(&rig.lane) }).await;
            let body = json!(refused.body());
            assert_eq!((&body["status"], &body["detail"]), (&json!(429), &json!(why)));
            assert_eq!((&body["retry_after"], &headers(&refused)["retry-after"]), (&Value::Null, &Value::Null));
        }
    }
}
