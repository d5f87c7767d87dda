//! From a bar to the callers in it, and from a caller to what they did.

use super::{
    BLOCKED, Recording, Selection,
    range::{DAY, at},
    samples::{KEPT_DAYS, SLOT_SECONDS, is_from},
    subject_of,
};
use crate::{
    control::{Control, consistent_read, time},
    http::{Access, Query, Result, Viewer},
};
use actix_web::{
    get,
    web::{Data, Json},
};
use api::{CallerRefusals, RecordedRequest, RefusedCaller, RefusedCallers, StatsQuery, SubjectQuery, Timeline};
use chrono::{DateTime, TimeDelta, Utc};
use policy::{Outcome, SECOND, Sample, Subject};
use sqlx::PgConnection;
use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};
use utoipa_actix_web::service_config::ServiceConfig;

const CALLERS_SHOWN: i64 = 100;
const REQUESTS_SHOWN: usize = 200;
/// Samples have no index by caller, so a timeline searches only so many.
const SAMPLES_SEARCHED: i64 = 150_000;
const SLOTS_SEARCHED: i64 = 150;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(get_refused_callers).service(get_timeline);
}

impl Selection<'_> {
    /// Most refused first.
    pub async fn refused_callers(&self, db: &mut PgConnection, most: i64) -> Result<Vec<RefusedCaller>> {
        let query = sqlx::query_as(
            "WITH selected AS NOT MATERIALIZED (
                SELECT refusals.* FROM unnest($2::integer[], $3::timestamptz[], $4::timestamptz[]) AS run (run_grain, starts, ends)
                JOIN refusals ON tenant_id = $1 AND grain = run_grain AND at >= starts AND at < ends
                WHERE coalesce(rule = nullif($5, ''), true) AND coalesce(route = nullif($6, ''), true) AND coalesce(tier = nullif($7, ''), true)),
             heaviest AS (SELECT subject, sum(refused)::bigint AS refused FROM selected GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT $8)
             SELECT heaviest.*, details.* FROM heaviest, LATERAL (
                SELECT array_agg(DISTINCT coalesce(nullif(rule, ''), $9)) AS rules, max(tier) AS tier, max(route) AS route, max(at) AS last_at
                FROM selected WHERE subject = heaviest.subject) AS details
             ORDER BY refused DESC, subject",
        );
        let (runs, StatsQuery { rule, route, tier, .. }) = (self.range.runs(DAY), self.filters);
        let query = query.persistent(false).bind(self.tenant).bind(runs.grains).bind(runs.starts).bind(runs.ends);
        Ok(query.bind(rule).bind(route).bind(tier).bind(most).bind(BLOCKED).fetch_all(db).await?)
    }
}

/// List the most refused callers
#[utoipa::path(tag = "Traffic", params(StatsQuery), responses((status = 200, body = RefusedCallers)))]
#[get("/tenants/{tenant}/stats/callers")]
async fn get_refused_callers(
    control: Data<Control>,
    access: Access<Viewer>,
    asked: Query<StatsQuery>,
) -> Result<Json<RefusedCallers>> {
    let (selection, mut tx) = (Selection::asked(access.tenant.id, &asked)?, consistent_read(&control.db).await?);
    let (callers, refused) =
        (selection.refused_callers(&mut tx, CALLERS_SHOWN).await?, selection.total(&mut tx).await?.refused);
    Ok(Json(RefusedCallers { from: at(selection.range.from), to: at(selection.range.to), callers, refused }))
}

