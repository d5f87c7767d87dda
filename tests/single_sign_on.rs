//! Single sign-on, against an OpenID Connect provider that the test runs.

use crate::support::*;
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::*;
use std::collections::HashMap;
use testkit::{Signer, Web};

const CLIENT_ID: &str = "tidegate";

struct Provider {
    web: Web,
    signer: Signer,
}

impl Provider {
    async fn start() -> Self {
        let (web, signer) = (Web::start().await, Signer::rsa());
        let description = json!({
            "issuer": web.url,
            "authorization_endpoint": format!("{}/authorize", web.url),
            "token_endpoint": format!("{}/token", web.url),
            "jwks_uri": web.serve("/keys", signer.key_set("k")),
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256"],
        });
        web.serve("/.well-known/openid-configuration", description);
        Self { web, signer }
    }

    /// Goes there and back as a browser would. The provider vouches for these claims, over good defaults.
    async fn sign_in(&self, browser: &Client, start: Value, claims: Value) -> Reply {
        let started = browser.post("/sso", start).await;
        let asked = form(started.expect(200)["url"].as_str().unwrap().split_once('?').unwrap().1);
        let now = chrono::Utc::now().timestamp();
        let mut token = json!({
            "iss": self.web.url, "aud": CLIENT_ID, "iat": now, "exp": now + 600, "nonce": asked["nonce"],
            "sub": "first", "email": "first@example.com", "email_verified": true,
        });
        token.as_object_mut().unwrap().extend(claims.as_object().unwrap().clone());
        let id_token = self.signer.token("k", &token);
        self.web.serve("/token", json!({"access_token": "unused", "token_type": "Bearer", "id_token": id_token}));

        let callback = format!("/sso/callback?code=granted&state={}", asked["state"]);
        let browser_with_attempt = browser.with("cookie", started.cookie("tidegate_sso"));
        for stray in [browser.get(&callback), browser_with_attempt.get(&format!("{callback}x"))] {
            assert_eq!(stray.await.header("location"), "/sign-in?error=expired");
        }
        let finished = browser_with_attempt.get(&callback).await;
        let verifier = &form(&self.web.requests("/token").pop().unwrap())["code_verifier"];
        assert_eq!(BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes())), asked["code_challenge"]);
        finished
    }
}

fn form(text: &str) -> HashMap<String, String> {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

#[tokio::test]
async fn the_provider_says_who_someone_is_and_an_account_or_invitation_lets_them_in() {
    let mut provider = Provider::start().await;
    let installation = Installation::start(&["--oidc-issuer", &provider.web.url, "--oidc-client-id", CLIENT_ID]);
    let (browser, tenant) = (installation.nobody(), Tenant::of(&installation, "").await);
    assert_eq!(browser.get("/sign-in-options").await.json["single_sign_on"], true);
    installation.operator().post("/users", json!({"email": "first@example.com"})).await.expect(201);

    for (claims, location) in [
        (json!({"email": "stranger@example.com"}), "/sign-in?error=no_account"),
        (json!({"email_verified": false}), "/sign-in?error=unverified"),
        (json!({"nonce": "another"}), "/sign-in?error=refused"),
        (json!({"aud": "another"}), "/sign-in?error=refused"),
        (json!({"iss": "https://example.com"}), "/sign-in?error=refused"),
        (json!({"exp": 1}), "/sign-in?error=refused"),
        (json!({}), "/audit"),
        (json!({"email": "renamed@example.com"}), "/audit"),
        (json!({"sub": "the address's next owner"}), "/sign-in?error=no_account"),
    ] {
        let finished = provider.sign_in(&browser, json!({"next": "/audit"}), claims.clone()).await;
        assert_eq!(finished.header("location"), location, "{claims}");
    }
    for next in ["https://example.com", "//example.com", "/\\example.com"] {
        assert_eq!(provider.sign_in(&browser, json!({"next": next}), json!({})).await.header("location"), "/");
    }

    let link =
        tenant.api.post("/invitations", json!({"email": "second@example.com", "role": "editor"})).await.expect(201);
    let invited = json!({"invitation": token_of(&link)});
    let somebody_else = provider.sign_in(&browser, invited.clone(), json!({})).await;
    browser.with_session(&somebody_else).get(&tenant.path).await.expect(404);
    let joined = provider.sign_in(&browser, invited, json!({"sub": "second", "email": "Second@example.com"})).await;
    assert_eq!(browser.with_session(&joined).get(&tenant.path).await.expect(200)["role"], "editor");

    provider.signer = Signer::rsa();
    assert_eq!(provider.sign_in(&browser, json!({}), json!({})).await.header("location"), "/sign-in?error=refused");
    provider.web.serve("/keys", provider.signer.key_set("k"));
    assert_eq!(provider.sign_in(&browser, json!({}), json!({})).await.header("location"), "/");
}
