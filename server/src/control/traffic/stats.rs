//! Questions that the exact counts answer.

use super::range::{DAY, Range, at};
use crate::{
    control::{Control, consistent_read},
    http::{Access, Query, Result, Viewer},
};
use actix_web::{
    get,
    web::{Data, Json},
};
use api::{Breakdown, Counts, Dimension, Group, GroupQuery, Line, Series, StatsQuery, Summary};
use limiter::traffic::OTHER_ROUTE;
use sqlx::PgConnection;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};
use utoipa_actix_web::service_config::ServiceConfig;

/// As many as a palette can tell apart, with one colour left for the rest.
const LINES: usize = 7;

/// With fewer requests than this, a developer's own tries would look like a proxy.
const ENOUGH_TO_WARN: i64 = 100;

/// The columns of [`Counts`], from rows of counts.
macro_rules! sums {
    () => {
        "coalesce(sum(allowed + limited + blocked + challenged + unavailable), 0)::bigint AS requests,
         coalesce(sum(allowed), 0)::bigint AS allowed, coalesce(sum(limited + blocked + challenged), 0)::bigint AS refused,
         coalesce(sum(blocked), 0)::bigint AS blocked, coalesce(sum(challenged), 0)::bigint AS challenged,
         coalesce(sum(unavailable), 0)::bigint AS unavailable, coalesce(sum(shadow_refused), 0)::bigint AS shadow_refused,
         coalesce(sum(proxied), 0)::bigint AS proxied"
    };
}
pub(super) use sums;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(get_summary).service(get_breakdown).service(get_series);
}

/// One tenant's traffic in a range, narrowed by filters.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub tenant: i64,
    pub range: Range,
    pub filters: &'a StatsQuery,
}

#[derive(sqlx::FromRow)]
struct Cell {
    bucket: i32,
    proxied: i64,
    #[sqlx(flatten)]
    group: Group,
}

impl<'a> Selection<'a> {
    pub fn asked(tenant: i64, query: &'a StatsQuery) -> Result<Self> {
        Ok(Self { tenant, range: Range::asked(query.from, query.to)?, filters: query })
    }

    pub async fn total(&self, db: &mut PgConnection) -> Result<Counts> {
        Ok(self.cells(db, None, None, None).await?.pop().map(|cell| cell.group.counts).unwrap_or_default())
    }

    /// Most refusals first, then most requests.
    pub async fn groups(&self, db: &mut PgConnection, by: Dimension) -> Result<Vec<Group>> {
        let mut groups: Vec<Group> =
            self.cells(db, Some(by), None, None).await?.into_iter().map(|cell| cell.group).collect();
        groups.sort_by_cached_key(|Group { name, counts }| {
            (Reverse((counts.refused, counts.shadow_refused, counts.requests)), name.clone())
        });
        Ok(groups)
    }

    /// A line for each of these names, then one for all others if there are any.
    pub async fn lines(&self, db: &mut PgConnection, by: Option<Dimension>, names: &[&str]) -> Result<Vec<Line>> {
        let (start, step, length) = self.range.buckets();
        let empty = |name: &str| {
            let zeros = || vec![0; length];
            Line {
                name: name.into(),
                allowed: zeros(),
                refused: zeros(),
                blocked: zeros(),
                challenged: zeros(),
                unavailable: zeros(),
                shadow_refused: zeros(),
            }
        };
        let mut lines: Vec<Line> = names.iter().copied().map(empty).collect();
        let mut places: HashMap<String, usize> =
            names.iter().enumerate().map(|(place, name)| (name.to_string(), place)).collect();
        for Cell { bucket, group: Group { name, counts }, .. } in
            self.cells(db, by, Some((start, step)), Some(names)).await?
        {
            let place = *places.entry(name).or_insert_with_key(|name| {
                lines.push(empty(name));
                lines.len() - 1
            });
            let (line, bucket) = (&mut lines[place], bucket as usize);
            (line.allowed[bucket], line.refused[bucket]) = (counts.allowed, counts.refused);
            (line.blocked[bucket], line.challenged[bucket]) = (counts.blocked, counts.challenged);
            (line.unavailable[bucket], line.shadow_refused[bucket]) = (counts.unavailable, counts.shadow_refused);
        }
        Ok(lines)
    }

