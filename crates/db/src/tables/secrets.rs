//! Values that a policy refers to by name, sealed.

use crate::{Change, Db, Error, Global, Result, Salt, Slice, TenantId};
use api::Secret;
use std::collections::BTreeMap;

pub async fn page(db: &Db, tenant: TenantId, slice: Slice<&str>) -> Result<Vec<Secret>> {
    let query = sqlx::query_as!(
        Secret,
        "SELECT name, updated_at, updated_by FROM secrets WHERE tenant_id = $1 AND name > coalesce($2, '')
         ORDER BY name LIMIT $3",
        tenant.0,
        slice.after,
        slice.rows
    );
    Ok(query.fetch_all(db).await?)
}

/// By name.
pub async fn sealed(db: &Db, tenant: TenantId) -> Result<BTreeMap<String, Vec<u8>>> {
    let query = sqlx::query!("SELECT name, sealed FROM secrets WHERE tenant_id = $1", tenant.0);
    Ok(query.fetch_all(db).await?.into_iter().map(|row| (row.name, row.sealed)).collect())
}

pub async fn put(change: &Change, name: &str, sealed: &[u8]) -> Result<()> {
    let put = sqlx::query!(
        "INSERT INTO secrets (tenant_id, name, sealed, updated_by) VALUES ($1, $2, $3, $4)
         ON CONFLICT (tenant_id, name) DO UPDATE SET sealed = $3, updated_by = $4, updated_at = now()",
        change.tenant().id.0,
        name,
        sealed,
        change.actor().name
    );
    put.execute(change.db()).await?;
    Ok(())
}

pub async fn delete(change: &Change, name: &str) -> Result<()> {
    let delete = sqlx::query!("DELETE FROM secrets WHERE tenant_id = $1 AND name = $2", change.tenant().id.0, name);
    let was_there = delete.execute(change.db()).await?.rows_affected() > 0;
    was_there.then_some(()).ok_or_else(|| Error::not_found(format_args!("secret `{name}`")))
}

/// A secret or a webhook's credentials, as a rotation needs them.
pub struct Sealed {
    pub tenant_id: TenantId,
    pub salt: Salt,
    pub name: String,
    pub sealed: Vec<u8>,
}

pub async fn of_all_tenants(change: &Change<Global>) -> Result<Vec<Sealed>> {
    let query = sqlx::query_as!(
        Sealed,
        "SELECT tenant_id, salt, secrets.name, sealed FROM secrets JOIN tenants ON id = tenant_id"
    );
    Ok(query.fetch_all(change.db()).await?)
}

pub async fn reseal(change: &Change<Global>, secret: &Sealed) -> Result<()> {
    let Sealed { tenant_id, name, sealed, .. } = secret;
    sqlx::query!("UPDATE secrets SET sealed = $3 WHERE tenant_id = $1 AND name = $2", tenant_id.0, name, sealed)
        .execute(change.db())
        .await?;
    Ok(())
}
