//! Moves limiters' batches from Redis into Postgres, each exactly once.
//!
//! A batch leaves its stream only after the transaction that stored it has committed, and that
//! transaction also notes its sequence number, so a batch that is read again is known for a repeat.

use crate::{
    control::{Control, time},
    http::Result,
};
use limiter::{
    snapshot::Salt,
    traffic::{Inbox, Kind},
};
use sqlx::{PgConnection, types::Json};
use std::collections::HashMap;

const BATCHES_AT_ONCE: usize = 100;

/// A kind of traffic data that Postgres keeps.
pub trait Stored: Kind {
    /// Takes each report with its tenant's id.
    async fn store(db: &mut PgConnection, reports: Vec<(i64, Self)>) -> Result<()>;
}

/// What has been taken from one start of one limiter.
#[derive(Default, sqlx::FromRow)]
struct Progress {
    limiter: String,
    sequence: i64,
    totals: Json<HashMap<i64, u64>>,
}

/// Empties one kind's stream, unless another control plane is doing so.
pub async fn drain<K: Stored>(control: &Control) -> Result<()> {
    let inbox = Inbox::new(control.limiter().config().redis.clone());
    while !inbox.read::<K>(1).await?.is_empty() {
        let mut tx = control.db.begin().await?;
        if !sqlx::query_scalar("SELECT pg_try_advisory_xact_lock(hashtext('tidegate ingest ' || $1))")
            .bind(K::NAME)
            .fetch_one(&mut *tx)
            .await?
        {
            break;
        }
        let mut delivery = inbox.read::<K>(BATCHES_AT_ONCE).await?;
        store(&mut tx, std::mem::take(&mut delivery.batches)).await?;
        tx.commit().await?;
        inbox.clear(&delivery).await?;
    }
    Ok(())
}

async fn store<K: Stored>(db: &mut PgConnection, batches: Vec<limiter::traffic::Batch<K>>) -> Result<()> {
    let limiters: Vec<&str> = batches.iter().map(|batch| batch.limiter.as_str()).collect();
    let query = sqlx::query_as("SELECT * FROM limiter_batches WHERE kind = $1 AND limiter = ANY($2)")
        .bind(K::NAME)
        .bind(limiters);
    let known: Vec<Progress> = query.fetch_all(&mut *db).await?;
    let mut progress: HashMap<String, Progress> =
        known.into_iter().map(|progress| (progress.limiter.clone(), progress)).collect();
    // The lock keeps a tenant from being deleted under us. A deleted one's reports are passed over.
    let salts: Vec<Salt> = batches.iter().flat_map(|batch| &batch.reports).map(|report| report.tenant).collect();
    let query = sqlx::query_as("SELECT salt, id FROM tenants WHERE salt = ANY($1) FOR KEY SHARE").bind(salts);
    let tenants: HashMap<Salt, i64> = query.fetch_all(&mut *db).await?.into_iter().collect();

    let (mut reports, mut drops) = (Vec::new(), Vec::new());
    for batch in batches {
        let progress = progress.entry(batch.limiter).or_default();
        if batch.sequence as i64 <= progress.sequence {
            continue;
        }
        progress.sequence = batch.sequence as i64;
        for report in batch.reports {
            let Some(&tenant) = tenants.get(&report.tenant) else { continue };
            let accounted_for = progress.totals.insert(tenant, report.total).unwrap_or(0);
            let dropped = report.total.saturating_sub(accounted_for + report.held);
            drops.extend(
                (dropped > 0)
                    .then(|| serde_json::json!({"tenant_id": tenant, "at": time(report.at), "dropped": dropped})),
            );
            reports.extend((report.held > 0).then_some((tenant, report.data)));
        }
    }

    K::store(db, reports).await?;
    sqlx::query(
        "INSERT INTO drops SELECT tenant_id, $1, date_trunc('minute', at), sum(dropped) FROM jsonb_populate_recordset(null::drops, $2) GROUP BY 1, 3
         ON CONFLICT (tenant_id, kind, at) DO UPDATE SET dropped = drops.dropped + excluded.dropped",
    )
    .bind(K::NAME)
    .bind(Json(drops))
    .execute(&mut *db)
    .await?;
    for (limiter, Progress { sequence, totals, .. }) in progress {
        let save = sqlx::query(
            "INSERT INTO limiter_batches (limiter, kind, sequence, totals) VALUES ($1, $2, $3, $4)
             ON CONFLICT (limiter, kind) DO UPDATE SET sequence = $3, totals = $4, seen_at = now()",
        );
        save.bind(limiter).bind(K::NAME).bind(sequence).bind(totals).execute(&mut *db).await?;
    }
    Ok(())
}
