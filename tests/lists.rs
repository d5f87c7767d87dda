//! Lists that are imported, refreshed and shared.

use crate::support::*;
use redis::Commands;
use std::sync::LazyLock;
use testkit::Web;

const BLOCKING: &str = "lists: [{name: feed, action: block, entries: [192.0.2.99]}]";

/// One that may reach the tests' own servers.
pub fn reaching_loopback() -> &'static Installation {
    static SHARED: LazyLock<Installation> =
        LazyLock::new(|| Installation::start(&["--allow-outbound", "127.0.0.1/32"]));
    &SHARED
}

async fn import(tenant: &Tenant, list: &str, file: &str) -> Value {
    let status = tenant.api.call("PUT", &format!("/lists/{list}/import")).body(file).await.expect(200);
    tenant.settle().await;
    status
}

async fn status_from(tenant: &Tenant, ip: &str) -> u16 {
    tenant.check(json!({"ip": ip})).await.status
}

async fn publish(tenant: &Tenant, policy: &str) {
    tenant.api.call("PUT", "/policy").body(policy).await.expect(200);
    tenant.settle().await;
}

fn addresses(count: u32) -> String {
    (0..count).map(|nth| format!("{}\n", std::net::Ipv4Addr::from_bits(0xc612_0000 + 2 * nth))).collect()
}

#[tokio::test]
async fn an_import_counts_beside_the_policys_entries_until_it_is_replaced_or_removed() {
    let (tenant, other) = (Tenant::new(BLOCKING).await, Tenant::new(BLOCKING).await);
    tenant.api.call("PUT", "/lists/other/import").body("203.0.113.1").await.expect(404);
    let status = import(&tenant, "FEED", "203.0.113.0/28\n2001:db8::/48\nuser:42\n").await;
    assert_eq!(json!([status["name"], status["contents"]["entries"]]), json!(["feed", 3]));
    for (ip, status) in [("203.0.113.15", 403), ("203.0.113.16", 200), ("2001:db8::1", 403), ("192.0.2.99", 403)] {
        assert_eq!(status_from(&tenant, ip).await, status, "{ip}");
    }
    tenant.check(json!({"user": "42"})).await.expect(403);
    assert_eq!(status_from(&other, "203.0.113.15").await, 200);
    assert_eq!(tenant.api.get("").await.json["version"], 1, "the policy is as it was");

    let refused = tenant.api.call("PUT", "/lists/feed/import").body("<html>").await.expect(422);
    assert!(refused["detail"].as_str().unwrap().contains("web page"));
    assert_eq!(tenant.api.get("/list-status").await.expect(200)["items"], json!([status]));

    import(&tenant, "feed", "203.0.113.16").await;
    assert_eq!([status_from(&tenant, "203.0.113.15").await, status_from(&tenant, "203.0.113.16").await], [200, 403]);
    tenant.api.delete("/lists/feed/import").await.expect(204);
    tenant.settle().await;
    assert_eq!([status_from(&tenant, "203.0.113.16").await, status_from(&tenant, "192.0.2.99").await], [200, 403]);
}

#[tokio::test]
async fn a_feed_never_counts_against_private_addresses_or_trusted_proxies() {
    let tenant = Tenant::new(
        "trusted_proxies: ['list:cdn']
lists: [{name: cdn, action: none}, {name: feed, action: block, entries: [10.9.9.9]}, {name: slow, action: none}]
rules: [{name: none, match: {lists: [slow]}, key: [ip], limit: 0, window: 1m}]",
    )
    .await;
    import(&tenant, "cdn", "192.0.2.10\n172.16.0.0/16").await;
    let status = import(&tenant, "feed", "10.0.0.0/8\n127.0.0.0/8\nfc00::/7\n192.0.2.0/24\n").await;
    assert_eq!(status["contents"]["private"], 3);
    import(&tenant, "slow", "192.168.0.0/16\n203.0.113.0/24").await;
    for own in ["10.1.2.3", "127.0.0.1", "fd00::1", "192.0.2.10", "192.168.1.1"] {
        assert_eq!(status_from(&tenant, own).await, 200, "{own}");
    }
    assert_eq!([status_from(&tenant, "10.9.9.9").await, status_from(&tenant, "203.0.113.5").await], [403, 429]);
    for proxy in ["192.0.2.10", "172.16.0.1"] {
        tenant.check(json!({"ip": proxy, "headers": {"x-forwarded-for": "192.0.2.11"}})).await.expect(403);
    }
}

