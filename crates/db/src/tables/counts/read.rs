//! Questions that the exact counts answer.

use crate::{
    Db, Result, TenantId,
    time::{Grain, Range, Time},
};
use api::{Counts, Dimension, Group, Line, TenantTraffic};
use chrono::{DateTime, TimeDelta};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    ops,
};

/// The name of the line for all groups that have none of their own.
const OTHERS: &str = "(other)";

#[derive(Clone, Copy, Default)]
pub struct Filters<'a> {
    pub rule: Option<&'a str>,
    pub route: Option<&'a str>,
    pub tier: Option<&'a str>,
}

/// One tenant's traffic in a range. Ask in a snapshot, where each query is planned for its filters.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub tenant: TenantId,
    pub range: Range,
    pub filters: Filters<'a>,
}

/// Of one group in one bucket.
struct Cell {
    at: Time,
    name: String,
    counts: Counts,
    proxied: i64,
}

/// From a row with the sums of the table's columns.
macro_rules! counts_of {
    ($row:ident) => {
        Counts {
            requests: $row.allowed + $row.limited + $row.blocked + $row.challenged + $row.unavailable,
            allowed: $row.allowed,
            refused: $row.limited + $row.blocked + $row.challenged,
            blocked: $row.blocked,
            challenged: $row.challenged,
            unavailable: $row.unavailable,
            shadow_refused: $row.shadow_refused,
        }
    };
}

/// Its column, and what it adds to a row's `shape`.
fn column_and_shape(by: Option<Dimension>) -> (Option<&'static str>, i32) {
    match by {
        None => (None, 0),
        Some(Dimension::Rule) => (Some("rule"), 1),
        Some(Dimension::Layer) => (Some("layer"), 1),
        Some(Dimension::Route) => (Some("route"), 2),
        Some(Dimension::Tier) => (Some("tier"), 4),
    }
}

