//! Policies that are being worked on. A draft knows the version that it was made from and counts
//! its saves, so that neither saving nor publishing can overwrite what its editor has not seen.

use super::{check, checked_comment, document::tagged, live, of_version, preview, publish, still_valid, within};
use crate::{
    control::{Control, change::Change},
    http::{Access, Body, Checks, Editor, Error, Id, Paging, Result, Viewer},
};
use actix_web::{
    HttpResponse, delete, get, post, put,
    web::{Data, Json},
};
use api::{Draft, DraftChange, DraftSummary, NewDraft, Page, PageQuery, Publish, Published, Rebase, Side};
use policy::{Policy, Problem, review};
use serde_json::json;
use sqlx::{PgConnection, types};
use utoipa_actix_web::service_config::ServiceConfig;

const MAX_DRAFTS: i64 = 200;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(list_drafts).service(create_draft).service(get_draft).service(save_draft).service(delete_draft);
    config.service(rebase_draft).service(publish_draft);
}

#[derive(sqlx::FromRow)]
struct Stored {
    #[sqlx(flatten)]
    summary: DraftSummary,
    #[sqlx(json)]
    policy: Policy,
}

impl Stored {
    async fn find(db: &mut PgConnection, tenant: i64, id: i64) -> Result<Self> {
        let query = sqlx::query_as("SELECT * FROM drafts WHERE tenant_id = $1 AND id = $2").bind(tenant).bind(id);
        query.fetch_optional(db).await?.ok_or(Error::not_found("such draft; it may have been published or discarded"))
    }

    /// The draft, if it is still as the caller saw it.
    async fn at_revision(change: &mut Change<'_>, id: i64, revision: i64) -> Result<Self> {
        let tenant = change.tenant().id;
        let stored = Self::find(&mut change.tx, tenant, id).await?;
        if stored.summary.revision != revision {
            return Err(Error::conflict(format!(
                "{} has saved this draft since you read it. Read it again, and redo your change.",
                stored.summary.updated_by
            )));
        }
        Ok(stored)
    }

    async fn save(
        self,
        change: &mut Change<'_>,
        action: &'static str,
        title: &str,
        policy: &Policy,
        base_version: i64,
    ) -> Result<Draft> {
        let saved: Self = sqlx::query_as(
            "UPDATE drafts SET title = $2, policy = $3, base_version = $4, updated_by = $5, updated_at = now(), revision = revision + 1
             WHERE id = $1 RETURNING *",
        )
        .bind(self.summary.id)
        .bind(title)
        .bind(types::Json(policy))
        .bind(base_version)
        .bind(&change.actor.name)
        .fetch_one(&mut *change.tx)
        .await?;
        let state = |draft: &DraftSummary| json!({"title": draft.title, "revision": draft.revision, "base_version": draft.base_version});
        change
            .record(action, title, format!("Saved the draft \"{title}\""))
            .before(state(&self.summary))
            .after(state(&saved.summary));
        let tenant = change.tenant().id;
        saved.describe(&mut change.tx, tenant).await
    }

    async fn remove(&self, change: &mut Change<'_>) -> Result<()> {
        sqlx::query("DELETE FROM drafts WHERE id = $1").bind(self.summary.id).execute(&mut *change.tx).await?;
        Ok(())
    }

    async fn describe(self, db: &mut PgConnection, tenant: i64) -> Result<Draft> {
        let (live_version, current) = live(db, tenant).await?;
        let base = (self.summary.base_version, of_version(db, tenant, self.summary.base_version).await?);
        let api::Preview { changes, warnings, .. } = preview(db, tenant, &base, &self.policy).await?;
        Ok(Draft {
            summary: self.summary,
            policy: self.policy,
            changes,
            warnings,
            live_version,
            changes_since_base: review::diff(&base.1, &current),
        })
    }
}

pub async fn of_draft(db: &mut PgConnection, tenant: i64, id: i64) -> Result<Policy> {
    Ok(Stored::find(db, tenant, id).await?.policy)
}