    pub async fn line(&self, db: &mut PgConnection) -> Result<Line> {
        Ok(self.lines(db, None, &[""]).await?.swap_remove(0))
    }

    /// By the start of each hour or day that had any.
    pub async fn by_grain(
        &self,
        db: &mut PgConnection,
        grain: i64,
        figure: fn(&Counts) -> i64,
    ) -> Result<BTreeMap<i64, i64>> {
        let cells = self.cells(db, None, Some((0, grain)), None).await?;
        Ok(cells.into_iter().map(|cell| (i64::from(cell.bucket) * grain, figure(&cell.group.counts))).collect())
    }

    async fn proxy_warning(&self, db: &mut PgConnection) -> Result<Option<String>> {
        let whole = Selection { filters: &StatsQuery::default(), ..*self }.cells(db, None, None, None).await?.pop();
        let (proxied, requests) = whole.map_or((0, 0), |cell| (cell.proxied, cell.group.counts.requests));
        Ok((requests >= ENOUGH_TO_WARN && 2 * proxied > requests).then(|| {
            format!(
                "{}% of these requests seem to come from a proxy or CDN, so limits per IP count the proxy and not its clients. \
                 List it in trusted_proxies, and pass its X-Forwarded-For header on with each check.",
                100 * proxied / requests
            )
        }))
    }

    /// Sums by group and by bucket. It reads the rolled-up rows of just the shape that the question
    /// needs, and whatever has not been rolled up yet.
    async fn cells(
        &self,
        db: &mut PgConnection,
        by: Option<Dimension>,
        buckets: Option<(i64, i64)>,
        names: Option<&[&str]>,
    ) -> Result<Vec<Cell>> {
        let StatsQuery { rule, route, tier, .. } = self.filters;
        let [rule, route, tier] = [rule, route, tier].map(|filter| filter.as_deref().filter(|name| !name.is_empty()));
        let (column, grouped) = match by {
            None => ("''", 0),
            Some(Dimension::Rule) => ("rule", 1),
            Some(Dimension::Layer) => ("layer", 1),
            Some(Dimension::Route) => ("route", 2),
            Some(Dimension::Tier) => ("tier", 4),
        };
        let shape =
            grouped | i32::from(rule.is_some()) | i32::from(route.is_some()) << 1 | i32::from(tier.is_some()) << 2;
        let runs = self.range.runs(buckets.map_or(DAY, |(_, step)| step));
        let bucket = if buckets.is_some() { "floor((date_part('epoch', at) - $9) / $10)::integer" } else { "0" };
        let sums = sums!();
        let sql = format!(
            "SELECT {bucket} AS bucket, CASE WHEN $11::text[] IS NULL OR {column} = ANY($11) THEN {column} ELSE $12 END AS name,
                {sums}
             FROM unnest($3::integer[], $4::timestamptz[], $5::timestamptz[]) AS run (run_grain, starts, ends), LATERAL (
                SELECT at, rule, layer, route, tier, allowed, limited, blocked, challenged, unavailable, shadow_refused, proxied FROM counts
                WHERE tenant_id = $1 AND grain = run_grain AND shape = $2 AND at >= starts AND at < ends
                UNION ALL
                SELECT at, rule, layer, route, tier, allowed, limited, blocked, challenged, unavailable, shadow_refused, proxied FROM new_counts
                WHERE tenant_id = $1 AND (rule <> '') = ($2 & 1 > 0) AND at >= starts AND at < ends) AS stored
             WHERE ($6::text IS NULL OR rule = $6) AND ($7::text IS NULL OR route = $7) AND ($8::text IS NULL OR tier = $8)
                AND ($13 OR {column} <> '')
             GROUP BY 1, 2"
        );
        // Only our own fixed words went into the text. It is planned anew each time, for the filters at hand.
        let query = sqlx::query_as(sqlx::AssertSqlSafe(sql)).persistent(false).bind(self.tenant).bind(shape);
        let (start, step) = buckets.unwrap_or((0, 1));
        let query = query
            .bind(runs.grains)
            .bind(runs.starts)
            .bind(runs.ends)
            .bind(rule)
            .bind(route)
            .bind(tier)
            .bind(start)
            .bind(step);
        Ok(query.bind(names).bind(OTHER_ROUTE).bind(by.is_none()).fetch_all(db).await?)
    }
}