impl Selection<'_> {
    pub fn all(tenant: TenantId, range: Range) -> Self {
        Self { tenant, range, filters: Filters::default() }
    }

    pub async fn total(&self, db: &Db) -> Result<Counts> {
        Ok(self.cells(db, None, None, None).await?.pop().map(|cell| cell.counts).unwrap_or_default())
    }

    /// How many of how many requests seem to come from a proxy.
    pub async fn proxied(&self, db: &Db) -> Result<(i64, i64)> {
        Ok(self.cells(db, None, None, None).await?.pop().map_or((0, 0), |cell| (cell.proxied, cell.counts.requests)))
    }

    /// Most refusals first, then most requests.
    pub async fn groups(&self, db: &Db, by: Dimension) -> Result<Vec<Group>> {
        let cells = self.cells(db, Some(by), None, None).await?;
        let mut groups: Vec<_> = cells.into_iter().map(|Cell { name, counts, .. }| Group { name, counts }).collect();
        groups.sort_by_cached_key(|Group { name, counts }| {
            (Reverse((counts.refused, counts.shadow_refused, counts.requests)), name.clone())
        });
        Ok(groups)
    }

    /// A line for each of these names, then one for all others if there are any.
    pub async fn lines(&self, db: &Db, by: Option<Dimension>, names: &[&str]) -> Result<Vec<Line>> {
        let buckets = self.range.buckets();
        let mut lines: Vec<Line> = names.iter().map(|name| empty_line(name, buckets.count)).collect();
        let mut places: HashMap<String, usize> = names.iter().map(|name| name.to_string()).zip(0..).collect();
        for Cell { at, name, counts, .. } in
            self.cells(db, by, Some((buckets.start, buckets.step)), Some(names)).await?
        {
            let place = *places.entry(name).or_insert_with_key(|name| {
                lines.push(empty_line(name, buckets.count));
                lines.len() - 1
            });
            let (line, bucket) = (&mut lines[place], buckets.index_of(at));
            (line.allowed[bucket], line.refused[bucket]) = (counts.allowed, counts.refused);
            (line.blocked[bucket], line.challenged[bucket]) = (counts.blocked, counts.challenged);
            (line.unavailable[bucket], line.shadow_refused[bucket]) = (counts.unavailable, counts.shadow_refused);
        }
        Ok(lines)
    }

    pub async fn line(&self, db: &Db) -> Result<Line> {
        Ok(self.lines(db, None, &[""]).await?.swap_remove(0))
    }

    /// By the start of each hour or day that had any.
    pub async fn by_grain(&self, db: &Db, grain: Grain) -> Result<BTreeMap<Time, Counts>> {
        let cells = self.cells(db, None, Some((DateTime::UNIX_EPOCH, grain.length())), None).await?;
        Ok(cells.into_iter().map(|cell| (cell.at, cell.counts)).collect())
    }

    /// [`Self::by_grain`], for each group apart.
    pub async fn groups_by_grain(&self, db: &Db, by: Dimension, grain: Grain) -> Result<Vec<(Time, Group)>> {
        let cells = self.cells(db, Some(by), Some((DateTime::UNIX_EPOCH, grain.length())), None).await?;
        Ok(cells.into_iter().map(|Cell { at, name, counts, .. }| (at, Group { name, counts })).collect())
    }

    /// Sums by group, and by bucket from a start in steps. It reads the rolled-up rows of just the shape
    /// that the question needs, and whatever has not been rolled up yet.
    async fn cells(
        &self,
        db: &Db,
        by: Option<Dimension>,
        buckets: Option<(Time, TimeDelta)>,
        names: Option<&[&str]>,
    ) -> Result<Vec<Cell>> {
        let (Filters { rule, route, tier }, (column, grouped)) = (self.filters, column_and_shape(by));
        let filtered = i32::from(rule.is_some()) | i32::from(route.is_some()) << 1 | i32::from(tier.is_some()) << 2;
        let (start, step) = buckets.unzip();
        let runs = self.range.runs(step.unwrap_or(Grain::Day.length()));
        let query = sqlx::query!(
            r#"SELECT date_bin($10, at, $9::timestamptz) AS at,
                  CASE WHEN $12::text[] IS NULL OR name = ANY($12) THEN name ELSE $13 END AS "name!",
                  sum(allowed)::bigint AS "allowed!", sum(limited)::bigint AS "limited!", sum(blocked)::bigint AS "blocked!",
                  sum(challenged)::bigint AS "challenged!", sum(unavailable)::bigint AS "unavailable!",
                  sum(shadow_refused)::bigint AS "shadow_refused!", sum(proxied)::bigint AS "proxied!"
               FROM unnest($3::integer[], $4::timestamptz[], $5::timestamptz[]) AS run (run_grain, starts, ends), LATERAL (
                  SELECT at, rule, layer, route, tier, allowed, limited, blocked, challenged, unavailable, shadow_refused, proxied
                  FROM counts WHERE tenant_id = $1 AND grain = run_grain AND shape = $2 AND at >= starts AND at < ends
                  UNION ALL
                  SELECT at, rule, layer, route, tier, allowed, limited, blocked, challenged, unavailable, shadow_refused, proxied
                  FROM new_counts WHERE tenant_id = $1 AND (rule <> '') = ($2 & 1 > 0) AND at >= starts AND at < ends) AS stored,
               LATERAL (
                  SELECT CASE $11::text WHEN 'rule' THEN rule WHEN 'layer' THEN layer WHEN 'route' THEN route WHEN 'tier' THEN tier
                     ELSE '' END AS name) AS grouped
               WHERE ($6::text IS NULL OR rule = $6) AND ($7::text IS NULL OR route = $7) AND ($8::text IS NULL OR tier = $8)
                  AND ($11 IS NULL OR name <> '')
               GROUP BY 1, 2"#,
            self.tenant.0,
            grouped | filtered,
            &runs.grains,
            &runs.starts,
            &runs.ends,
            rule,
            route,
            tier,
            start,
            step as Option<TimeDelta>,
            column,
            names as Option<&[&str]>,
            OTHERS
        );
        let query = query.map(|row| Cell {
            at: row.at.unwrap_or(self.range.from),
            counts: counts_of!(row),
            proxied: row.proxied,
            name: row.name,
        });
        Ok(query.fetch_all(db).await?)
    }
}

fn empty_line(name: &str, buckets: usize) -> Line {
    let zeros = || vec![0; buckets];
    Line {
        name: name.into(),
        allowed: zeros(),
        refused: zeros(),
        blocked: zeros(),
        challenged: zeros(),
        unavailable: zeros(),
        shadow_refused: zeros(),
    }
}