#[tokio::test]
async fn a_list_that_comes_back_has_its_entries_unless_its_action_differs() {
    let tenant = Tenant::new(BLOCKING).await;
    import(&tenant, "feed", "203.0.113.1").await;
    publish(&tenant, "{}").await;
    assert_eq!(status_from(&tenant, "203.0.113.1").await, 200);
    publish(&tenant, BLOCKING).await;
    assert_eq!(status_from(&tenant, "203.0.113.1").await, 403);
    publish(&tenant, "{}").await;
    publish(&tenant, &BLOCKING.replace("block", "allow")).await;
    assert_eq!(tenant.api.get("/lists/feed/import").await.expect(200)["contents"], Value::Null);
}

#[tokio::test]
async fn lists_that_leave_and_come_back_do_not_get_round_the_tenants_allowance() {
    let policy = |names: &[&str]| {
        let lists = Vec::from_iter(names.iter().map(|name| json!({"name": name, "action": "block"})));
        json!({"lists": lists}).to_string()
    };
    let (tenant, names) = (Tenant::new("").await, ["oldest-to-leave", "latest-to-leave", "new"]);
    let db = sqlx::PgPool::connect(&Installation::shared().database_url()).await.unwrap();
    for name in &names[..2] {
        publish(&tenant, &policy(&[name])).await;
        import(&tenant, name, "203.0.113.1").await;
        // So many would take too long to import.
        let inflate = "UPDATE lists SET contents = jsonb_set(contents, '{entries}', '2500000') WHERE name = $1";
        sqlx::query(inflate).bind(name).execute(&db).await.unwrap();
        // If the next list took its place at once, that would be a rename.
        publish(&tenant, &policy(&[])).await;
    }
    publish(&tenant, &policy(&["new"])).await;
    import(&tenant, "new", "203.0.113.1").await;
    publish(&tenant, &policy(&names)).await;
    for (name, entries) in names.into_iter().zip([Value::Null, json!(2_500_000), json!(1)]) {
        let status = tenant.api.get(&format!("/lists/{name}/import")).await.expect(200);
        assert_eq!(status["contents"]["entries"], entries, "{name}");
    }
}

#[tokio::test]
async fn a_download_does_not_wait_for_all_of_another_tenants_slow_feeds() {
    let (installation, web) = (Installation::start(&["--allow-outbound", "127.0.0.1/32"]), Web::start().await);
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let source = format!("http://{}/", silent.local_addr().unwrap());
    let slow = (0..20).map(|nth| json!({"name": format!("slow-{nth}"), "action": "block", "source": source}));
    Tenant::of(&installation, &json!({"lists": Vec::from_iter(slow)}).to_string()).await;
    let first = silent.accept().await.unwrap();

    let source = web.serve("/feed", "203.0.113.1");
    let tenant =
        Tenant::of(&installation, &format!("lists: [{{name: feed, action: block, source: '{source}'}}]")).await;
    drop(first);
    eventually("it is next", async || status_from(&tenant, "203.0.113.1").await == 403).await;
}

