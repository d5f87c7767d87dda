//! Accounts, sessions, one-time links and memberships.

use crate::support::*;
use futures_util::future::join_all;

const NEW_PASSWORD: &str = "another password for tests";

fn nobody() -> Client {
    Installation::shared().nobody()
}

async fn sign_in(from: &Client, email: &Value, password: &str) -> Reply {
    from.post("/session", json!({"email": email, "password": password})).await
}

async fn accept(link: &Value, password: &str) -> Reply {
    nobody().post("/links/accept", json!({"token": token_of(link), "password": password})).await
}

/// A new user's record, and their session.
async fn new_user() -> (Value, Client) {
    let link = Installation::shared().operator().post("/users", json!({"email": new_email()})).await.expect(201);
    let signed_in = accept(&link, PASSWORD).await;
    (signed_in.expect(200)["user"].take(), nobody().with_session(&signed_in))
}

#[tokio::test]
async fn signing_out_ends_that_session_for_good() {
    let (user, other_session) = new_user().await;
    let email = json!(format!(" {}", user["email"].as_str().unwrap().to_uppercase()));
    let signed_in = sign_in(&nobody(), &email, PASSWORD).await;
    assert!(signed_in.header("set-cookie").contains("; HttpOnly; SameSite=Lax"));
    let session = nobody().with_session(&signed_in);
    assert_eq!(session.get("/session").await.expect(200)["name"], user["email"]);
    nobody().with("cookie", &format!("{}A", signed_in.cookie("tidegate_session"))).get("/session").await.expect(401);

    session.delete("/session").await.expect(204);
    session.get("/session").await.expect(401);
    other_session.get("/session").await.expect(200);
}

#[tokio::test]
async fn another_sites_page_can_neither_change_anything_nor_sign_anyone_in() {
    let (user, _) = new_user().await;
    let cookie_alone =
        nobody().with("cookie", sign_in(&nobody(), &user["email"], PASSWORD).await.cookie("tidegate_session"));
    cookie_alone.delete("/session").await.expect(403);
    cookie_alone.get("/session").await.expect(200);
    let form = json!({"email": user["email"], "password": PASSWORD}).to_string();
    nobody().with("content-type", "text/plain").call("POST", "/session").body(form).await.expect(415);
    let preflight = nobody().with("origin", "https://example.com").call("OPTIONS", "/session").await;
    assert_eq!(preflight.header("access-control-allow-origin"), "");

    let page = Client::new(&Installation::shared().url).get("/").await;
    let csp = page.header("content-security-policy");
    assert!(
        csp.starts_with("default-src 'none'")
            && csp.contains("frame-ancestors 'none'")
            && !csp.contains("unsafe-inline")
    );
}

#[tokio::test]
async fn guessing_is_throttled_without_locking_the_owner_out_or_telling_who_has_an_account() {
    let (user, _) = new_user().await;
    for email in [&user["email"], &json!(new_email())] {
        let guesser = nobody();
        let replies = join_all((0..14).map(|_| sign_in(&guesser, email, "a wrong guess"))).await;
        let count = |status| replies.iter().filter(|reply| reply.status == status).count();
        assert_eq!((count(401), count(429)), (10, 4));
        let throttled = sign_in(&guesser, email, PASSWORD).await;
        assert!(throttled.status == 429 && throttled.header("retry-after").parse::<u32>().unwrap() <= 900);
    }
    sign_in(&nobody(), &user["email"], PASSWORD).await.expect(200);
}

#[tokio::test]
async fn strangers_cannot_shut_out_a_browser_that_has_signed_in_with_the_present_password() {
    let ((user, session), (other, _)) = (new_user().await, new_user().await);
    let (email, cookie) = (&user["email"], format!("tidegate_known_{}", user["id"]));
    let outdated = sign_in(&nobody(), email, PASSWORD).await.cookie(&cookie).to_owned();
    let changed =
        session.put("/session/password", json!({"current_password": PASSWORD, "new_password": NEW_PASSWORD})).await;
    let others = sign_in(&nobody(), &other["email"], PASSWORD).await;
    let borrowed = format!("{cookie}={}", others.cookie("tidegate_known").split_once('=').unwrap().1);
    for _ in 0..100 {
        sign_in(&nobody(), email, "a wrong guess").await.expect(401);
    }

    for mark in [&outdated, &borrowed] {
        sign_in(&nobody().with("cookie", mark), email, NEW_PASSWORD).await.expect(429);
    }
    let browser = nobody().with("cookie", changed.cookie(&cookie));
    sign_in(&browser, email, NEW_PASSWORD).await.expect(200);
    let replies = join_all([(); 12].map(|()| sign_in(&browser, email, "a wrong guess"))).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 401).count(), 10, "it has a limit of its own");
}

