//! Publishing a file that is kept in version control, without undoing what was done by other means.

use super::{check, checked_comment, document::tagged, live, of_version, publish};
use crate::{
    control::{Control, change::Change},
    http::{Access, Body, Editor, Error, Query, Result},
};
use actix_web::{HttpResponse, post, web::Data};
use api::{ApplyQuery, PublishQuery, Published, Source};
use policy::{Policy, Problem, review};
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(apply_policy);
}

/// Publish a policy that is kept in a file
///
/// Answers 409 if that would undo a change that was made by other means since a file was last applied.
#[utoipa::path(
    tag = "Policy",
    params(PublishQuery, ApplyQuery),
    request_body(content((Policy = "application/json"), (Policy = "application/yaml"))),
    responses((status = 200, body = Published)),
)]
#[post("/tenants/{tenant}/policy/apply")]
async fn apply_policy(
    control: Data<Control>,
    access: Access<Editor>,
    publishing: Query<PublishQuery>,
    options: Query<ApplyQuery>,
    body: Body,
) -> Result<HttpResponse> {
    let (comment, document) = (checked_comment(publishing.comment.as_deref())?, body.document().await?);
    let published = control.change(&access, async |change| {
        let policy = check(&control, &mut change.tx, access.tenant.id, &document.value)
            .await?
            .map_err(|problems| document.invalid(problems))?;
        if options.force != Some(true) {
            refuse_to_undo(change, &policy, options.base).await?;
        }
        let published = publish(change, policy, comment, Source::Apply).await?;
        sqlx::query("UPDATE tenants SET applied_version = version WHERE id = $1")
            .bind(access.tenant.id)
            .execute(&mut *change.tx)
            .await?;
        Ok(published)
    });
    published.await.map(tagged)
}

async fn refuse_to_undo(change: &mut Change<'_>, file: &Policy, written_from: Option<i64>) -> Result<()> {
    let (tenant, db) = (change.tenant().id, &mut *change.tx);
    // The last version that the file's author has seen. Before the first apply, what was done in
    // the dashboard is protected. What a script has set up is taken to be the file's own past, and so
    // is the template that the tenant was made with.
    let base: i64 = sqlx::query_scalar(
        "SELECT coalesce(
            greatest(applied_version, CASE WHEN $2 BETWEEN 0 AND version THEN $2 END),
            (SELECT min(version) - 1 FROM versions
             WHERE tenant_id = $1 AND source = 'dashboard' AND created_at > tenants.created_at),
            version)
         FROM tenants WHERE id = $1",
    )
    .bind(tenant)
    .bind(written_from)
    .fetch_one(&mut *db)
    .await?;
    let (seen, (version, current)) = (of_version(db, tenant, base).await?, live(db, tenant).await?);

    let merged = review::merge(&seen, file, &current);
    let (dropped, since) = (review::diff(file, &merged.policy), review::diff(&seen, &current));
    if merged.conflicts.is_empty() && dropped.is_empty() {
        return Ok(());
    }
    let is_undone = |change: &review::Change| {
        let conflicts =
            |conflict: &String| *conflict == change.name || *conflict == format!("{} {}", change.section, change.name);
        change.kind == review::ChangeKind::Moved
            || merged.conflicts.iter().any(conflicts)
            || dropped.iter().any(|dropped| (dropped.section, &dropped.name) == (change.section, &change.name))
    };
    let undone = since.into_iter().filter(is_undone).map(|change| Problem::new("", change.text)).collect();
    let detail = format!(
        "This would undo changes that were made after version {base}, up to version {version}. \
         Bring them into the file (`tidegate policy get` prints the live policy), or apply with --force."
    );
    Err(Error::conflict(detail).with_errors(undone))
}
