//! Policies that are being worked on.

use crate::{Change, Db, DraftId, Error, Result, Slice, TenantId};
use api::DraftSummary;
use policy::Policy;
use sqlx::types::Json;

pub struct Stored {
    pub summary: DraftSummary,
    pub policy: Policy,
}

impl Stored {
    pub fn id(&self) -> DraftId {
        self.summary.id.into()
    }
}

pub struct Content<'a> {
    pub title: &'a str,
    pub policy: &'a Policy,
    pub base_version: i64,
}

/// Newest first.
pub async fn page(db: &Db, tenant: TenantId, slice: Slice<i64>) -> Result<Vec<DraftSummary>> {
    let query = sqlx::query_as!(
        DraftSummary,
        "SELECT id, title, base_version, revision, created_by, updated_by, updated_at FROM drafts
         WHERE tenant_id = $1 AND coalesce(id < $2, true) ORDER BY id DESC LIMIT $3",
        tenant.0,
        slice.after,
        slice.rows
    );
    Ok(query.fetch_all(db).await?)
}

pub async fn find(db: &Db, tenant: TenantId, id: DraftId) -> Result<Stored> {
    let query = sqlx::query!("SELECT * FROM drafts WHERE tenant_id = $1 AND id = $2", tenant.0, id.0);
    let missing = || Error::not_found("such draft; it may have been published or discarded");
    let row = query.fetch_optional(db).await?.ok_or_else(missing)?;
    let summary = DraftSummary {
        id: row.id,
        title: row.title,
        base_version: row.base_version,
        revision: row.revision,
        created_by: row.created_by,
        updated_by: row.updated_by,
        updated_at: row.updated_at,
    };
    Ok(Stored { summary, policy: row.policy.0 })
}

pub async fn count(db: &Db, tenant: TenantId) -> Result<i64> {
    Ok(sqlx::query_scalar!(r#"SELECT count(*) AS "n!" FROM drafts WHERE tenant_id = $1"#, tenant.0)
        .fetch_one(db)
        .await?)
}

pub async fn insert(change: &Change, content: Content<'_>) -> Result<Stored> {
    let insert = sqlx::query_scalar!(
        "INSERT INTO drafts (tenant_id, title, policy, base_version, created_by, updated_by)
         VALUES ($1, $2, $3, $4, $5, $5) RETURNING id",
        change.tenant().id.0,
        content.title,
        Json(content.policy) as _,
        content.base_version,
        change.actor().name
    );
    find(change, change.tenant().id, insert.fetch_one(change.db()).await?.into()).await
}

/// As a new revision.
pub async fn save(change: &Change, id: DraftId, content: Content<'_>) -> Result<Stored> {
    let update = sqlx::query!(
        "UPDATE drafts SET title = $3, policy = $4, base_version = $5, updated_by = $6, updated_at = now(),
            revision = revision + 1
         WHERE tenant_id = $1 AND id = $2",
        change.tenant().id.0,
        id.0,
        content.title,
        Json(content.policy) as _,
        content.base_version,
        change.actor().name
    );
    update.execute(change.db()).await?;
    find(change, change.tenant().id, id).await
}

pub async fn delete(change: &Change, id: DraftId) -> Result<()> {
    sqlx::query!("DELETE FROM drafts WHERE tenant_id = $1 AND id = $2", change.tenant().id.0, id.0)
        .execute(change.db())
        .await?;
    Ok(())
}