#[tokio::test]
async fn changing_a_password_needs_the_old_one_and_ends_other_sessions() {
    let (user, session) = new_user().await;
    let elsewhere = nobody().with_session(&sign_in(&nobody(), &user["email"], PASSWORD).await);
    let change = |old, new| session.put("/session/password", json!({"current_password": old, "new_password": new}));
    assert_eq!(change("wrong", NEW_PASSWORD).await.expect(422)["errors"][0]["pointer"], "/current_password");
    assert_eq!(change(PASSWORD, "short").await.expect(422)["errors"][0]["pointer"], "/new_password");
    change(PASSWORD, NEW_PASSWORD).await.expect(204);
    session.get("/session").await.expect(200);
    elsewhere.get("/session").await.expect(401);
    sign_in(&nobody(), &user["email"], PASSWORD).await.expect(401);
    sign_in(&nobody(), &user["email"], NEW_PASSWORD).await.expect(200);
}

#[tokio::test]
async fn an_operator_resets_disables_and_deletes_an_account() {
    let (user, session) = new_user().await;
    let account = Installation::shared().operator().under(&format!("/users/{}", user["id"]));
    let replaced = account.post("/password-reset", json!({})).await.expect(201);
    let link = account.post("/password-reset", json!({})).await.expect(201);
    session.get("/session").await.expect(401);
    sign_in(&nobody(), &user["email"], PASSWORD).await.expect(401);
    accept(&replaced, NEW_PASSWORD).await.expect(404);
    let session = nobody().with_session(&accept(&link, NEW_PASSWORD).await);

    for (disabled, status) in [(true, 401), (false, 200)] {
        account.call("PATCH", "").json(json!({"disabled": disabled})).await.expect(200);
        sign_in(&nobody(), &user["email"], NEW_PASSWORD).await.expect(status);
        session.get("/session").await.expect(401);
    }
    account.delete("").await.expect(204);
    sign_in(&nobody(), &user["email"], NEW_PASSWORD).await.expect(401);
}

#[tokio::test]
async fn the_last_operator_stays() {
    let operator = Installation::shared().operator();
    let first = format!("/users/{}", operator.get("/users?q=admin@localhost").await.json["items"][0]["id"]);
    operator.delete(&first).await.expect(409);
    operator.call("PATCH", &first).json(json!({"operator": false})).await.expect(409);
}

#[tokio::test]
async fn a_password_is_reset_from_the_command_line() {
    let (user, session) = new_user().await;
    let (email, data) = (user["email"].as_str().unwrap(), Installation::shared().data(""));
    let printed = tidegate(&["user", "reset-password", email, "--data-dir", &data]).output().unwrap().stdout;
    let password = str::from_utf8(&printed).unwrap().split_whitespace().last().unwrap();
    session.get("/session").await.expect(401);
    sign_in(&nobody(), &user["email"], password).await.expect(200);
}

#[tokio::test]
async fn an_invitation_works_once() {
    let (tenant, email) = (Tenant::new("").await, new_email());
    let link = tenant.api.post("/invitations", json!({"email": email, "role": "support"})).await.expect(201);
    let details = nobody().post("/links/inspect", json!({"token": token_of(&link)})).await.expect(200);
    assert_eq!((&details["invitation"]["role"], &details["sets_password"]), (&json!("support"), &json!(true)));
    accept(&link, "short").await.expect(422);

    let replies = join_all([(); 4].map(|()| accept(&link, PASSWORD))).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1);
    accept(&link, PASSWORD).await.expect(404);
    assert_eq!(each(&tenant.api.get("/members").await.json["items"], "role"), ["support"]);
    tenant.api.post("/invitations", json!({"email": email, "role": "admin"})).await.expect(409);
}

#[tokio::test]
async fn an_invitation_does_not_open_an_account_that_exists() {
    let (tenant, (user, session)) = (Tenant::new("").await, new_user().await);
    let link = tenant.api.post("/invitations", json!({"email": user["email"], "role": "viewer"})).await.expect(201);
    accept(&link, NEW_PASSWORD).await.expect(422);
    let token = json!({"token": token_of(&link)});
    tenant.member("admin").await.post("/links/accept", token.clone()).await.expect(422);
    session.post("/links/accept", token).await.expect(200);
    assert_eq!(session.get(&tenant.path).await.expect(200)["role"], "viewer");
}

#[tokio::test]
async fn losing_a_role_holds_at_once_and_voids_ones_invitations() {
    let tenant = Tenant::new("").await;
    let admin = tenant.member("admin").await.under(&tenant.path);
    let link = admin.post("/invitations", json!({"email": new_email(), "role": "admin"})).await.expect(201);
    let member = format!("/members/{}", tenant.api.get("/members").await.json["items"][0]["id"]);
    tenant.api.put(&member, json!({"role": "viewer"})).await.expect(200);
    admin.put("/policy", json!({})).await.expect(403);
    accept(&link, PASSWORD).await.expect(404);
    tenant.api.delete(&member).await.expect(204);
    admin.get("/policy").await.expect(404);
}

