//! The tenants that have changed, until Redis has them. A trigger on `tenants` adds the rows.

use crate::{Db, Result, column};

pub struct Noted {
    id: i64,
    pub slug: String,
}

pub async fn all(db: &Db) -> Result<Vec<Noted>> {
    Ok(sqlx::query_as!(Noted, "SELECT id, slug FROM tenant_changes").fetch_all(db).await?)
}

/// Just the rows that were read, so a change that commits late is not passed over.
pub async fn clear(db: &Db, published: &[Noted]) -> Result<()> {
    sqlx::query!("DELETE FROM tenant_changes WHERE id = ANY($1)", &column(published, |noted| noted.id))
        .execute(db)
        .await?;
    Ok(())
}
