//! The specification, as it is served, printed and kept in the repository.

use crate::support::*;

#[test]
fn the_specification_in_the_repository_is_current() {
    let printed = tidegate(&["openapi"]).output().unwrap().stdout;
    let kept = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../openapi/openapi.json")).unwrap();
    assert!(printed == kept, "it is stale; run `cargo run -- openapi > openapi/openapi.json`");
}

#[tokio::test]
async fn the_policys_schema_is_current_served_and_whole() {
    let kept = std::fs::read_to_string(repository("openapi/policy.schema.json")).unwrap();
    let printed = tidegate(&["policy", "schema"]).output().unwrap().stdout;
    assert!(printed == kept.as_bytes(), "it is stale; run `cargo run -- policy schema > openapi/policy.schema.json`");
    let schema = Client::new(&Installation::shared().url).get("/policy.schema.json").await.expect(200);
    assert!(schema == serde_json::from_str::<Value>(&kept).unwrap());
    for reference in kept.split("\"$ref\": \"#").skip(1).map(|rest| rest.split_once('"').unwrap().0) {
        assert!(schema.pointer(reference).is_some_and(Value::is_object), "{reference}");
    }
}

#[tokio::test]
async fn the_specification_and_its_docs_are_served_to_anyone() {
    let site = Client::new(&Installation::shared().url);
    let printed: Value = serde_json::from_slice(&tidegate(&["openapi"]).output().unwrap().stdout).unwrap();
    assert!(site.get("/openapi.json").await.expect(200) == printed);
    assert_eq!(site.get("/docs").await.header("location"), "/docs/");
    assert!(site.get("/docs/").await.text.contains("swagger-ui"));
}

#[tokio::test]
async fn a_call_that_does_not_exist_is_a_problem_that_says_what_does() {
    let tenant = Tenant::new("").await;
    assert_eq!(tenant.api.get("/polcy").await.expect(404)["detail"], "There is no such call; /docs lists them all.");
    let refused = tenant.api.delete("/policy").await;
    assert_eq!((refused.status, refused.header("allow")), (405, "GET, PUT"));
    assert_eq!(refused.header("content-type"), "application/problem+json");
    assert_eq!(refused.json["request_id"], refused.header("x-request-id"));
}

#[tokio::test]
async fn the_specification_spells_words_as_the_api_does() {
    let specification = Client::new(&Installation::shared().url).get("/openapi.json").await.expect(200);
    assert_eq!(specification["components"]["schemas"]["Mode"]["enum"], json!(["enforce", "shadow", "off"]));
}
