//! The logs that a tenant has imported. Their samples and their record of counts are deleted with them.

use crate::{Change, Db, Hash, ImportId, Result, Slice, TenantId};
use api::Import;
use chrono::NaiveDate;
use policy::Micros;
use sqlx::types::Json;

/// The first and last request of each stretch of time to which a log added any.
pub type Stretches = Vec<(Micros, Micros)>;

pub struct Stored {
    pub id: ImportId,
    pub outcome: Import,
    /// The hashes of the file's first so many lines.
    pub fingerprints: Vec<(u64, Hash)>,
    pub covers: Stretches,
    /// Days whose demand went with another import that shared them.
    pub lost_days: Vec<NaiveDate>,
}

/// Newest first.
pub async fn page(db: &Db, tenant: TenantId, slice: Slice<i64>) -> Result<Vec<Stored>> {
    let query = sqlx::query!(
        r#"SELECT id, outcome, lines, hashes AS "hashes: Vec<Hash>", covers AS "covers: Json<Stretches>", lost_days FROM imports
           WHERE tenant_id = $1 AND coalesce(id < $2, true) ORDER BY id DESC LIMIT $3"#,
        tenant.0,
        slice.after,
        slice.rows
    );
    let query = query.map(|row| Stored {
        id: row.id.into(),
        outcome: Import { id: row.id, ..row.outcome.0 },
        fingerprints: row.lines.into_iter().map(|lines| lines as u64).zip(row.hashes).collect(),
        covers: row.covers.0,
        lost_days: row.lost_days,
    });
    Ok(query.fetch_all(db).await?)
}

/// An empty row, for the traffic to refer to. [`complete`] must follow.
pub async fn begin(change: &Change) -> Result<ImportId> {
    let insert = sqlx::query_scalar!(
        "INSERT INTO imports (tenant_id, lines, hashes, covers, outcome) VALUES ($1, '{}', '{}', '[]', '{}') RETURNING id",
        change.tenant().id.0
    );
    Ok(insert.fetch_one(change.db()).await?.into())
}

pub async fn complete(change: &Change, import: &Stored) -> Result<()> {
    let (lines, hashes): (Vec<_>, Vec<_>) =
        import.fingerprints.iter().map(|(lines, hash)| (*lines as i64, *hash)).unzip();
    let update = sqlx::query!(
        "UPDATE imports SET lines = $3, hashes = $4, covers = $5, outcome = $6, lost_days = $7 WHERE tenant_id = $1 AND id = $2",
        change.tenant().id.0,
        import.id.0,
        &lines,
        hashes as Vec<Hash>,
        Json(&import.covers) as _,
        Json(&import.outcome) as _,
        &import.lost_days
    );
    update.execute(change.db()).await?;
    Ok(())
}

pub async fn add_lost_days(change: &Change, id: ImportId, days: &[NaiveDate]) -> Result<()> {
    let update = sqlx::query!(
        "UPDATE imports SET lost_days = ARRAY(SELECT DISTINCT unnest(lost_days || $3)) WHERE tenant_id = $1 AND id = $2",
        change.tenant().id.0,
        id.0,
        days
    );
    update.execute(change.db()).await?;
    Ok(())
}

/// One, or else all.
pub async fn delete(change: &Change, id: Option<ImportId>) -> Result<()> {
    let (tenant, id) = (change.tenant().id.0, id.map(i64::from));
    sqlx::query!("DELETE FROM imports WHERE tenant_id = $1 AND coalesce(id = $2, true)", tenant, id)
        .execute(change.db())
        .await?;
    Ok(())
}
