//! Challenge lists, the page on which a browser answers, and the cookie that it earns.

use crate::rig::*;
use actix_web::{HttpResponse, body::MessageBody};
use policy::{Outcome::*, Request};
use serde_json::{Value, json};
use std::{net::IpAddr, sync::Arc};
use testkit::solve;
use tidegate_limiter::{Decision, Tenant, challenge::page_path};

const POLICY: &str = "
lists: [{name: doubtful, action: challenge, entries: ['2001:db8::/32']}]
rules: [{name: api, key: [ip], limit: 2, window: 1m}]";

async fn visit(rig: &Rig, tenant: &Arc<Tenant>, peer: IpAddr, header: (&str, &str)) -> Decision {
    let headers = [(header.0.into(), header.1.into())];
    rig.lane.decide(tenant.clone(), &Request { peer, headers: &headers, ..request(&rig.lane) }).await
}

async fn open(rig: &Rig, tenant: &Tenant, path: &str) -> Option<HttpResponse> {
    let headers = [("x-forwarded-proto".into(), "https".into())];
    rig.lane
        .challenge_page(tenant, &Request { path, peer: nth_caller(1), headers: &headers, ..request(&rig.lane) })
        .await
}

fn header(response: &HttpResponse, name: &str) -> String {
    response.headers().get(name).map_or("", |value| value.to_str().unwrap()).into()
}

/// What the page's script is given.
fn task(page: HttpResponse) -> Value {
    assert_eq!((page.status().as_u16(), header(&page, "cache-control")), (403, "no-store".into()));
    let html = String::from_utf8(page.into_body().try_into_bytes().unwrap().into()).unwrap();
    serde_json::from_str(html.split_once(r#"json">"#).unwrap().1.split_once('<').unwrap().0).unwrap()
}

fn answer(task: &Value) -> String {
    let response: String = url::form_urlencoded::byte_serialize(solve(&task["challenge"]).as_bytes()).collect();
    format!("{}&response={response}", task["answerAt"].as_str().unwrap())
}

#[tokio::test]
async fn a_solution_earns_a_cookie_for_that_address_and_tenant_for_half_an_hour() {
    let (rig, shop, caller) = (Rig::new(), tenant("shop", POLICY), nth_caller(1));
    let solution = solve(&json!(visit(&rig, &shop, caller, ("", "")).await.challenge));
    let solved = visit(&rig, &shop, caller, ("X-Challenge-Response", &solution)).await.respond();
    assert_eq!(solved.status(), 200);
    assert_eq!(visit(&rig, &shop, caller, ("X-Challenge-Response", &solution)).await.verdict.outcome, Challenge);

    let cookie = header(&solved, "set-cookie").split(';').next().unwrap().to_owned();
    let with = async |tenant, peer, cookie: &str| visit(&rig, tenant, peer, ("cookie", cookie)).await.verdict.outcome;
    let (other, prolonged) = (tenant("other", POLICY), cookie.replace("=18", "=19"));
    assert_eq!(with(&shop, caller, &format!("tidegate_clearance=stale; a=b; {cookie}")).await, Allowed);
    assert_eq!(with(&shop, caller, &cookie).await, Limited);
    assert_eq!(with(&shop, nth_caller(2), &cookie).await, Challenge);
    assert_eq!(with(&other, caller, &cookie).await, Challenge);
    assert_eq!(with(&shop, caller, &prolonged).await, Challenge);
    for (seconds, due) in [(1_799.0, Allowed), (1_800.0, Challenge)] {
        rig.at(seconds);
        assert_eq!(with(&shop, caller, &cookie).await, due);
    }
}

#[tokio::test]
async fn a_browser_gets_a_page_that_leads_back_to_where_it_was() {
    let (rig, shop) = (Rig::new(), tenant("shop", POLICY));
    let (path, headers) = ("/signup?from=</script>&a=1", [("accept".into(), "text/html,*/*".into())]);
    let plain = Request { path, peer: nth_caller(1), ..request(&rig.lane) };
    let decision = rig.lane.decide(shop.clone(), &plain).await;
    assert_eq!(header(&decision.respond_to(&plain), "content-type"), "application/problem+json");

    let answer = answer(&task(decision.respond_to(&Request { headers: &headers, ..plain })));
    let cleared = open(&rig, &shop, &answer).await.unwrap();
    assert_eq!((cleared.status().as_u16(), header(&cleared, "location")), (303, path.into()));
    assert!(header(&cleared, "set-cookie").ends_with("; Max-Age=1800; Path=/; HttpOnly; SameSite=Lax; Secure"));
    assert_eq!(task(open(&rig, &shop, &answer).await.unwrap())["refused"], true);
}

#[tokio::test]
async fn the_page_leads_to_no_other_site() {
    let (rig, shop) = (Rig::new(), tenant("shop", POLICY));
    let root = page_path("_shop", "/");
    for elsewhere in
        ["https://example.net/", "//example.net", "/\\example.net", "/\t/example.net", "/a\r\nb: c", "", &root]
    {
        assert_eq!(page_path("_shop", elsewhere), root);
    }
    let mut task = task(open(&rig, &shop, &root).await.unwrap());
    task["answerAt"] = json!("/public/challenge/_shop?return=//example.net");
    assert_eq!(header(&open(&rig, &shop, &answer(&task)).await.unwrap(), "location"), "/");

    assert!(open(&rig, &shop, "/public/challenge/_shop/more").await.is_none());
    assert!(open(&rig, &tenant("shop", "{}"), &root).await.is_none());
}
