//! Notices when a store has lost data, which neither says of itself, and remembers it for 30 days.

use crate::{
    control::{Control, ensure_whole},
    http::Result,
};
use api::{Condition, StoreIncident};
use chrono::{DateTime, Utc};
use limiter::store::Primary;
use policy::review::count_in_words;
use sqlx::{PgConnection, PgPool};

#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub(super) enum Kind {
    /// Redis had nothing of a tenant that it once had.
    Emptied,
    Evicted,
    /// A primary gave way to a replica, or restarted without an append-only file.
    Replaced,
    /// Postgres went back to an earlier state.
    Restored,
}

/// All of one kind in one minute.
#[derive(sqlx::FromRow)]
pub(super) struct Incident {
    pub kind: Kind,
    pub at: DateTime<Utc>,
    subjects: i64,
    first_subject: String,
    amount: i64,
}

impl Incident {
    /// Names no server, since tenants' members read this too.
    pub fn describe(&self) -> StoreIncident {
        let summary = match self.kind {
            Kind::Emptied => {
                let whose = if self.subjects > 1 { format!("{} tenants", self.subjects) } else { self.first_subject.clone() };
                format!("Redis lost the data of {whose}. Counters, penalties and locks started again from zero.")
            }
            Kind::Evicted => {
                let keys = count_in_words(self.amount as u64, "key");
                format!("Redis evicted {keys}. Counters among them started again from zero.")
            }
            Kind::Replaced => "A Redis primary was replaced or restarted. What it had not yet copied or saved is lost, so some callers got that quota back.".into(),
            Kind::Restored => "Postgres went back to an earlier state, and limiters followed it. Later changes are undone.".into(),
        };
        let condition = if self.kind == Kind::Restored { Condition::PostgresRestored } else { Condition::CountersLost };
        StoreIncident { at: self.at, condition, summary }
    }
}

/// Newest first. For a tenant, those that may have touched it.
pub(super) async fn recent(db: &mut PgConnection, tenant: Option<&str>) -> Result<Vec<Incident>, sqlx::Error> {
    let query = sqlx::query_as(
        "SELECT kind, max(at) AS at, count(*) AS subjects, min(subject) AS first_subject, sum(amount)::bigint AS amount
         FROM incidents
         WHERE $1 IS NULL OR (at > (SELECT created_at FROM tenants WHERE slug = $1) AND (kind <> 'emptied' OR subject = $1))
         GROUP BY minute, kind ORDER BY 2 DESC LIMIT 100",
    );
    query.bind(tenant).fetch_all(db).await
}

/// For tenants that have just been published with nothing of them to build on, each with whether Redis was blank.
pub(in crate::control) async fn note_fresh_starts(db: &PgPool, tenants: &[(&str, bool)]) -> Result<()> {
    if tenants.is_empty() {
        return Ok(());
    }
    let (slugs, were_blank): (Vec<&str>, Vec<bool>) = tenants.iter().copied().unzip();
    // The second insert sees only the marks that were there before the first.
    let note = sqlx::query(
        "WITH fresh AS (SELECT id, slug, was_blank FROM unnest($1::text[], $2::boolean[]) AS given (slug, was_blank) JOIN tenants USING (slug)),
              marked AS (INSERT INTO published_tenants SELECT id FROM fresh ORDER BY id ON CONFLICT DO NOTHING)
         INSERT INTO incidents (kind, subject, amount)
         SELECT 'emptied', slug, 1 FROM fresh JOIN published_tenants ON tenant_id = id WHERE was_blank ORDER BY id
         ON CONFLICT (minute, kind, subject) DO UPDATE SET amount = incidents.amount + 1, at = now()",
    );
    let tenants = note.bind(slugs).bind(were_blank).execute(db).await?.rows_affected();
    if tenants > 0 {
        tracing::warn!(kind = ?Kind::Emptied, tenants, "a store has lost data; `tidegate doctor` says more");
    }
    Ok(())
}

pub async fn watch(control: &Control) -> Result<()> {
    let (db, redis) = (&control.db, &control.limiter().config().redis);
    ensure_whole(db).await?;
    watch_primaries(db, &redis.inspect().await?).await?;

    // Redis is read first, so that no other control plane's later look can be taken for the past.
    let before = redis.watermark().await?;
    let now = sqlx::query_scalar("SELECT coalesce(max(id), 0) FROM audit").fetch_one(db).await?;
    if before.is_some_and(|before| now < before) {
        ensure_whole(db).await?;
        record(db, Kind::Restored, "Postgres", 1).await?;
    }
    if before != Some(now) {
        redis.set_watermark(now).await?;
    }
    Ok(())
}

/// Each write is conditional, so that only one control plane records what all of them see.
async fn watch_primaries(db: &PgPool, primaries: &[Primary]) -> Result<()> {
    let known: Vec<(String, String, i64)> =
        sqlx::query_as("SELECT run_id, address, evicted_keys FROM redis_primaries").fetch_all(db).await?;
    let facts = primaries.iter().filter_map(|primary| Some((&primary.address, primary.facts.as_ref().ok()?)));
    let answering: Vec<_> =
        facts.filter_map(|(address, facts)| Some((address, facts.run_id.as_ref()?, facts))).collect();
    for (address, run_id, facts) in &answering {
        let evicted = facts.evicted_keys as i64;
        let before = known.iter().find(|(own, ..)| own == *run_id).map(|(.., evicted)| *evicted);
        if before != Some(evicted) {
            let save = sqlx::query(
                "INSERT INTO redis_primaries VALUES ($1, $2, $3)
                 ON CONFLICT (run_id) DO UPDATE SET evicted_keys = $3 WHERE redis_primaries.evicted_keys = $4",
            );
            let saved = save.bind(run_id).bind(address).bind(evicted).bind(before).execute(db).await?;
            if let Some(before) = before.filter(|before| *before < evicted && saved.rows_affected() > 0) {
                record(db, Kind::Evicted, address, evicted - before).await?;
            }
        }
    }
    // One that does not answer, or gives no id, may be any of those that we knew.
    let is_gone =
        |run_id: &str| answering.len() == primaries.len() && answering.iter().all(|(_, own, _)| *own != run_id);
    for (run_id, address, _) in known.iter().filter(|(run_id, ..)| is_gone(run_id)) {
        let deleted = sqlx::query("DELETE FROM redis_primaries WHERE run_id = $1").bind(run_id).execute(db).await?;
        let came_back_whole = answering.iter().any(|(own, _, facts)| *own == address && facts.has_append_only_file);
        if deleted.rows_affected() > 0 && !came_back_whole {
            record(db, Kind::Replaced, address, 1).await?;
        }
    }
    Ok(())
}

async fn record(db: &PgPool, kind: Kind, subject: &str, amount: i64) -> Result<()> {
    tracing::warn!(?kind, subject, amount, "a store has lost data; `tidegate doctor` says more");
    let insert = sqlx::query(
        "INSERT INTO incidents (kind, subject, amount) VALUES ($1, $2, $3)
         ON CONFLICT (minute, kind, subject) DO UPDATE SET amount = incidents.amount + $3, at = now()",
    );
    Ok(insert.bind(kind).bind(subject).bind(amount).execute(db).await.map(drop)?)
}
