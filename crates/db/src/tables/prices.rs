//! What a request costs the tenant.

use crate::{Change, Db, Error, Result, TenantId};
use api::Price;

pub async fn find(db: &Db, tenant: TenantId) -> Result<Option<Price>> {
    let query = sqlx::query_as!(Price, "SELECT per_request, currency FROM prices WHERE tenant_id = $1", tenant.0);
    Ok(query.fetch_optional(db).await?)
}

pub async fn set(change: &Change, price: &Price) -> Result<()> {
    let set = sqlx::query!(
        "INSERT INTO prices VALUES ($1, $2, $3) ON CONFLICT (tenant_id) DO UPDATE SET per_request = $2, currency = $3",
        change.tenant().id.0,
        price.per_request,
        price.currency
    );
    set.execute(change.db()).await?;
    Ok(())
}

pub async fn delete(change: &Change) -> Result<Price> {
    let tenant = change.tenant().id.0;
    let delete =
        sqlx::query_as!(Price, "DELETE FROM prices WHERE tenant_id = $1 RETURNING per_request, currency", tenant);
    delete.fetch_optional(change.db()).await?.ok_or_else(|| Error::not_found("price per request"))
}
