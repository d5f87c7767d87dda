//! Asks each URL once an hour, however many lists, tenants and control planes want it, and whether or
//! not that works. Publishers see only the installation's address, and Spamhaus bans one that asks more often.

use super::store::Parsed;
use crate::{control::Control, http::Result};
use api::{ListContents, MAX_LIST_BYTES};
use chrono::{DateTime, TimeDelta, Utc};
use limiter::snapshot::PackedImport;
use sqlx::{PgPool, types::Json};
use url::Url;

pub(super) const INTERVAL: TimeDelta = TimeDelta::hours(1);
/// A download that has no outcome by then was lost with its process.
const LONGEST_DOWNLOAD: TimeDelta = TimeDelta::minutes(5);

pub(super) struct Download {
    pub asked_at: DateTime<Utc>,
    pub outcome: Result<Parsed, String>,
}

#[derive(sqlx::FromRow)]
struct Row {
    asked_at: DateTime<Utc>,
    error: Option<String>,
    data: Option<Vec<u8>>,
    hash: Option<String>,
    contents: Option<Json<ListContents>>,
}

/// This hour's download, or a new one if a person asks. `None` while somebody else's is under way.
pub(super) async fn download(control: &Control, url: &str, by_hand: bool) -> Result<Option<Download>> {
    let mut url = match control.checked_url(url) {
        Ok(url) => url,
        Err(reason) => return Ok(Some(Download { asked_at: Utc::now(), outcome: Err(reason) })),
    };
    url.set_fragment(None);
    let key = *blake3::keyed_hash(&control.keyring.derive("feeds"), url.as_str().as_bytes()).as_bytes();
    let claim = sqlx::query_scalar(
        "INSERT INTO feeds AS old VALUES ($1, now())
         ON CONFLICT (url_hash) DO UPDATE SET asked_at = now(), error = NULL, data = NULL, hash = NULL, contents = NULL
         WHERE $2 OR old.asked_at <= now() - $3 RETURNING asked_at",
    );
    let claim = claim.bind(key).bind(by_hand && !bans_haste(&url)).bind(INTERVAL);
    let Some(asked_at) = claim.fetch_optional(&control.db).await? else { return latest(&control.db, key).await };

    let outcome = match control.limiter().config().outbound.download(url.as_str(), MAX_LIST_BYTES).await {
        Ok(file) => Parsed::of(file.into()).await?.map_err(|reason| reason.to_string()),
        Err(error) => Err(error.to_string()),
    };
    let keep = sqlx::query(
        "UPDATE feeds SET error = $3, data = $4, hash = $5, contents = $6 WHERE url_hash = $1 AND asked_at = $2",
    );
    let (keep, parsed) = (keep.bind(key).bind(asked_at).bind(outcome.as_ref().err()), outcome.as_ref().ok());
    let keep = keep.bind(parsed.map(|parsed| &parsed.packed.bytes)).bind(parsed.map(|parsed| &parsed.packed.hash));
    keep.bind(parsed.map(|parsed| Json(&parsed.contents))).execute(&control.db).await?;
    Ok(Some(Download { asked_at, outcome }))
}

async fn latest(db: &PgPool, key: [u8; 32]) -> Result<Option<Download>> {
    let row = sqlx::query_as("SELECT * FROM feeds WHERE url_hash = $1").bind(key).fetch_optional(db).await?;
    let Some(Row { asked_at, error, data, hash, contents }) = row else { return Ok(None) };
    let outcome = match (error, data, hash, contents) {
        (Some(error), ..) => Err(error),
        (_, Some(bytes), Some(hash), Some(Json(contents))) => {
            Ok(Parsed { contents, packed: PackedImport { hash, bytes } })
        }
        _ if Utc::now() - asked_at > LONGEST_DOWNLOAD => Err("it was broken off".into()),
        _ => return Ok(None),
    };
    Ok(Some(Download { asked_at, outcome }))
}

/// One tenant's impatience there would cost every tenant the list.
fn bans_haste(url: &Url) -> bool {
    let host = url.domain().unwrap_or_default().trim_end_matches('.');
    host == "spamhaus.org" || host.ends_with(".spamhaus.org")
}

pub(super) async fn forget_old(db: &PgPool) -> Result<()> {
    sqlx::query("DELETE FROM feeds WHERE asked_at < now() - $1").bind(INTERVAL).execute(db).await?;
    Ok(())
}

#[test]
fn only_spamhaus_is_spared_a_refresh_by_hand() {
    for (host, due) in
        [("www.Spamhaus.org", true), ("spamhaus.org.", true), ("notspamhaus.org", false), ("example.com", false)]
    {
        assert_eq!(bans_haste(&format!("https://{host}/drop/drop.txt").parse().unwrap()), due, "{host}");
    }
}
