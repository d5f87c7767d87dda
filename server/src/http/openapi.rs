//! Completes the specification with what every operation has in common, so that handlers declare
//! only what is their own.

use serde_json::{Map, Value, json};
use utoipa::{PartialSchema, openapi::OpenApi};

pub fn complete(collected: &OpenApi) -> Value {
    let mut document = json!(collected);
    document["info"] = json!({
        "title": "Tidegate",
        "version": env!("CARGO_PKG_VERSION"),
        "description": "The control API. Send a key as a bearer token. Errors are RFC 9457 problems, and another tenant's resource is a 404.",
        "license": {"name": "Apache-2.0", "identifier": "Apache-2.0"},
    });
    document["security"] = json!([{"key": []}, {"session": []}]);
    let components = &mut document["components"];
    components["securitySchemes"] = json!({
        "key": {"type": "http", "scheme": "bearer", "description": "A tenant's key, or the operator key."},
        "session": {"type": "apiKey", "in": "cookie", "name": api::SESSION_COOKIE, "description": "Changes also need an X-Requested-With header."},
    });
    components["schemas"]["Problem"] = json!(api::ApiProblem::schema());
    components["schemas"]["FieldProblem"] = json!(policy::Problem::schema());
    let problem = |description: &str| json!({"description": description, "content": {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}}});
    components["responses"] = json!({
        "Refused": problem("Bad input (400, 408, 413, 415, 422), no credentials (401), too low a role (403), no such thing (404), a conflict (409, 412), or too many attempts (429)."),
        "Unavailable": problem("Postgres or Redis is unavailable. For a change, `detail` says whether it was made."),
        "Pending": {
            "description": "The change is saved, but not in force until Redis takes it. The body is the usual one, with `pending` added.",
            "content": {"application/json": {"schema": {"type": "object", "required": ["pending"], "properties": {"pending": {"type": "string"}}}}},
        },
    });

    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in item.as_object_mut().into_iter().flatten() {
            if method != "get" && (path.contains("/tenants") || path.contains("/shared-lists")) {
                operation["responses"]["202"] = json!({"$ref": "#/components/responses/Pending"});
            }
            operation["responses"]["4XX"] = json!({"$ref": "#/components/responses/Refused"});
            operation["responses"]["503"] = json!({"$ref": "#/components/responses/Unavailable"});
            let own = operation["parameters"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|parameter| parameter["in"] != "path")
                .cloned();
            operation["parameters"] = path_parameters(path).chain(own).collect();
            for (status, response) in operation["responses"].as_object_mut().into_iter().flatten() {
                if response["description"] == "" {
                    response["description"] = status
                        .parse::<actix_web::http::StatusCode>()
                        .ok()
                        .and_then(|status| status.canonical_reason())
                        .into();
                }
            }
        }
    }
    document
}

/// One of the specification's schemas as a JSON Schema by itself, with those that it refers to.
pub fn standalone_schema(specification: &Value, name: &str) -> Value {
    const REFERENCE: &str = "#/components/schemas/";
    let (mut definitions, mut wanted) = (Map::new(), vec![name.to_owned()]);
    while let Some(name) = wanted.pop() {
        let text = specification["components"]["schemas"][&name].to_string();
        let schema = serde_json::from_str(&text.replace(REFERENCE, "#/$defs/")).expect("only references were changed");
        if definitions.insert(name, schema).is_none() {
            wanted.extend(text.split(REFERENCE).skip(1).filter_map(|rest| Some(rest.split_once('"')?.0.to_owned())));
        }
    }
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": format!("Tidegate {}", name.to_lowercase()),
        "$ref": format!("#/$defs/{name}"),
        "$defs": definitions,
    })
}

fn path_parameters(path: &str) -> impl Iterator<Item = Value> {
    path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}')).map(|name| {
        let kind = if matches!(name, "id" | "version" | "number") { "integer" } else { "string" };
        json!({"name": name, "in": "path", "required": true, "schema": {"type": kind}})
    })
}