#[tokio::test]
async fn a_link_ends_when_its_author_is_disabled_deleted_demoted_or_revoked() {
    let installation = Installation::start(&[]);
    let (tenant, operator) = (Tenant::of(&installation, "").await, installation.operator());
    let works =
        async |link: &Value| operator.post("/links/inspect", json!({"token": token_of(link)})).await.status == 200;
    let invite = |author: &Client| author.post("/invitations", json!({"email": new_email(), "role": "admin"}));
    let unconcerned = invite(&tenant.api).await.expect(201);
    for (method, body) in
        [("PATCH", json!({"disabled": true})), ("PATCH", json!({"operator": false})), ("DELETE", json!({}))]
    {
        let link = operator.post("/users", json!({"email": new_email(), "operator": true})).await.expect(201);
        let joined = tenant.nobody.post("/links/accept", json!({"token": token_of(&link), "password": PASSWORD})).await;
        let author = tenant.nobody.with_session(&joined);
        let way_back = author.post("/users", json!({"email": new_email(), "operator": true})).await.expect(201);
        assert!(works(&way_back).await);
        operator.call(method, &format!("/users/{}", joined.json["user"]["id"])).json(body.clone()).await;
        assert!(!works(&way_back).await, "{method} {body}");
    }

    let key = tenant.api.post("/keys", json!({"name": "leaked", "role": "admin"})).await.expect(201);
    let way_back = invite(&tenant.api.with_key(key["key"].as_str().unwrap())).await.expect(201);
    tenant.api.delete(&format!("/keys/{}", key["id"])).await.expect(204);
    assert_eq!([works(&way_back).await, works(&unconcerned).await], [false, true]);
}

#[tokio::test]
async fn a_link_ends_with_its_own_author_and_not_with_another_of_that_name() {
    let (tenant, mut db) = (Tenant::new("").await, Installation::shared().database().await);
    let operator = Installation::shared().operator();
    let works =
        async |link: &Value| nobody().post("/links/inspect", json!({"token": token_of(link)})).await.status == 200;
    let invite = async |author: &Client| {
        let invitation = json!({"email": new_email(), "role": "admin"});
        author.post(&format!("{}/invitations", tenant.path), invitation).await.expect(201)
    };
    // Each author is the path that deletes them, and a link of theirs.
    let mut keys = Vec::new();
    for _ in 0..3 {
        let key = tenant.api.post("/keys", json!({"name": "twin", "role": "admin"})).await.expect(201);
        db.run(&tenant, "UPDATE keys SET prefix = 'tg_alike' WHERE tenant_id = $tenant AND name = 'twin'").await;
        let link = invite(&nobody().with_key(key["key"].as_str().unwrap())).await;
        keys.push((format!("{}/keys/{}", tenant.path, key["id"]), link));
    }
    let join_as = async |email: &str| {
        let link = tenant.api.post("/invitations", json!({"email": email, "role": "admin"})).await.expect(201);
        let joined = accept(&link, PASSWORD).await;
        (joined.json["user"]["id"].clone(), nobody().with_session(&joined))
    };
    let rename = |id: &Value, name: &str| format!("UPDATE users SET email = '{name}' WHERE id = {id}");

    let (id, session) = join_as(&new_email()).await;
    db.run(&tenant, &rename(&id, "key twin (tg_alike)")).await;
    let like_a_key = (format!("/users/{id}"), invite(&session).await);
    let (address, mut namesakes) = (new_email(), Vec::new());
    for _ in 0..2 {
        let (id, session) = join_as(&address).await;
        namesakes.push((format!("/users/{id}"), invite(&session).await));
        db.run(&tenant, &rename(&id, &new_email())).await;
    }
    let (id, session) = join_as(&address).await;
    namesakes.insert(0, (format!("{}/members/{id}", tenant.path), invite(&session).await));

    keys.insert(1, like_a_key);
    let authors = [keys, namesakes].concat();
    for (nth, (author, _)) in authors.iter().enumerate() {
        operator.delete(author).await.expect(204);
        for (other, (whose, link)) in authors.iter().enumerate() {
            assert_eq!(works(link).await, other > nth, "the link of {whose}, once {author} is deleted");
        }
    }

    operator.delete(&format!("/users/{id}")).await.expect(204);
    let made_again = invite(&join_as(&address).await.1).await;
    assert_eq!([works(&made_again).await, works(&authors[4].1).await], [true, false]);
}

#[tokio::test]
async fn an_invited_account_becomes_an_operator_only_after_its_password_is_reset() {
    let installation = Installation::start(&[]);
    let (member, operator) = (Tenant::of(&installation, "").await.member("viewer").await, installation.operator());
    let user = format!("/users/{}", member.get("/session").await.expect(200)["user"]["id"]);
    let promote = || operator.call("PATCH", &user).json(json!({"operator": true}));
    promote().await.expect(409);
    operator.post(&format!("{user}/password-reset"), json!({})).await.expect(201);
    promote().await.expect(200);
    member.get("/users").await.expect(401);
}
