//! Clears away what has expired, and warns of keys that are about to.

use super::Control;
use crate::http::Result;
use chrono::{DateTime, Utc};

pub async fn tidy(control: &Control) -> Result<()> {
    // Limiters ignore an override from the moment that it expires, so none of this needs publishing.
    sqlx::raw_sql(
        "DELETE FROM sessions WHERE expires_at < now();
         DELETE FROM links WHERE expires_at < now();
         DELETE FROM control_planes WHERE seen_at < now() - interval '1 day';
         DELETE FROM incidents WHERE at < now() - interval '30 days';
         DELETE FROM overrides WHERE expires_at < now() - interval '30 days'",
    )
    .execute(&control.db)
    .await?;
    Ok(())
}

pub async fn warn_of_expiring_keys(control: &Control) -> Result<()> {
    let query = sqlx::query_as(
        "SELECT slug, keys.name, expires_at FROM keys JOIN tenants ON tenants.id = tenant_id WHERE expires_soon(keys)",
    );
    let keys: Vec<(String, String, DateTime<Utc>)> = query.fetch_all(&control.db).await?;
    for (tenant, key, expires_at) in keys {
        tracing::warn!(tenant, key, %expires_at, "a key expires soon");
    }
    Ok(())
}
