//! The names of end users and networks. Records that never change refer to a row here, which can be deleted.

use crate::{Change, Db, Result, SubjectId, TenantId, column};
use policy::Subject;
use std::collections::HashMap;

/// Makes the rows that are missing.
pub(crate) async fn register(db: &Db, tenant: TenantId, names: &[&str]) -> Result<HashMap<String, SubjectId>> {
    let insert = sqlx::query!(
        "INSERT INTO subjects (tenant_id, name) SELECT DISTINCT $1::bigint, unnest($2::text[])
         ON CONFLICT (tenant_id, name) DO UPDATE SET name = excluded.name RETURNING name, id",
        tenant.0,
        names as &[&str]
    );
    Ok(insert.fetch_all(db).await?.into_iter().map(|row| (row.name, row.id.into())).collect())
}

/// Of those that have not been erased.
pub(crate) async fn names(db: &Db, tenant: TenantId, ids: &[SubjectId]) -> Result<HashMap<SubjectId, String>> {
    let ids = column(ids, |id| id.0);
    let query = sqlx::query!("SELECT id, name FROM subjects WHERE tenant_id = $1 AND id = ANY($2)", tenant.0, &ids);
    Ok(query.fetch_all(db).await?.into_iter().map(|row| (row.id.into(), row.name)).collect())
}

/// This user or all inside this network, or else everybody.
pub async fn erase(change: &Change, subject: Option<&Subject>) -> Result<()> {
    let delete = sqlx::query!(
        "DELETE FROM subjects WHERE tenant_id = $1 AND ($2::text IS NULL OR is_within(name, $2))",
        change.tenant().id.0,
        subject.map(Subject::to_string)
    );
    delete.execute(change.db()).await?;
    Ok(())
}

/// Those whom overrides name, so that the audit log can go on saying whose override is deleted.
pub async fn register_overridden(change: &Change) -> Result<()> {
    let insert = sqlx::query!(
        "INSERT INTO subjects (tenant_id, name) SELECT tenant_id, subject FROM overrides WHERE tenant_id = $1
         ON CONFLICT DO NOTHING",
        change.tenant().id.0
    );
    insert.execute(change.db()).await?;
    Ok(())
}