#[tokio::test]
async fn trials_replays_and_look_ups_see_imports() {
    let (tenant, shared) = (Tenant::new("lists: [{name: feed, action: none}]").await, format!("feed-{}", unique()));
    let operator = Installation::shared().operator().under(&format!("/shared-lists/{shared}"));
    operator.put("", json!({})).await.expect(200);
    operator.call("PUT", "/import").body("198.51.100.7").await.expect(200);
    import(&tenant, "feed", "198.51.100.7").await;
    tenant.check(json!({})).await.expect(200);
    let found = tenant.api.post("/callers/lookup", json!({"ip": "198.51.100.7"})).await.expect(200);
    assert_eq!(found["lists"], json!(["feed"]));

    for list in
        [json!({"name": "feed", "action": "block"}), json!({"name": "new", "action": "block", "shared": shared})]
    {
        let draft = json!({"lists": [list]});
        let trial = tenant.api.post("/policy/try", json!({"policy": draft, "request": {"ip": "198.51.100.7"}})).await;
        assert_eq!(trial.expect(200)["outcome"], "blocked");
        eventually("the replay refuses the caller", async || {
            tenant.api.post("/policy/replay", draft.clone()).await.expect(200)["refused"] == 1
        })
        .await;
    }
}

#[tokio::test]
async fn a_bad_download_keeps_the_last_good_list_and_has_an_alert_until_a_good_one() {
    let web = Web::start().await;
    let source = web.serve("/feed", addresses(10));
    let tenant =
        Tenant::of(reaching_loopback(), &format!("lists: [{{name: feed, action: block, source: '{source}'}}]")).await;
    eventually("it is downloaded", async || tenant.api.get("/lists/feed/import").await.json["checked_at"].is_string())
        .await;
    tenant.settle().await;
    let alerts = async || tenant.api.get("/alerts").await.expect(200)["items"].clone();

    for (file, cause) in [(None, "404"), (Some(String::new()), "no address"), (Some(addresses(4)), "from 10 to 4")] {
        file.map_or_else(|| web.redirect("/feed", "/gone"), |file| web.serve("/feed", file));
        let status = tenant.api.post("/lists/feed/refresh", json!({})).await.expect(200);
        assert!(status["error"].as_str().unwrap().contains(cause), "{status}");
        assert_eq!(status_from(&tenant, "198.18.0.18").await, 403);
        eventually("one alert says so", async || each(&alerts().await, "summary") == [status["error"].clone()]).await;
    }
    let status = tenant.api.post("/lists/feed/refresh?force=true", json!({})).await.expect(200);
    assert_eq!(json!([status["error"], status["contents"]["entries"]]), json!([null, 4]));
    eventually("the alert resolves", async || each(&alerts().await, "state") == ["resolved"]).await;
    tenant.settle().await;
    assert_eq!(status_from(&tenant, "198.18.0.18").await, 200);
}

#[tokio::test]
async fn a_list_with_a_source_takes_a_file_only_while_that_fails() {
    let web = Web::start().await;
    let source = web.serve("/stood-in-for", "203.0.113.1");
    let tenant =
        Tenant::of(reaching_loopback(), &format!("lists: [{{name: feed, action: block, source: '{source}'}}]")).await;
    eventually("it is downloaded", async || tenant.api.get("/lists/feed/import").await.json["checked_at"].is_string())
        .await;
    tenant.api.call("PUT", "/lists/feed/import").body("203.0.113.2").await.expect(409);

    web.redirect("/stood-in-for", "/gone");
    tenant.api.post("/lists/feed/refresh", json!({})).await.expect(200);
    import(&tenant, "feed", "203.0.113.2").await;
    assert_eq!(status_from(&tenant, "203.0.113.2").await, 403);
}