/// Saves what `revise` makes of the draft's base and the draft, if that differs.
pub async fn revise_draft(
    control: &Control,
    change: &mut Change<'_>,
    id: i64,
    revise: impl FnOnce(&Policy, &Policy) -> Policy,
) -> Result<Draft> {
    let tenant = change.tenant().id;
    let stored = Stored::find(&mut change.tx, tenant, id).await?;
    let (title, base) = (stored.summary.title.clone(), stored.summary.base_version);
    let revised = revise(&of_version(&mut change.tx, tenant, base).await?, &stored.policy);
    if revised == stored.policy {
        return stored.describe(&mut change.tx, tenant).await;
    }
    let policy = still_valid(control, change, &revised, "The draft").await?;
    stored.save(change, "draft.save", &title, &policy, base).await
}

fn checked_title(title: Option<&str>, otherwise: &str) -> Result<String> {
    let mut checks = Checks::default();
    let title = checks.name("/title", title.filter(|title| !title.trim().is_empty()).unwrap_or(otherwise));
    checks.finish().map(|()| title)
}

/// List drafts, newest first
#[utoipa::path(tag = "Drafts", params(PageQuery), responses((status = 200, body = Page<DraftSummary>)))]
#[get("/tenants/{tenant}/drafts")]
async fn list_drafts(
    control: Data<Control>,
    access: Access<Viewer>,
    paging: Paging,
) -> Result<Json<Page<DraftSummary>>> {
    let query = sqlx::query_as(
        "SELECT id, title, base_version, revision, created_by, updated_by, updated_at FROM drafts
         WHERE tenant_id = $1 AND coalesce(id < $2, true) ORDER BY id DESC LIMIT $3",
    );
    let drafts = query.bind(access.tenant.id).bind(paging.number()?).bind(paging.rows()).fetch_all(&control.db).await?;
    Ok(paging.page(drafts, |draft: &DraftSummary| draft.id))
}

/// Start a draft
#[utoipa::path(tag = "Drafts", request_body = NewDraft, responses((status = 201, body = Draft)))]
#[post("/tenants/{tenant}/drafts")]
async fn create_draft(control: Data<Control>, access: Access<Editor>, body: Body) -> Result<HttpResponse> {
    let new: NewDraft = body.large_json().await?;
    Ok(HttpResponse::Created()
        .json(control.change(&access, async |change| start_draft(&control, change, new).await).await?))
}

pub async fn start_draft(control: &Control, change: &mut Change<'_>, new: NewDraft) -> Result<Draft> {
    let (tenant, title) = (change.tenant().id, checked_title(new.title.as_deref(), "Untitled draft")?);
    let (live_version, _) = live(&mut change.tx, tenant).await?;
    let base = Some(new.base_version.unwrap_or(live_version)).filter(|base| (0..=live_version).contains(base));
    let base = base.ok_or_else(|| Error::field("/base_version", format!("must be from 0 to {live_version}")))?;
    let policy = match &new.policy {
        Some(document) => check(control, &mut change.tx, tenant, document).await?.map_err(within("/policy"))?,
        None => of_version(&mut change.tx, tenant, base).await?,
    };
    let insert = sqlx::query_as(
        "INSERT INTO drafts (tenant_id, title, policy, base_version, created_by, updated_by) SELECT $1, $2, $3, $4, $5, $5
         WHERE (SELECT count(*) FROM drafts WHERE tenant_id = $1) < $6 RETURNING *",
    );
    let insert =
        insert.bind(tenant).bind(&title).bind(types::Json(policy)).bind(base).bind(&change.actor.name).bind(MAX_DRAFTS);
    let too_many = || Error::conflict(format!("A tenant may have {MAX_DRAFTS} drafts. Discard one first."));
    let stored: Stored = insert.fetch_optional(&mut *change.tx).await?.ok_or_else(too_many)?;
    change.record("draft.create", &title, format!("Started the draft \"{title}\"")).after(&stored.summary);
    stored.describe(&mut change.tx, tenant).await
}

/// Get a draft, with its changes
#[utoipa::path(tag = "Drafts", responses((status = 200, body = Draft)))]
#[get("/tenants/{tenant}/drafts/{id}")]
async fn get_draft(control: Data<Control>, access: Access<Viewer>, Id(id): Id) -> Result<Json<Draft>> {
    let db = &mut *control.db.acquire().await?;
    Stored::find(db, access.tenant.id, id).await?.describe(db, access.tenant.id).await.map(Json)
}

