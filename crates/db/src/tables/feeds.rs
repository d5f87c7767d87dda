//! The last download from each URL, which all lists with that source share for an hour. URLs are
//! known by a keyed hash, since one may hold a secret.

use crate::{Db, Hash, Result, lists::Entries, time::Time};
use chrono::TimeDelta;
use sqlx::types::Json;

pub const INTERVAL: TimeDelta = TimeDelta::hours(1);

pub struct Download {
    pub asked_at: Time,
    /// The entries, or why there are none. Absent while it is under way.
    pub outcome: Option<Result<Entries, String>>,
}

/// Says since when the download is ours, unless the URL was asked too lately and we do not insist.
pub async fn claim(db: &Db, url: Hash, even_if_fresh: bool) -> Result<Option<Time>> {
    let claim = sqlx::query_scalar!(
        "INSERT INTO feeds AS old VALUES ($1, now())
         ON CONFLICT (url_hash) DO UPDATE SET asked_at = now(), error = NULL, data = NULL, hash = NULL, contents = NULL
         WHERE $2 OR old.asked_at <= now() - $3::interval RETURNING asked_at",
        &url,
        even_if_fresh,
        INTERVAL as TimeDelta
    );
    Ok(claim.fetch_optional(db).await?)
}

pub async fn finish(db: &Db, url: Hash, asked_at: Time, outcome: &Result<Entries, String>) -> Result<()> {
    let entries = outcome.as_ref().ok();
    let update = sqlx::query!(
        "UPDATE feeds SET error = $3, data = $4, hash = $5, contents = $6 WHERE url_hash = $1 AND asked_at = $2",
        &url,
        asked_at,
        outcome.as_ref().err(),
        entries.map(|entries| &entries.data),
        entries.map(|entries| &entries.hash),
        entries.map(|entries| Json(&entries.contents)) as _
    );
    update.execute(db).await?;
    Ok(())
}

pub async fn latest(db: &Db, url: Hash) -> Result<Option<Download>> {
    let query = sqlx::query!("SELECT asked_at, error, data, hash, contents FROM feeds WHERE url_hash = $1", &url);
    Ok(query.fetch_optional(db).await?.map(|row| {
        let outcome = match (row.error, row.data, row.hash, row.contents) {
            (Some(error), ..) => Some(Err(error)),
            (_, Some(data), Some(hash), Some(Json(contents))) => Some(Ok(Entries { contents, hash, data })),
            _ => None,
        };
        Download { asked_at: row.asked_at, outcome }
    }))
}

pub async fn expire(db: &Db, now: Time) -> Result<()> {
    sqlx::query!("DELETE FROM feeds WHERE asked_at < $1", now - INTERVAL).execute(db).await?;
    Ok(())
}
