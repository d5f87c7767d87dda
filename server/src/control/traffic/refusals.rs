//! Who was refused: the heaviest callers of each minute, hour and day.

use super::{
    ingest::Stored,
    range::{DAY, GRAINS, KEPT, MINUTE, at},
};
use crate::http::Result;
use limiter::traffic::RefusedCallers;
use serde_json::json;
use sqlx::{PgConnection, PgPool, types::Json};

/// How many pairs of caller and rule a minute, hour or day keeps. It is cut back to this when it has twice as many.
const KEPT_PER_BUCKET: i64 = 250;
/// These rows name people, so they go sooner than counts.
const KEPT_AT_MOST: i64 = 400 * DAY;

impl Stored for RefusedCallers {
    async fn store(db: &mut PgConnection, reports: Vec<(i64, Self)>) -> Result<()> {
        let rows = reports.iter().flat_map(|(tenant, callers)| callers.0.iter().map(move |caller| (tenant, caller))).map(|(tenant, caller)| {
            let at = at(i64::from(caller.minute) * MINUTE);
            json!({"tenant_id": tenant, "at": at, "subject": caller.subject, "rule": caller.rule, "tier": caller.tier, "route": caller.route, "refused": caller.refused})
        });
        let buckets: Vec<(i64, i32, chrono::DateTime<chrono::Utc>)> = sqlx::query_as(
            "WITH stored AS (
                INSERT INTO refusals
                SELECT tenant_id, grains.grain, date_bin(grains.grain * interval '1 second', at, 'epoch'), subject, rule, min(tier), min(route), sum(refused)
                FROM jsonb_populate_recordset(null::refusals, $1)
                JOIN unnest($2::integer[], $3::bigint[]) AS grains (grain, kept) ON at > now() - (kept + 86400) * interval '1 second'
                GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2, 3, 4, 5
                ON CONFLICT (tenant_id, grain, at, subject, rule) DO UPDATE SET refused = refusals.refused + excluded.refused
                RETURNING tenant_id, grain, at)
             SELECT DISTINCT * FROM stored",
        )
        .bind(Json(rows.collect::<Vec<_>>()))
        .bind(GRAINS.map(|grain| grain as i32))
        .bind(KEPT.map(|kept| kept.min(KEPT_AT_MOST)))
        .fetch_all(&mut *db)
        .await?;

        let (tenants, grains, starts): (Vec<_>, Vec<_>, Vec<_>) = buckets.into_iter().collect();
        sqlx::query(
            "DELETE FROM refusals WHERE ctid = ANY(ARRAY(
                SELECT lightest.ctid FROM unnest($1::bigint[], $2::integer[], $3::timestamptz[]) AS bucket (tenant_id, grain, at),
                LATERAL (
                    SELECT ctid, count(*) OVER () FROM refusals WHERE (tenant_id, grain, at) = (bucket.tenant_id, bucket.grain, bucket.at)
                    ORDER BY refused DESC OFFSET $4) AS lightest
                WHERE count >= 2 * $4))",
        )
        .bind(tenants)
        .bind(grains)
        .bind(starts)
        .bind(KEPT_PER_BUCKET)
        .execute(db)
        .await?;
        Ok(())
    }
}

pub(super) async fn expire(db: &PgPool) -> Result<()> {
    for (grain, kept) in GRAINS.into_iter().zip(KEPT) {
        let delete = sqlx::query(
            "DELETE FROM refusals WHERE tenant_id = ANY(ARRAY(SELECT id FROM tenants)) AND grain = $1 AND at < now() - ($2 + 86400) * interval '1 second'",
        );
        delete.bind(grain as i32).bind(kept.min(KEPT_AT_MOST)).execute(db).await?;
    }
    Ok(())
}
