//! Which tokens are believed.

use crate::rig::{START, nth_caller};
use policy::{Micros, Request, SECOND, read};
use serde_json::{Value, json};
use std::{sync::Arc, time::Duration};
use testkit::{Signer, Web};
use tidegate_limiter::{
    identity::{TokenError, TokenError::*, Verifier},
    outbound::Outbound,
};

const ISSUER: &str = "https://auth.example.com";
const SECRET: &[u8] = b"a secret of thirty-two bytes or more";

fn verifier(issuers: Value) -> Verifier {
    let secrets = Arc::new([("signing".into(), SECRET.into())].into());
    let outbound = Outbound::new(&["127.0.0.1/32".parse().unwrap()]).unwrap();
    Verifier::new(&read::value(&json!({"jwt": issuers})).unwrap().jwt, secrets, &outbound)
}

/// Good claims for `u1`, with these changes.
fn claims(changes: Value) -> Value {
    let mut claims = json!({"iss": ISSUER, "aud": "api", "sub": "u1", "exp": START / SECOND + 60});
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    claims
}

/// The user, and the tier after a slash if there is one.
async fn identify(verifier: &Verifier, header: &str, value: &str, now: Micros) -> Option<Result<String, TokenError>> {
    let headers = [(header.into(), value.into())];
    let request = Request { headers: &headers, ..Request::new("GET", "/", nth_caller(0), now) };
    let found = verifier.identify(&request, Duration::from_secs(30)).await?;
    Some(found.map(|who| who.tier.as_ref().map_or(who.user.clone(), |tier| format!("{}/{tier}", who.user))))
}

async fn bearer(verifier: &Verifier, token: &str) -> Result<String, TokenError> {
    identify(verifier, "Authorization", &format!("bearer {token}"), START).await.unwrap()
}

#[tokio::test]
async fn a_token_is_believed_only_if_all_of_it_holds() {
    let verifier =
        verifier(json!({"issuer": ISSUER, "audience": "api", "secret": "signing", "tier_claim": "org.plan"}));
    let (signer, now) = (Signer::Secret(SECRET.into()), START / SECOND);
    for (changes, due) in [
        (json!({}), Ok("u1")),
        (json!({"sub": 42, "org": {"plan": "pro"}}), Ok("42/pro")),
        (json!({"aud": ["web", "api"]}), Ok("u1")),
        (json!({"nbf": now + 30}), Ok("u1")),
        (json!({"nbf": now + 31}), Err(Expired)),
        (json!({"exp": now}), Err(Expired)),
        (json!({"exp": "never"}), Err(Malformed)),
        (json!({"iss": "https://other.example.com"}), Err(NotOurs)),
        (json!({"iss": null}), Err(NotOurs)),
        (json!({"aud": "web"}), Err(NotOurs)),
        (json!({"aud": null}), Err(NotOurs)),
        (json!({"sub": " "}), Err(NoUser)),
    ] {
        let token = signer.token("k", &claims(changes.clone()));
        assert_eq!(bearer(&verifier, &token).await, due.map(String::from), "{changes}");
    }
    let forged = Signer::Secret([b'x'; 32].into()).token("k", &claims(json!({})));
    assert_eq!(bearer(&verifier, &forged).await, Err(Signature));
    assert_eq!(bearer(&verifier, &Signer::Nobody.token("k", &claims(json!({})))).await, Err(Malformed));
}

#[tokio::test]
async fn a_token_that_was_believed_still_expires() {
    let verifier = verifier(json!({"secret": "signing", "from": "header:X-Token"}));
    let token = Signer::Secret(SECRET.into()).token("k", &claims(json!({})));
    assert_eq!(identify(&verifier, "x-token", &token, START).await, Some(Ok("u1".into())));
    assert_eq!(identify(&verifier, "x-token", &token, START + 60 * SECOND).await, Some(Err(Expired)));
}

#[tokio::test]
async fn a_token_is_read_only_from_where_the_policy_says() {
    let verifier = verifier(json!({"secret": "signing", "from": "cookie:session"}));
    let token = Signer::Secret(SECRET.into()).token("k", &claims(json!({})));
    let cookies = format!("old_session=x; session=\"{token}\"; theme=dark");
    assert_eq!(identify(&verifier, "Cookie", &cookies, START).await, Some(Ok("u1".into())));
    assert_eq!(identify(&verifier, "Authorization", &format!("Bearer {token}"), START).await, None);
}

#[tokio::test]
async fn each_kind_of_public_key_verifies_as_pem_and_from_a_key_set() {
    let (web, claims) = (Web::start().await, claims(json!({})));
    for signer in [Signer::rsa(), Signer::ec(), Signer::ed()] {
        let url = web.serve("/keys", signer.key_set("k"));
        for issuer in [json!({"public_key": signer.public_pem()}), json!({"issuer": ISSUER, "jwks_url": url})] {
            let verifier = verifier(issuer);
            assert_eq!(bearer(&verifier, &signer.token("k", &claims)).await, Ok("u1".into()));
            let public_key_as_secret = Signer::Secret(signer.public_pem().into());
            assert_eq!(bearer(&verifier, &public_key_as_secret.token("k", &claims)).await, Err(Signature));
        }
    }
}

#[tokio::test]
async fn a_new_key_is_fetched_on_first_sight_and_ends_the_tokens_of_the_old() {
    let (web, old, new, claims) = (Web::start().await, Signer::ed(), Signer::ed(), claims(json!({})));
    let verifier = verifier(json!({"issuer": ISSUER, "jwks_url": web.serve("/keys", old.key_set("old"))}));
    for _ in 0..3 {
        assert_eq!(bearer(&verifier, &old.token("old", &claims)).await, Ok("u1".into()));
    }
    assert_eq!(web.requests("/keys").len(), 1);

    web.serve("/keys", new.key_set("new"));
    assert_eq!(bearer(&verifier, &new.token("new", &claims)).await, Ok("u1".into()));
    assert_eq!(bearer(&verifier, &old.token("old", &claims)).await, Err(NoKey));
}

#[tokio::test]
async fn made_up_key_ids_cause_few_fetches_and_a_failed_one_keeps_the_keys() {
    let (web, signer, claims) = (Web::start().await, Signer::ed(), claims(json!({})));
    let verifier = verifier(json!({"issuer": ISSUER, "jwks_url": web.serve("/keys", signer.key_set("k"))}));
    assert_eq!(bearer(&verifier, &signer.token("k", &claims)).await, Ok("u1".into()));
    web.serve("/keys", "down for maintenance");
    for nth in 0..100 {
        assert_eq!(bearer(&verifier, &signer.token(&nth.to_string(), &claims)).await, Err(NoKey));
    }
    assert!((2..10).contains(&web.requests("/keys").len()));
    assert_eq!(bearer(&verifier, &signer.token("k", &self::claims(json!({"sub": "u2"})))).await, Ok("u2".into()));
}

#[tokio::test]
async fn a_shared_secret_in_a_public_key_set_is_not_used() {
    let (web, signer) = (Web::start().await, Signer::Secret(SECRET.into()));
    let verifier = verifier(json!({"issuer": ISSUER, "jwks_url": web.serve("/keys", signer.key_set("k"))}));
    assert_eq!(bearer(&verifier, &signer.token("k", &claims(json!({})))).await, Err(NoKey));
}