#[tokio::test]
async fn a_source_is_asked_once_an_hour_for_all_tenants_whether_or_not_that_works() {
    let (installation, web) = (reaching_loopback(), Web::start().await);
    let (good, bad) = (web.serve("/hourly", "203.0.113.1"), format!("{}/hourly-and-gone", web.url));
    let policy = format!(
        "lists: [{{name: good, action: block, source: '{good}'}}, {{name: bad, action: block, source: '{bad}'}}]"
    );
    let tenants = futures_util::future::join_all([(); 3].map(|()| Tenant::of(installation, &policy))).await;
    let time = |status: &Value, field: &str| status[field].as_str()?.parse::<chrono::DateTime<chrono::Utc>>().ok();
    for tenant in &tenants {
        for (list, has_error) in [("good", false), ("bad", true)] {
            let status = async || tenant.api.get(&format!("/lists/{list}/import")).await.expect(200);
            eventually("it is checked", async || status().await["checked_at"].is_string()).await;
            let status = status().await;
            let pause = time(&status, "next_check_at").unwrap() - time(&status, "checked_at").unwrap();
            assert_eq!((pause.num_minutes(), status["error"].is_string()), (60, has_error));
        }
        eventually("it blocks", async || status_from(tenant, "203.0.113.1").await == 403).await;
    }
    let downloads = || ["/hourly", "/hourly-and-gone"].map(|path| web.requests(path).len());
    assert_eq!(downloads(), [1, 1]);

    web.serve("/hourly", "203.0.113.2");
    let db = sqlx::PgPool::connect(&installation.database_url()).await.unwrap();
    let an_hour_passes = sqlx::query(
        "WITH feed AS (UPDATE feeds SET asked_at = asked_at - interval '1 hour' WHERE asked_at IN (SELECT checked_at FROM lists WHERE source = $1))
         UPDATE lists SET next_check_at = now() WHERE source = $1",
    );
    an_hour_passes.bind(&good).execute(&db).await.unwrap();
    for tenant in &tenants {
        eventually("it follows", async || status_from(tenant, "203.0.113.2").await == 403).await;
    }
    assert_eq!(downloads(), [2, 1]);
}

#[tokio::test]
async fn a_feeds_key_stays_in_a_secret() {
    let (web, tenant) = (Web::start().await, Tenant::of(reaching_loopback(), "").await);
    let (api, url) = (&tenant.api, web.serve("/feed", "203.0.113.1") + "?format=plain&API_Key=hunter2");
    let with_source = async |source: &str| api.put("/lists/feed", json!({"action": "block", "source": source})).await;
    for (source, advice) in [(&*url, "write secret:NAME"), ("secret:feed-url", "store it first")] {
        let problem = with_source(source).await.expect(422).to_string();
        assert!(problem.contains(advice) && !problem.contains("hunter2"), "{problem}");
    }

    api.put("/secrets/feed-url", json!({"value": url})).await.expect(204);
    with_source("secret:feed-url").await.expect(200);
    eventually("the feed blocks", async || status_from(&tenant, "203.0.113.1").await == 403).await;
    api.delete("/secrets/feed-url").await.expect(409);
    web.redirect("/feed", "/gone");
    assert!(api.post("/lists/feed/refresh", json!({})).await.expect(200)["error"].is_string());
    for path in ["/policy", "/versions", "/audit", "/list-status", "/alerts"] {
        assert!(!api.get(path).await.expect(200).to_string().contains("hunter2"), "{path}");
    }
}

#[tokio::test]
async fn sources_and_webhooks_cannot_lead_into_the_operators_network() {
    let (tenant, web) = (Tenant::new("").await, Web::start().await);
    let url = web.serve("/feed", "203.0.113.1");
    tenant.api.put("/lists/feed", json!({"action": "block", "source": url})).await.expect(422);
    tenant.api.put("/webhooks/ops", json!({"url": url})).await.expect(422);
    Installation::shared().operator().put("/shared-lists/inside", json!({"source": url})).await.expect(422);

    let by_name = url.replace("127.0.0.1", "localhost");
    tenant.api.put("/lists/feed", json!({"action": "block", "source": by_name})).await.expect(200);
    tenant.api.put("/webhooks/ops", json!({"url": by_name})).await.expect(200);
    for call in ["/lists/feed/refresh", "/webhooks/ops/test"] {
        let answer = tenant.api.post(call, json!({})).await.expect(200);
        assert!(answer["error"].as_str().unwrap().contains("not public"), "{answer}");
    }
    assert_eq!(web.requests("/feed").len(), 0);
}

