//! From a bar to the callers in it, and from a caller to what they did.

use super::{Recording, asked_range, asked_selection, asked_subject, samples::is_from};
use crate::{
    control::access::{Access, Viewer},
    error::Result,
    http::{Query, Routes},
};
use api::{CallerRefusals, RecordedRequest, RefusedCallers, StatsQuery, SubjectQuery, Timeline, endpoints};
use chrono::Utc;
use db::{
    Db, FairQueue, TenantId,
    samples::SLOT,
    time::{Buckets, Time, from_micros},
};
use policy::{Outcome, Sample, Subject};
use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    sync::LazyLock,
};

const CALLERS_SHOWN: i64 = 100;
const REQUESTS_SHOWN: usize = 200;
/// Samples have no index by caller, so a timeline searches only so many.
const SAMPLES_SEARCHED: i64 = 150_000;
const SLOTS_SEARCHED: usize = 150;

static SEARCHES: LazyLock<FairQueue<TenantId>> = LazyLock::new(|| FairQueue::new(1, 3));

pub(super) fn routes(routes: &mut Routes) {
    routes.on::<endpoints::GetRefusedCallers>().to(get_refused_callers);
    routes.on::<endpoints::GetTimeline>().to(get_timeline);
}

async fn get_refused_callers(access: Access<Viewer>, asked: Query<StatsQuery>) -> Result<RefusedCallers> {
    let (selection, db) = (asked_selection(access.tenant.id, &asked)?, access.db.snapshot().await?);
    let callers = db::refusals::heaviest(&db, selection, CALLERS_SHOWN).await?;
    let refused = selection.total(&db).await?.refused;
    Ok(RefusedCallers { from: selection.range.from, to: selection.range.to, callers, refused })
}

async fn get_timeline(
    access: Access<Viewer>,
    asked: Query<StatsQuery>,
    whose: Query<SubjectQuery>,
) -> Result<Timeline> {
    let (range, subject) = (asked_range(asked.from, asked.to)?, asked_subject(&whose.subject)?);
    let (db, tenant, buckets) = (&access.db, access.tenant.id, range.buckets());
    let rows = db::refusals::of_caller(db, tenant, &subject, range).await?;
    let mut refusals: BTreeMap<&str, Vec<i64>> = BTreeMap::new();
    for row in &rows {
        refusals.entry(&row.rule).or_insert_with(|| vec![0; buckets.count])[buckets.index_of(row.starts)] +=
            row.refused;
    }

    let _permit = SEARCHES.enter(tenant).await;
    let whole = range.from..range.to;
    let span = searchable(db, tenant, &whole, rows.iter().map(|row| row.ends).max()).await?;
    let recording = Recording::of(db, tenant, span.clone()).await?;
    let was_searched = |start: Time| start < span.end && start + buckets.step > span.start;
    let allowed = buckets.starts().map(|start| was_searched(start).then_some(0)).collect();
    let found = recording.fold(db, Found { subject, buckets, allowed, latest: VecDeque::new() }, Found::see).await?;

    let [from, to] = [span.start, span.end].map(|time| time.format("%-d %b %H:%M"));
    let partial = (span != whole).then(|| format!("Single requests are shown from {from} to {to} UTC."));
    let thinned = (recording.level() > 0).then(|| {
        format!("At times only 1 client in {} was sampled, so this caller's may be missing.", 1u64 << recording.level())
    });
    Ok(Timeline {
        subject: found.subject.to_string(),
        from: buckets.start,
        to: whole.end,
        step_seconds: buckets.step.num_seconds(),
        refusals: refusals.into_iter().map(|(rule, refused)| CallerRefusals { rule: rule.into(), refused }).collect(),
        allowed: found.allowed,
        requests: found.latest.into_iter().map(recorded).collect(),
        sample_note: [partial, thinned].into_iter().flatten().reduce(|one, other| format!("{one} {other}")),
    })
}

/// All of a span if its samples are few, and otherwise as much as can be searched up to the last refusal.
async fn searchable(db: &Db, tenant: TenantId, whole: &Range<Time>, last_refusal: Option<Time>) -> Result<Range<Time>> {
    let slots = db::samples::slots(db, tenant, whole.clone()).await?;
    let start_before = |end: Time| {
        let mut later = 0;
        let too_far = slots.iter().rev().filter(|slot| slot.start < end).enumerate().find(|(nth, slot)| {
            let searched = later;
            later += slot.requests;
            *nth >= SLOTS_SEARCHED || searched > SAMPLES_SEARCHED
        });
        let oldest_kept = Utc::now() - db::samples::KEPT;
        too_far.map_or(whole.start, |(_, slot)| slot.start + SLOT).max(oldest_kept).min(end)
    };
    let start = start_before(whole.end);
    Ok(match last_refusal.filter(|last| *last <= start + SLOT && start > whole.start) {
        Some(last) => start_before(last)..last.min(whole.end),
        None => start..whole.end,
    })
}

struct Found {
    subject: Subject,
    buckets: Buckets,
    allowed: Vec<Option<i64>>,
    /// Newest first.
    latest: VecDeque<Sample>,
}

impl Found {
    fn see(&mut self, sample: &Sample) {
        if !is_from(sample, &self.subject) {
            return;
        }
        if let Some(Some(allowed)) = self.allowed.get_mut(self.buckets.index_of(from_micros(sample.at))) {
            *allowed += i64::from(sample.outcome == Outcome::Allowed);
        }
        self.latest.push_front(sample.clone());
        self.latest.truncate(REQUESTS_SHOWN);
    }
}

fn recorded(Sample { at, method, path, address, user, tier, outcome, refused_by, .. }: Sample) -> RecordedRequest {
    RecordedRequest { at: from_micros(at), method, path, address: address.to_string(), user, tier, outcome, refused_by }
}
