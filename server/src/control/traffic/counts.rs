//! Exact counts: storing them, rolling them up, and letting them go.

use super::{
    LiveMinutes,
    ingest::Stored,
    range::{GRAINS, KEPT, MINUTE, at},
};
use crate::{
    control::{keys, take_turn},
    http::Result,
};
use limiter::traffic::{Counts, OTHER_ROUTE, Outcomes};
use sqlx::{PgConnection, PgPool};
use std::collections::{HashMap, HashSet};

/// For each tenant, besides its patterns.
const MAX_MADE_UP_ROUTES: i64 = 300;
/// A route with fewer requests than this in a day gives up its place.
const QUIET_ROUTE: i64 = 50;
/// Keeps a backlog's transactions short.
const ROWS_AT_ONCE: i64 = 50_000;
pub(super) const ROLLING_UP: &str = "rolling up";

impl Stored for Counts {
    async fn store(db: &mut PgConnection, reports: Vec<(i64, Self)>) -> Result<()> {
        add(db, &reports, None).await?;
        let minutes = reports.iter().flat_map(|(tenant, counts)| counts.rows.iter().map(|row| (*tenant, row.minute)));
        LiveMinutes::note(db, minutes.collect()).await?;
        keys::mark_used(db, reports.iter().flat_map(|(_, counts)| counts.keys.iter().copied()).collect()).await
    }
}

/// Takes a limiter's counts or a log's, each with its tenant's id. An import's stay on record under it.
pub(super) async fn add(db: &mut PgConnection, reports: &[(i64, Counts)], import: Option<i64>) -> Result<()> {
    let admitted = admit_routes(db, reports).await?;
    let rows = || reports.iter().flat_map(|(tenant, counts)| counts.rows.iter().map(move |row| (*tenant, row)));
    let figures =
        |figure: fn(&Outcomes) -> u64| rows().map(|(_, row)| figure(&row.outcomes) as i64).collect::<Vec<_>>();
    let routes = rows().map(|(tenant, row)| {
        if row.is_pattern || admitted.contains(&(tenant, row.route.clone())) { &row.route } else { OTHER_ROUTE }
    });
    // Summed, since each thread of each limiter reports the same rows.
    sqlx::query(
        "WITH added AS (INSERT INTO new_counts
         SELECT tenant_id, at, rule, layer, route, tier,
            sum(allowed), sum(limited), sum(blocked), sum(challenged), sum(unavailable), sum(shadow_refused), sum(proxied)
         FROM unnest($1::bigint[], $2::timestamptz[], $3::text[], $4::text[], $5::text[], $6::text[],
            $7::bigint[], $8::bigint[], $9::bigint[], $10::bigint[], $11::bigint[], $12::bigint[], $13::bigint[])
            AS reported (tenant_id, at, rule, layer, route, tier, allowed, limited, blocked, challenged, unavailable, shadow_refused, proxied)
         GROUP BY 1, 2, 3, 4, 5, 6 RETURNING *)
         INSERT INTO import_counts SELECT $14, * FROM added WHERE $14 IS NOT NULL",
    )
    .bind(rows().map(|(tenant, _)| tenant).collect::<Vec<_>>())
    .bind(rows().map(|(_, row)| at(i64::from(row.minute) * MINUTE)).collect::<Vec<_>>())
    .bind(rows().map(|(_, row)| &row.rule).collect::<Vec<_>>())
    .bind(rows().map(|(_, row)| &row.layer).collect::<Vec<_>>())
    .bind(routes.collect::<Vec<&str>>())
    .bind(rows().map(|(_, row)| &row.tier).collect::<Vec<_>>())
    .bind(figures(|outcomes| outcomes.allowed))
    .bind(figures(|outcomes| outcomes.limited))
    .bind(figures(|outcomes| outcomes.blocked))
    .bind(figures(|outcomes| outcomes.challenged))
    .bind(figures(|outcomes| outcomes.unavailable))
    .bind(figures(|outcomes| outcomes.shadow_refused))
    .bind(figures(|outcomes| outcomes.proxied))
    .bind(import)
    .execute(db)
    .await?;
    Ok(())
}

/// Of the routes that callers made up, those that have or now get a place: the busiest first.
async fn admit_routes(db: &mut PgConnection, reports: &[(i64, Counts)]) -> Result<HashSet<(i64, String)>> {
    let mut requests: HashMap<(i64, &str), i64> = HashMap::new();
    for (tenant, counts) in reports {
        for row in counts.rows.iter().filter(|row| row.rule.is_empty() && !row.is_pattern) {
            *requests.entry((*tenant, &row.route)).or_default() += row.outcomes.requests() as i64;
        }
    }
    let ((tenants, routes), requests): ((Vec<_>, Vec<_>), Vec<_>) = requests.into_iter().unzip();
    let admitted = sqlx::query_as(
        "WITH seen AS (SELECT * FROM unnest($1::bigint[], $2::text[], $3::bigint[]) AS seen (tenant_id, route, requests)),
         known AS (SELECT tenant_id, route FROM seen JOIN routes USING (tenant_id, route)),
         queued AS (
            SELECT tenant_id, route, row_number() OVER (PARTITION BY tenant_id ORDER BY requests DESC) AS place
            FROM seen WHERE (tenant_id, route) NOT IN (TABLE known)),
         taken AS (SELECT tenant_id, count(DISTINCT route) FROM routes WHERE tenant_id IN (SELECT tenant_id FROM queued) GROUP BY 1),
         new AS (
            INSERT INTO routes (tenant_id, route) SELECT tenant_id, route FROM queued LEFT JOIN taken USING (tenant_id)
            WHERE place + coalesce(count, 0) <= $4 RETURNING tenant_id, route)
         TABLE known UNION ALL TABLE new",
    );
    Ok(admitted
        .bind(tenants)
        .bind(routes)
        .bind(requests)
        .bind(MAX_MADE_UP_ROUTES)
        .fetch_all(db)
        .await?
        .into_iter()
        .collect())
}

