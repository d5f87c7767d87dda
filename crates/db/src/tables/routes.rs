//! The endpoints without a pattern that have counts of their own. They are capped, so that scanners cannot add more.

use crate::{Change, Db, ImportId, Result, TenantId, Transaction, column, counts, time::Time};
use chrono::TimeDelta;
use std::collections::{HashMap, HashSet};

/// For each tenant, besides its patterns.
const MOST: i64 = 300;
/// A route with fewer requests than this in the last day gives up its place.
const QUIET: i64 = 50;
const DAY: TimeDelta = TimeDelta::days(1);

/// Of routes with their numbers of requests, those that have or now get a place: the busiest first.
pub async fn admit(
    transaction: &Transaction,
    seen: HashMap<(TenantId, &str), i64>,
) -> Result<HashSet<(TenantId, String)>> {
    let seen = Vec::from_iter(seen);
    let admitted = sqlx::query!(
        r#"WITH seen AS (SELECT * FROM unnest($1::bigint[], $2::text[], $3::bigint[]) AS seen (tenant_id, route, requests)),
           known AS (SELECT tenant_id, route FROM seen JOIN routes USING (tenant_id, route)),
           queued AS (
              SELECT tenant_id, route, row_number() OVER (PARTITION BY tenant_id ORDER BY requests DESC) AS place
              FROM seen WHERE (tenant_id, route) NOT IN (TABLE known)),
           taken AS (
              SELECT tenant_id, count(DISTINCT route) FROM routes WHERE tenant_id IN (SELECT tenant_id FROM queued) GROUP BY 1),
           new AS (
              INSERT INTO routes (tenant_id, route) SELECT tenant_id, route FROM queued LEFT JOIN taken USING (tenant_id)
              WHERE place + coalesce(count, 0) <= $4 RETURNING tenant_id, route)
           SELECT tenant_id AS "tenant!", route AS "route!" FROM known UNION ALL TABLE new"#,
        &column(&seen, |((tenant, _), _)| tenant.0),
        column(&seen, |((_, route), _)| *route) as _,
        &column(&seen, |(_, requests)| *requests),
        MOST
    );
    Ok(admitted.fetch_all(transaction.db()).await?.into_iter().map(|row| (row.tenant.into(), row.route)).collect())
}

/// An import's routes give up their places, which those that are still in use take again.
pub async fn release_import(change: &Change, import: ImportId) -> Result<()> {
    let delete = sqlx::query!(
        "DELETE FROM routes WHERE tenant_id = $1 AND route IN (SELECT route FROM import_counts WHERE import_id = $2)",
        change.tenant().id.0,
        import.0
    );
    delete.execute(change.db()).await?;
    Ok(())
}

pub async fn erase(change: &Change) -> Result<()> {
    sqlx::query!("DELETE FROM routes WHERE tenant_id = $1", change.tenant().id.0).execute(change.db()).await?;
    Ok(())
}

pub async fn expire(db: &Db, tenants: &[TenantId], now: Time) -> Result<()> {
    let decided = counts::decided_by_route(db, tenants, now - DAY).await?;
    let busy = Vec::from_iter(decided.into_iter().filter(|(_, requests)| *requests >= QUIET).map(|(route, _)| route));
    let delete = sqlx::query!(
        "DELETE FROM routes WHERE tenant_id = ANY($1) AND admitted_at < $2
            AND (tenant_id, route) NOT IN (SELECT * FROM unnest($3::bigint[], $4::text[]))",
        &column(tenants, |tenant| tenant.0),
        now - DAY,
        &column(&busy, |(tenant, _)| tenant.0),
        column(&busy, |(_, route)| route.as_str()) as _
    );
    delete.execute(db).await?;
    Ok(())
}