/// Every tenant's total, busiest first.
pub async fn by_tenant(db: &Db, range: Range) -> Result<Vec<TenantTraffic>> {
    let runs = range.runs(Grain::Day.length());
    let query = sqlx::query!(
        r#"SELECT slug, name, (SELECT count(*) FROM cases WHERE tenant_id = tenants.id AND state = 'open') AS "open_cases!", sums.*
           FROM tenants, LATERAL (
              SELECT coalesce(sum(allowed), 0)::bigint AS "allowed!", coalesce(sum(limited), 0)::bigint AS "limited!",
                 coalesce(sum(blocked), 0)::bigint AS "blocked!", coalesce(sum(challenged), 0)::bigint AS "challenged!",
                 coalesce(sum(unavailable), 0)::bigint AS "unavailable!", coalesce(sum(shadow_refused), 0)::bigint AS "shadow_refused!"
              FROM unnest($1::integer[], $2::timestamptz[], $3::timestamptz[]) AS run (run_grain, starts, ends), LATERAL (
                 SELECT allowed, limited, blocked, challenged, unavailable, shadow_refused FROM counts
                 WHERE tenant_id = tenants.id AND grain = run_grain AND shape = 0 AND at >= starts AND at < ends
                 UNION ALL
                 SELECT allowed, limited, blocked, challenged, unavailable, shadow_refused FROM new_counts
                 WHERE tenant_id = tenants.id AND rule = '' AND at >= starts AND at < ends) AS stored) AS sums
           ORDER BY slug"#,
        &runs.grains,
        &runs.starts,
        &runs.ends
    );
    let query = query.map(|row| TenantTraffic {
        counts: counts_of!(row),
        open_cases: row.open_cases,
        slug: row.slug,
        name: row.name,
    });
    let mut tenants = query.fetch_all(db).await?;
    tenants.sort_by_key(|tenant| Reverse(tenant.counts.requests));
    Ok(tenants)
}

pub struct Hour {
    pub at: Time,
    /// Over all groups.
    pub limited: i64,
    /// Of the one that was asked for.
    pub own_limited: i64,
    pub own_requests: i64,
}

/// Those of these hours that had traffic, and the first that ever had. Without a group, all traffic is "own".
pub async fn hours(db: &Db, tenant: TenantId, group: Option<(Dimension, &str)>, hours: &[Time]) -> Result<Vec<Hour>> {
    let (by, name) = group.unzip();
    let (column, shape) = column_and_shape(by);
    let query = sqlx::query_as!(
        Hour,
        r#"WITH stored AS NOT MATERIALIZED (
              SELECT *, coalesce(CASE $4::text WHEN 'rule' THEN rule WHEN 'layer' THEN layer WHEN 'route' THEN route ELSE tier END = $5, true) AS is_own
              FROM counts WHERE tenant_id = $1 AND grain = 3600 AND shape = $2)
           SELECT at, sum(limited)::bigint AS "limited!", coalesce(sum(limited) FILTER (WHERE is_own), 0)::bigint AS "own_limited!",
              coalesce(sum(allowed + limited + blocked + challenged + unavailable) FILTER (WHERE is_own), 0)::bigint AS "own_requests!"
           FROM stored WHERE at = ANY($3::timestamptz[] || (SELECT min(at) FROM stored)) GROUP BY at"#,
        tenant.0,
        shape,
        hours,
        column,
        name
    );
    Ok(query.fetch_all(db).await?)
}

/// What was asked of a rule in each minute of a span, in order, as far as minutes are still kept.
pub async fn minutes_of_rule(
    db: &Db,
    tenant: TenantId,
    rule: &str,
    span: ops::Range<Time>,
) -> Result<Vec<(Time, i64)>> {
    let query = sqlx::query!(
        r#"SELECT at, sum(allowed + limited)::bigint AS "asked!" FROM counts
           WHERE tenant_id = $1 AND grain = 60 AND shape = 1 AND rule = $2 AND at >= $3 AND at < $4 GROUP BY at ORDER BY at"#,
        tenant.0,
        rule,
        span.start,
        span.end
    );
    Ok(query.map(|row| (row.at, row.asked)).fetch_all(db).await?)
}

/// The start of the last day that has counts.
pub async fn latest_day(db: &Db, tenant: TenantId) -> Result<Option<Time>> {
    let query = sqlx::query_scalar!(
        "SELECT max(at) FROM counts WHERE tenant_id = $1 AND grain = 86400 AND shape = 0",
        tenant.0
    );
    Ok(query.fetch_one(db).await?)
}
