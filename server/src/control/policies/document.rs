//! The policy as one document.

use super::{check, checked_comment, expect_live, live, preview, publish};
use crate::{
    control::Control,
    http::{Access, Body, Editor, Preconditions, Query, Result, Viewer, version_tag},
};
use actix_web::{
    HttpRequest, HttpResponse, get,
    http::header,
    post, put,
    web::{Data, Json},
};
use api::{Preview, PublishQuery, Published};
use policy::Policy;
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(get_policy).service(put_policy).service(preview_policy);
}

/// With the tag for the next `If-Match`.
pub(super) fn tagged(published: Published) -> HttpResponse {
    HttpResponse::Ok().insert_header((header::ETAG, version_tag(published.version))).json(published)
}

/// Get the live policy
///
/// As YAML if `Accept` asks for it. The `ETag` is its version.
#[utoipa::path(tag = "Policy", responses((status = 200, content((Policy = "application/json"), (Policy = "application/yaml")))))]
#[get("/tenants/{tenant}/policy")]
async fn get_policy(control: Data<Control>, access: Access<Viewer>, request: HttpRequest) -> Result<HttpResponse> {
    let (version, policy) = live(&mut *control.db.acquire().await?, access.tenant.id).await?;
    let accept = request.headers().get(header::ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
    let mut response = HttpResponse::Ok();
    response.insert_header((header::ETAG, version_tag(version)));
    Ok(if accept.contains("yaml") {
        response.content_type("application/yaml").body(policy.to_yaml())
    } else {
        response.json(policy)
    })
}

/// Publish a whole policy
///
/// Send the `ETag` that you read as `If-Match`, and you get a 412 instead of overwriting someone
/// else's change. A policy that says what the live one does makes no new version.
#[utoipa::path(
    tag = "Policy",
    params(PublishQuery, ("If-Match" = Option<String>, Header)),
    request_body(content((Policy = "application/json"), (Policy = "application/yaml"))),
    responses((status = 200, body = Published)),
)]
#[put("/tenants/{tenant}/policy")]
async fn put_policy(
    control: Data<Control>,
    access: Access<Editor>,
    options: Query<PublishQuery>,
    conditions: Preconditions,
    body: Body,
) -> Result<HttpResponse> {
    let (comment, document) = (checked_comment(options.comment.as_deref())?, body.document().await?);
    let published = control.change(&access, async |change| {
        expect_live(change, &conditions).await?;
        let policy = check(&control, &mut change.tx, access.tenant.id, &document.value)
            .await?
            .map_err(|problems| document.invalid(problems))?;
        publish(change, policy, comment, access.actor.source()).await
    });
    published.await.map(tagged)
}

/// Check a policy, and compare it with the live one
#[utoipa::path(
    tag = "Policy",
    request_body(content((Policy = "application/json"), (Policy = "application/yaml"))),
    responses((status = 200, body = Preview)),
)]
#[post("/tenants/{tenant}/policy/preview")]
async fn preview_policy(control: Data<Control>, access: Access<Viewer>, body: Body) -> Result<Json<Preview>> {
    let document = body.document().await?;
    let (db, tenant) = (&mut *control.db.acquire().await?, access.tenant.id);
    let policy = check(&control, db, tenant, &document.value).await?.map_err(|problems| document.invalid(problems))?;
    let old = live(db, tenant).await?;
    preview(db, tenant, &old, &policy).await.map(Json)
}
