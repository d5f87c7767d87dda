//! Forward auth as a proxy sees it, and the script that fills in the proxies' files.

use crate::support::*;
use std::process::Command;

#[tokio::test]
async fn a_proxy_that_is_set_up_wrongly_gets_a_503_that_says_how() {
    let tenant = Tenant::new("").await;
    let auth = tenant.limiter.under(&format!("/v1{}/auth", tenant.path));
    let detail = async |client: &Client, path| client.get(path).await.expect(503)["detail"].to_string();
    assert!(detail(&auth, "/caddy").await.contains("tenant or key"));

    let auth = auth.with("x-tidegate-key", &tenant.check_key);
    assert!(detail(&auth, "/traefik").await.contains("x-forwarded-method"));
    assert!(detail(&auth, "/envoy/orders").await.contains("x-original-address"));
    // Another proxy's headers are a client's own words.
    let as_caddy = auth.with("x-forwarded-method", "GET").with("x-forwarded-uri", "/");
    assert_eq!(as_caddy.get("/caddy").await.text, "");
    let as_nginx = as_caddy.get("/nginx").await;
    assert!(as_nginx.status == 503 && as_nginx.header("x-tidegate-body").contains("x-original-method"), "{as_nginx:?}");
    assert!(
        detail(&as_caddy.with("x-forwarded-for", "198.51.100.7, unknown"), "/caddy").await.contains("x-forwarded-for")
    );
    auth.get("/apache").await.expect(404);
}

#[test]
fn filling_in_refuses_a_missing_value_and_one_that_could_be_syntax() {
    for (key, complaint) in
        [("", "set CHECK_KEY"), ("a; return 200", "CHECK_KEY may hold only"), ("${TENANT}", "may hold only")]
    {
        let mut fill = Command::new(repository("deploy/fill"));
        fill.arg(repository("deploy/nginx/tidegate.conf")).envs([("TENANT", "shop"), ("CHECK_KEY", key)]);
        let output = fill.output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
        assert!(String::from_utf8_lossy(&output.stderr).contains(complaint), "{output:?}");
    }
}