/// Moves new counts into the sums that charts read. One statement moves them, so no query sees them twice or not at all.
pub async fn roll_up(db: &PgPool) -> Result<()> {
    loop {
        let mut tx = db.begin().await?;
        take_turn(&mut tx, ROLLING_UP).await?;
        let moved: i64 = sqlx::query_scalar(
            "WITH moved AS (DELETE FROM new_counts WHERE ctid = ANY(ARRAY(SELECT ctid FROM new_counts LIMIT $3)) RETURNING *),
             by_grain AS (
                SELECT grain, tenant_id, date_bin(grain * interval '1 second', at, 'epoch') AS at, rule, layer, route, tier,
                    sum(allowed) AS allowed, sum(limited) AS limited, sum(blocked) AS blocked, sum(challenged) AS challenged,
                    sum(unavailable) AS unavailable, sum(shadow_refused) AS shadow_refused, sum(proxied) AS proxied
                FROM moved JOIN unnest($1::integer[], $2::bigint[]) AS grains (grain, kept) ON at > now() - (kept + 86400) * interval '1 second'
                GROUP BY 1, 2, 3, 4, 5, 6, 7),
             summed AS (
                INSERT INTO counts
                SELECT grain, split + (rule <> '')::integer, tenant_id, at, rule, layer,
                    CASE WHEN split & 2 > 0 THEN route ELSE '' END, CASE WHEN split & 4 > 0 THEN tier ELSE '' END,
                    sum(allowed), sum(limited), sum(blocked), sum(challenged), sum(unavailable), sum(shadow_refused), sum(proxied)
                FROM by_grain, unnest('{0, 2, 4, 6}'::integer[]) AS split
                GROUP BY 3, 1, 2, 4, 5, 6, 7, 8 ORDER BY 3, 1, 2, 4
                ON CONFLICT (tenant_id, grain, shape, at, rule, layer, route, tier) DO UPDATE SET
                    allowed = counts.allowed + excluded.allowed,
                    limited = counts.limited + excluded.limited,
                    blocked = counts.blocked + excluded.blocked,
                    challenged = counts.challenged + excluded.challenged,
                    unavailable = counts.unavailable + excluded.unavailable,
                    shadow_refused = counts.shadow_refused + excluded.shadow_refused,
                    proxied = counts.proxied + excluded.proxied)
             SELECT count(*) FROM moved",
        )
        .bind(GRAINS.map(|grain| grain as i32))
        .bind(KEPT)
        .bind(ROWS_AT_ONCE)
        .fetch_one(&mut *tx)
        .await?;
        tx.commit().await?;
        if moved < ROWS_AT_ONCE {
            return Ok(());
        }
    }
}

/// Deletes a tenant's counts, for a transaction that deletes the tenant.
pub async fn erase(db: &mut PgConnection, tenant: i64) -> Result<()> {
    // Waits for whatever is storing or moving its counts, so that none are left behind.
    sqlx::query("SELECT FROM tenants WHERE id = $1 FOR UPDATE").bind(tenant).execute(&mut *db).await?;
    take_turn(db, ROLLING_UP).await?;
    sqlx::query("WITH new AS (DELETE FROM new_counts WHERE tenant_id = $1) DELETE FROM counts WHERE tenant_id = $1")
        .bind(tenant)
        .execute(db)
        .await?;
    Ok(())
}

/// Rows stay a day past their time, so that a range that was just rounded still finds them.
pub(super) async fn expire(db: &PgPool) -> Result<()> {
    let tenants: Vec<i64> = sqlx::query_scalar("SELECT id FROM tenants").fetch_all(db).await?;
    for tenant in tenants {
        for (grain, kept) in GRAINS.into_iter().zip(KEPT) {
            let delete = sqlx::query(
                "DELETE FROM counts WHERE tenant_id = $1 AND grain = $2 AND shape = ANY('{0,1,2,3,4,5,6,7}') AND at < now() - ($3 + 86400) * interval '1 second'",
            );
            delete.bind(tenant).bind(grain as i32).bind(kept).execute(db).await?;
        }
        sqlx::query(
            "DELETE FROM routes WHERE tenant_id = $1 AND admitted_at < now() - interval '1 day' AND route NOT IN (
                SELECT route FROM counts WHERE tenant_id = $1 AND grain = 3600 AND shape = 2 AND at > now() - interval '1 day'
                GROUP BY route HAVING sum(allowed + limited + blocked + challenged) >= $2)",
        )
        .bind(tenant)
        .bind(QUIET_ROUTE)
        .execute(db)
        .await?;
    }
    sqlx::raw_sql(
        "DELETE FROM drops WHERE at < now() - interval '731 days';
         DELETE FROM live_minutes WHERE hour < now() - interval '732 days';
         DELETE FROM limiter_batches WHERE seen_at < now() - interval '731 days'",
    )
    .execute(db)
    .await?;
    Ok(())
}