#[tokio::test]
async fn a_shared_list_is_held_once_survives_redis_and_is_not_shipped_with_a_rule() {
    let installation = Installation::start(&["--allow-outbound", "127.0.0.1/32"]);
    let mut redis = redis::Client::open(installation.redis_url()).unwrap().get_connection().unwrap();
    let (operator, web) = (installation.operator().under("/shared-lists/tor"), Web::start().await);
    operator.put("", json!({"description": "Exits"})).await.expect(200);
    let policy = "lists: [{name: exits, action: block, shared: tor}]";
    let tenants = [Tenant::of(&installation, policy).await, Tenant::of(&installation, policy).await];
    let [first, second] = &tenants;
    first.api.put("/lists/more", json!({"action": "block", "shared": "unknown"})).await.expect(422);
    first.api.call("PUT", "/lists/exits/import").body("203.0.113.1").await.expect(409);
    operator.delete("").await.expect(409);

    operator.call("PUT", "/import").body(addresses(1_000)).await.expect(200);
    for tenant in &tenants {
        eventually("the tenant has it", async || status_from(tenant, "198.18.0.18").await == 403).await;
    }
    let held: Vec<String> = redis.hkeys("tg:imports").unwrap();
    assert_eq!(held.len(), 1);

    // An edit that sent or loaded the list again would mend this, or stumble over it.
    redis.hset::<_, _, _, ()>("tg:imports", &held[0], "damaged").unwrap();
    first.api.put("/rules/api", json!({"key": ["ip"], "limit": 0, "window": "1m"})).await.expect(200);
    first.settle().await;
    assert_eq!([status_from(first, "198.18.0.18").await, status_from(first, "198.18.0.19").await], [403, 429]);
    assert_eq!(redis.hget::<_, _, String>("tg:imports", &held[0]).unwrap(), "damaged");
    let (_process, limiter) = installation.add_limiter(&[]);
    eventually("a new limiter gets it whole", async || {
        let status = second.check_at(&limiter, json!({"ip": "198.18.0.18"})).await.status;
        assert_ne!(status, 200);
        status == 403
    })
    .await;

    operator.put("", json!({"source": format!("{}/missing?key=private", web.url)})).await.expect(200);
    eventually("its users hear that it fails", async || second.api.get("").await.json["open_alerts"] == 1).await;
    let viewer = second.nobody.with_key(&second.key("viewer").await);
    for path in ["/shared-lists".into(), format!("{}/list-status", second.path), format!("{}/alerts", second.path)] {
        let text = viewer.get(&path).await.text;
        assert!(text.contains("404") && !text.contains("key=private"), "{text}");
    }

    for tenant in &tenants {
        tenant.api.delete("/lists/exits").await.expect(200);
    }
    operator.delete("").await.expect(204);
    eventually("Redis lets go of it", async || redis.hlen::<_, u32>("tg:imports").unwrap() == 0).await;
}

#[tokio::test]
async fn a_file_that_has_lost_its_line_breaks_replaces_neither_a_list_nor_the_policy() {
    let tenant = Tenant::new(BLOCKING).await;
    let curl = tenant.api.with("content-type", "application/x-www-form-urlencoded");
    let lists = [addresses(20), addresses(2), "2001:db8::1\n2001:db8::2\n".into(), "user:1\nuser:2\n".into()];
    let lists = lists.map(|list| ("/lists/feed/import", list.replace('\n', " ; SBL1\n")));
    let policies =
        ["ipv6_prefix: 56 # Ours", "rules:\t# None"].map(|line| ("/policy", format!("{line}\n{BLOCKING}\n")));
    for (path, file) in lists.into_iter().chain(policies) {
        let refusal = curl.call("PUT", path).body(file.replace('\n', "")).await.expect(422);
        assert!(refusal["detail"].as_str().unwrap().contains("--data-binary"), "{refusal}");
        curl.call("PUT", path).body(file).await.expect(200);
    }
    let compact = json!({"note": "x".repeat(300), "prefixes": ["203.0.113.0/24"]});
    curl.call("PUT", "/lists/feed/import").body(compact.to_string()).await.expect(200);
    curl.call("PUT", "/lists/feed/import").body("203.0.113.1 # Ticket #4...").await.expect(200);
    curl.call("PUT", "/lists/other").body("{action: block, description: 'Ticket #4'}").await.expect(200);
}