/// Chart one caller over time
#[utoipa::path(tag = "Traffic", params(StatsQuery, SubjectQuery), responses((status = 200, body = Timeline)))]
#[get("/tenants/{tenant}/stats/timeline")]
async fn get_timeline(
    control: Data<Control>,
    access: Access<Viewer>,
    asked: Query<StatsQuery>,
    whose: Query<SubjectQuery>,
) -> Result<Json<Timeline>> {
    let (range, subject) = (Selection::asked(access.tenant.id, &asked)?.range, subject_of(&whose.subject)?);
    let ((start, step, length), name) = (range.buckets(), subject.to_string());
    let runs = range.runs(step);
    let rows = sqlx::query_as(
        "SELECT coalesce(nullif(rule, ''), $6), at, grain, refused FROM unnest($3::integer[], $4::timestamptz[], $5::timestamptz[]) AS run (run_grain, starts, ends)
         JOIN refusals ON tenant_id = $1 AND subject = $2 AND grain = run_grain AND at >= starts AND at < ends",
    );
    let rows =
        rows.bind(access.tenant.id).bind(&name).bind(runs.grains).bind(runs.starts).bind(runs.ends).bind(BLOCKED);
    let rows: Vec<(String, DateTime<Utc>, i32, i64)> = rows.fetch_all(&control.db).await?;
    let mut refusals: BTreeMap<&str, Vec<i64>> = BTreeMap::new();
    for (rule, at, _, refused) in &rows {
        refusals.entry(rule).or_insert_with(|| vec![0; length])[((at.timestamp() - start) / step) as usize] += refused;
    }

    let whole = at(range.from)..at(range.to);
    let last_refusal = rows.iter().map(|(_, at, grain, _)| *at + TimeDelta::seconds((*grain).into())).max();
    let span = searchable(&control, access.tenant.id, &whole, last_refusal).await?;
    let (live, recording) = (
        control.live_tenant(&access.tenant.slug).await?,
        Recording::of(&control.db, access.tenant.id, span.clone()).await?,
    );
    let was_searched =
        |bucket: i64| at(start + bucket * step) < span.end && at(start + (bucket + 1) * step) > span.start;
    let allowed = (0..length as i64).map(|bucket| was_searched(bucket).then_some(0)).collect();
    let mut found = Found { subject, start, step, allowed, latest: VecDeque::new() };
    found = recording.fold(&control.db, &live.rules, found, Found::see).await?;

    let day_and_time = |time: DateTime<Utc>| time.format("%-d %b %H:%M");
    let partial = (span != whole).then(|| {
        format!("Single requests are shown from {} to {} UTC.", day_and_time(span.start), day_and_time(span.end))
    });
    let thinned = (recording.level() > 0).then(|| {
        format!("At times only 1 client in {} was sampled, so this caller's may be missing.", 1u64 << recording.level())
    });
    Ok(Json(Timeline {
        subject: name,
        from: at(start),
        to: whole.end,
        step_seconds: step,
        refusals: refusals.into_iter().map(|(rule, refused)| CallerRefusals { rule: rule.into(), refused }).collect(),
        allowed: found.allowed,
        requests: found.latest.into_iter().map(recorded).collect(),
        sample_note: [partial, thinned].into_iter().flatten().reduce(|one, other| format!("{one} {other}")),
    }))
}

/// All of a span if its samples are few, and otherwise as much as can be searched up to the last refusal.
async fn searchable(
    control: &Control,
    tenant: i64,
    whole: &Range<DateTime<Utc>>,
    last_refusal: Option<DateTime<Utc>>,
) -> Result<Range<DateTime<Utc>>> {
    let slot = TimeDelta::seconds(SLOT_SECONDS);
    let start_before = async |end: DateTime<Utc>| -> Result<DateTime<Utc>> {
        let query = sqlx::query_scalar(
            "SELECT slot FROM (
                SELECT slot, row_number() OVER newest AS nth, sum(sum(requests)) OVER newest - sum(requests) AS later FROM samples
                WHERE tenant_id = $1 AND slot > $2 AND slot < $3 GROUP BY slot WINDOW newest AS (ORDER BY slot DESC)) AS slots
             WHERE nth > $4 OR later > $5 ORDER BY slot DESC LIMIT 1",
        );
        let query = query.bind(tenant).bind(whole.start - slot).bind(end).bind(SLOTS_SEARCHED).bind(SAMPLES_SEARCHED);
        let too_far: Option<DateTime<Utc>> = query.fetch_optional(&control.db).await?;
        let oldest_kept = Utc::now() - TimeDelta::days(KEPT_DAYS.into());
        Ok(too_far.map_or(whole.start, |too_far| too_far + slot).max(oldest_kept).min(end))
    };
    let start = start_before(whole.end).await?;
    match last_refusal.filter(|last| *last <= start + slot && start > whole.start) {
        Some(last) => Ok(start_before(last).await?..last.min(whole.end)),
        None => Ok(start..whole.end),
    }
}

struct Found {
    subject: Subject,
    start: i64,
    step: i64,
    allowed: Vec<Option<i64>>,
    /// Newest first.
    latest: VecDeque<Sample>,
}

impl Found {
    fn see(&mut self, sample: &Sample) {
        if !is_from(sample, &self.subject) {
            return;
        }
        if let Some(Some(allowed)) =
            self.allowed.get_mut((((sample.at / SECOND) as i64 - self.start) / self.step) as usize)
        {
            *allowed += i64::from(sample.outcome == Outcome::Allowed);
        }
        self.latest.push_front(sample.clone());
        self.latest.truncate(REQUESTS_SHOWN);
    }
}

fn recorded(Sample { at, method, path, address, user, tier, outcome, refused_by, .. }: Sample) -> RecordedRequest {
    RecordedRequest { at: time(at), method, path, address: address.to_string(), user, tier, outcome, refused_by }
}
