//! Keeps Redis holding the imports that are in use, and no others.

use crate::{control::Control, http::Result};
use limiter::snapshot::{PackedImport, Publisher};
use sqlx::{PgExecutor, PgPool};
use std::collections::BTreeSet;

pub(super) async fn bytes_of(db: impl PgExecutor<'_>, hash: &str) -> Result<Option<Vec<u8>>> {
    Ok(sqlx::query_scalar("SELECT data FROM lists WHERE hash = $1 LIMIT 1").bind(hash).fetch_optional(db).await?)
}

/// Sends those that Redis lacks. One that has been replaced since comes with a newer snapshot.
pub async fn ship(db: &PgPool, publisher: &Publisher, hashes: BTreeSet<&String>) -> Result<()> {
    for hash in hashes {
        if !publisher.has_import(hash).await?
            && let Some(bytes) = bytes_of(db, hash).await?
        {
            publisher.put_import(&PackedImport { hash: hash.clone(), bytes }).await?;
        }
    }
    Ok(())
}

pub async fn tidy(control: &Control) -> Result<()> {
    sqlx::query("DELETE FROM lists WHERE left_at < now() - interval '30 days'").execute(&control.db).await?;
    super::feeds::forget_old(&control.db).await?;
    let publisher = Publisher::new(control.limiter().config().redis.clone());
    let unused = sqlx::query_scalar("SELECT unnest($1::text[]) EXCEPT SELECT hash FROM lists WHERE left_at IS NULL");
    let unused: Vec<String> = unused.bind(publisher.import_hashes().await?).fetch_all(&control.db).await?;
    for hash in unused {
        publisher.remove_import(&hash).await?;
    }
    Ok(())
}