/// Sum up the traffic
#[utoipa::path(tag = "Traffic", params(StatsQuery), responses((status = 200, body = Summary)))]
#[get("/tenants/{tenant}/stats/summary")]
async fn get_summary(
    control: Data<Control>,
    access: Access<Viewer>,
    asked: Query<StatsQuery>,
) -> Result<Json<Summary>> {
    let (selection, mut tx) = (Selection::asked(access.tenant.id, &asked)?, consistent_read(&control.db).await?);
    let (from, to) = (at(selection.range.from), at(selection.range.to));
    let dropped = sqlx::query_scalar(
        "SELECT coalesce(sum(dropped), 0)::bigint FROM drops WHERE tenant_id = $1 AND kind = 'counts' AND at >= $2 AND at < $3",
    );
    Ok(Json(Summary {
        from,
        to,
        counts: selection.total(&mut tx).await?,
        dropped: dropped.bind(access.tenant.id).bind(from).bind(to).fetch_one(&mut *tx).await?,
        proxy_warning: selection.proxy_warning(&mut tx).await?,
        rules: selection.groups(&mut tx, Dimension::Rule).await?,
    }))
}

/// Break the traffic down by rule, layer, endpoint or tier
#[utoipa::path(tag = "Traffic", params(StatsQuery, GroupQuery), responses((status = 200, body = Breakdown)))]
#[get("/tenants/{tenant}/stats/breakdown")]
async fn get_breakdown(
    control: Data<Control>,
    access: Access<Viewer>,
    asked: Query<StatsQuery>,
    grouping: Query<GroupQuery>,
) -> Result<Json<Breakdown>> {
    let (selection, by) = (Selection::asked(access.tenant.id, &asked)?, grouping.by.unwrap_or(Dimension::Rule));
    let groups = selection.groups(&mut *control.db.acquire().await?, by).await?;
    Ok(Json(Breakdown { from: at(selection.range.from), to: at(selection.range.to), by, groups }))
}

/// Chart the traffic over time
#[utoipa::path(tag = "Traffic", params(StatsQuery, GroupQuery), responses((status = 200, body = Series)))]
#[get("/tenants/{tenant}/stats/series")]
async fn get_series(
    control: Data<Control>,
    access: Access<Viewer>,
    asked: Query<StatsQuery>,
    grouping: Query<GroupQuery>,
) -> Result<Json<Series>> {
    let (selection, mut tx) = (Selection::asked(access.tenant.id, &asked)?, consistent_read(&control.db).await?);
    let mut groups = Vec::new();
    if let Some(by) = grouping.by {
        let ranked = selection.groups(&mut tx, by).await?;
        groups = selection
            .lines(&mut tx, Some(by), &ranked.iter().take(LINES).map(|group| group.name.as_str()).collect::<Vec<_>>())
            .await?;
    }
    let (start, step_seconds, _) = selection.range.buckets();
    let (from, to) = (at(start), at(selection.range.to));
    let versions = sqlx::query_as(
        "SELECT version, created_at AS at, comment FROM versions
         WHERE tenant_id = $1 AND version > 0 AND created_at >= $2 AND created_at < $3 ORDER BY version DESC LIMIT 200",
    );
    let mut versions = versions.bind(access.tenant.id).bind(from).bind(to).fetch_all(&mut *tx).await?;
    versions.reverse();
    Ok(Json(Series {
        from,
        to,
        step_seconds,
        total: selection.line(&mut tx).await?,
        baseline: selection.baseline(&mut tx).await?,
        groups,
        versions,
    }))
}
