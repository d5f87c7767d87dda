//! The policy's history. Versions never change: rolling back publishes an old one anew.

use super::{checked_comment, document::tagged, expect_live, of_version, publish, still_valid};
use crate::{
    control::Control,
    http::{Access, Editor, Error, Id, Paging, Preconditions, Query, Result, Viewer},
};
use actix_web::{
    HttpResponse, get, post,
    web::{Data, Json},
};
use api::{DiffQuery, Page, PageQuery, PublishQuery, Published, Version, VersionSummary};
use policy::review::{self, Change};
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(list_versions).service(get_version).service(diff_version).service(roll_back);
}

async fn summaries(control: &Control, tenant: i64, below: i64, most: i64) -> Result<Vec<VersionSummary>> {
    let query = sqlx::query_as(
        "SELECT version, comment, author, source, created_at, changes, change_count FROM versions
         WHERE tenant_id = $1 AND version < $2 ORDER BY version DESC LIMIT $3",
    );
    Ok(query.bind(tenant).bind(below).bind(most).fetch_all(&control.db).await?)
}

/// List versions, newest first
#[utoipa::path(tag = "History", params(PageQuery), responses((status = 200, body = Page<VersionSummary>)))]
#[get("/tenants/{tenant}/versions")]
async fn list_versions(
    control: Data<Control>,
    access: Access<Viewer>,
    paging: Paging,
) -> Result<Json<Page<VersionSummary>>> {
    let versions = summaries(&control, access.tenant.id, paging.number()?.unwrap_or(i64::MAX), paging.rows()).await?;
    Ok(paging.page(versions, |summary| summary.version))
}

/// Get a version
#[utoipa::path(tag = "History", responses((status = 200, body = Version)))]
#[get("/tenants/{tenant}/versions/{version}")]
async fn get_version(control: Data<Control>, access: Access<Viewer>, Id(version): Id) -> Result<Json<Version>> {
    let policy = of_version(&mut *control.db.acquire().await?, access.tenant.id, version).await?;
    let summary =
        summaries(&control, access.tenant.id, version + 1, 1).await?.pop().ok_or(Error::not_found("such version"))?;
    Ok(Json(Version { summary, policy }))
}

/// Compare a version with another
#[utoipa::path(tag = "History", params(DiffQuery, PageQuery), responses((status = 200, body = Page<Change>)))]
#[get("/tenants/{tenant}/versions/{version}/diff")]
async fn diff_version(
    control: Data<Control>,
    access: Access<Viewer>,
    Id(version): Id,
    options: Query<DiffQuery>,
    paging: Paging,
) -> Result<Json<Page<Change>>> {
    let db = &mut *control.db.acquire().await?;
    let new = of_version(db, access.tenant.id, version).await?;
    let old = of_version(db, access.tenant.id, options.against.unwrap_or((version - 1).max(0))).await?;
    paging.slice(review::diff(&old, &new))
}

/// Roll back to a version
///
/// Publishes its policy as a new version.
#[utoipa::path(tag = "History", params(PublishQuery, ("If-Match" = Option<String>, Header)), responses((status = 200, body = Published)))]
#[post("/tenants/{tenant}/versions/{version}/rollback")]
async fn roll_back(
    control: Data<Control>,
    access: Access<Editor>,
    Id(version): Id,
    options: Query<PublishQuery>,
    conditions: Preconditions,
) -> Result<HttpResponse> {
    let why = checked_comment(options.comment.as_deref())?.map(|why| format!(": {why}")).unwrap_or_default();
    let published = control.change(&access, async |change| {
        expect_live(change, &conditions).await?;
        let policy = of_version(&mut change.tx, access.tenant.id, version).await?;
        let policy = still_valid(&control, change, &policy, &format!("Version {version}")).await?;
        publish(change, policy, Some(format!("Roll back to version {version}{why}")), access.actor.source()).await
    });
    published.await.map(tagged)
}