/// Save a draft
///
/// Answers 409 if someone else has saved it since the revision that you edited.
#[utoipa::path(tag = "Drafts", request_body = DraftChange, responses((status = 200, body = Draft)))]
#[put("/tenants/{tenant}/drafts/{id}")]
async fn save_draft(control: Data<Control>, access: Access<Editor>, Id(id): Id, body: Body) -> Result<Json<Draft>> {
    let edit: DraftChange = body.large_json().await?;
    let saved = control.change(&access, async |change| {
        let stored = Stored::at_revision(change, id, edit.revision).await?;
        let (title, base) = (checked_title(edit.title.as_deref(), &stored.summary.title)?, stored.summary.base_version);
        let policy =
            check(&control, &mut change.tx, access.tenant.id, &edit.policy).await?.map_err(within("/policy"))?;
        stored.save(change, "draft.save", &title, &policy, base).await
    });
    saved.await.map(Json)
}

/// Discard a draft
#[utoipa::path(tag = "Drafts", responses((status = 204)))]
#[delete("/tenants/{tenant}/drafts/{id}")]
async fn delete_draft(control: Data<Control>, access: Access<Editor>, Id(id): Id) -> Result<HttpResponse> {
    let deleted = control.change(&access, async |change| {
        let stored = Stored::find(&mut change.tx, access.tenant.id, id).await?;
        change
            .record("draft.delete", &stored.summary.title, format!("Discarded the draft \"{}\"", stored.summary.title))
            .before(&stored.summary);
        stored.remove(change).await
    });
    deleted.await.map(|()| HttpResponse::NoContent().finish())
}

/// Bring what others have published into a draft
///
/// Where both changed the same rule, tier, list or setting, it answers 409 unless `prefer` picks a side.
#[utoipa::path(tag = "Drafts", request_body = Rebase, responses((status = 200, body = Draft)))]
#[post("/tenants/{tenant}/drafts/{id}/rebase")]
async fn rebase_draft(control: Data<Control>, access: Access<Editor>, Id(id): Id, body: Body) -> Result<Json<Draft>> {
    let Rebase { revision, prefer } = body.json().await?;
    let rebased = control.change(&access, async |change| {
        let stored = Stored::at_revision(change, id, revision).await?;
        let base = of_version(&mut change.tx, access.tenant.id, stored.summary.base_version).await?;
        let (version, current) = live(&mut change.tx, access.tenant.id).await?;
        let merged = if prefer == Some(Side::Live) {
            review::merge(&base, &current, &stored.policy)
        } else {
            review::merge(&base, &stored.policy, &current)
        };
        if prefer.is_none() && !merged.conflicts.is_empty() {
            let conflicts = merged.conflicts.into_iter().map(|conflict| Problem::new("", conflict)).collect();
            return Err(Error::conflict(format!(
                "The draft and version {version} change the same things, and differently."
            ))
            .with_errors(conflicts));
        }
        let policy =
            still_valid(&control, change, &merged.policy, "The draft, joined with what others have published,").await?;
        let title = stored.summary.title.clone();
        stored.save(change, "draft.rebase", &title, &policy, version).await
    });
    rebased.await.map(Json)
}

/// Publish a draft
///
/// Answers 409 if it has been saved since you reviewed it, or if someone has published since it was made.
#[utoipa::path(tag = "Drafts", request_body = Publish, responses((status = 200, body = Published)))]
#[post("/tenants/{tenant}/drafts/{id}/publish")]
async fn publish_draft(control: Data<Control>, access: Access<Editor>, Id(id): Id, body: Body) -> Result<HttpResponse> {
    let request: Publish = body.json().await?;
    let comment = checked_comment(request.comment.as_deref())?;
    let published = control.change(&access, async |change| {
        let stored = Stored::at_revision(change, id, request.revision).await?;
        let (version, _) = live(&mut change.tx, access.tenant.id).await?;
        if stored.summary.base_version != version {
            return Err(Error::conflict(format!(
                "Version {version} was published after this draft was made. Rebase the draft, and review it again."
            )));
        }
        let policy = still_valid(&control, change, &stored.policy, "The draft").await?;
        let published = publish(change, policy, comment, access.actor.source()).await?;
        let of_report = sqlx::query("UPDATE reports SET published_version = $2 WHERE draft = $1");
        of_report.bind(id).bind(published.version).execute(&mut *change.tx).await?;
        stored.remove(change).await.map(|()| published)
    });
    published.await.map(tagged)
}
