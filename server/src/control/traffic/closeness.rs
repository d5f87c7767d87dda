//! How close callers come to each limit.

use super::{
    Selection,
    range::{DAY, at},
};
use crate::{
    control::Control,
    http::{Access, Query, Result, Viewer},
};
use actix_web::{
    get,
    web::{Data, Json},
};
use api::{Closeness, RuleCloseness, StatsQuery};
use chrono::NaiveDate;
use sqlx::PgConnection;
use std::collections::BTreeMap;

/// Ten up to the limit, and one for over it.
const BINS: usize = 11;

/// Sorts a day's peaks into bins, so that a year's chart need not read them all.
pub(super) async fn sum_up(db: &mut PgConnection, tenant: i64, day: NaiveDate) -> Result<()> {
    sqlx::query("DELETE FROM closeness WHERE tenant_id = $1 AND day = $2")
        .bind(tenant)
        .bind(day)
        .execute(&mut *db)
        .await?;
    let insert = sqlx::query(
        "INSERT INTO closeness
         SELECT $1, $2, rule, tier, CASE WHEN peak > allowed THEN 10 ELSE (10 * peak - 1) / allowed END, count(*)
         FROM peaks WHERE tenant_id = $1 AND day = $2 AND rule <> '' AND peak > 0 GROUP BY 3, 4, 5",
    );
    insert.bind(tenant).bind(day).execute(db).await?;
    Ok(())
}

/// Show how close callers come to each limit
#[utoipa::path(tag = "Traffic", params(StatsQuery), responses((status = 200, body = Closeness)))]
#[get("/tenants/{tenant}/stats/closeness")]
pub(super) async fn get_closeness(
    control: Data<Control>,
    access: Access<Viewer>,
    asked: Query<StatsQuery>,
) -> Result<Json<Closeness>> {
    let range = Selection::asked(access.tenant.id, &asked)?.range;
    let (from, to) = (at(range.from / DAY * DAY), at((range.to + DAY - 1) / DAY * DAY));
    let level = sqlx::query_scalar(
        "SELECT coalesce(max(kept_level), 0::smallint) FROM peak_days WHERE tenant_id = $1 AND day >= $2 AND day < $3",
    );
    let level: i16 =
        level.bind(access.tenant.id).bind(from.date_naive()).bind(to.date_naive()).fetch_one(&control.db).await?;
    let bins = sqlx::query_as(
        "SELECT rule, bin, sum(callers)::bigint FROM closeness
         WHERE tenant_id = $1 AND day >= $2 AND day < $3 AND coalesce(rule = nullif($4, ''), true) AND coalesce(tier IN ('', nullif($5, '')), true)
         GROUP BY 1, 2",
    );
    let bins =
        bins.bind(access.tenant.id).bind(from.date_naive()).bind(to.date_naive()).bind(&asked.rule).bind(&asked.tier);
    let mut rules: BTreeMap<String, Vec<i64>> = BTreeMap::new();
    for (rule, bin, callers) in bins.fetch_all(&control.db).await? as Vec<(String, i16, i64)> {
        rules.entry(rule).or_insert_with(|| vec![0; BINS])[bin as usize] = callers;
    }
    let rules = rules.into_iter().map(|(rule, caller_days)| RuleCloseness { rule, caller_days }).collect();
    Ok(Json(Closeness { from, to, sample_rate: 0.5f64.powi(level.into()), rules }))
}
