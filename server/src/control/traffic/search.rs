//! Finding one caller's requests among a tenant's samples.

use super::{Recording, samples::is_from};
use crate::error::Result;
use chrono::{TimeDelta, Utc};
use db::{
    Db, FairQueue, TenantId,
    samples::SLOT,
    time::{Time, from_micros},
};
use policy::{Sample, Subject};
use std::{cmp::Reverse, collections::HashMap, ops::Range, sync::LazyLock};

/// Samples have no index by caller, so only so many are searched.
const SAMPLES_SEARCHED: i64 = 150_000;
const SLOTS_SEARCHED: usize = 150;
const MAX_TARGETS: usize = 300;
/// The longest calendar window.
const REFUSALS_SEARCHED: TimeDelta = TimeDelta::days(31);

pub(super) static SEARCHES: LazyLock<FairQueue<TenantId>> = LazyLock::new(|| FairQueue::new(1, 3));

/// All of a span if its samples are few, and otherwise as much as can be searched up to the last refusal.
pub(super) async fn searchable(
    db: &Db,
    tenant: TenantId,
    whole: &Range<Time>,
    last_refusal: Option<Time>,
) -> Result<Range<Time>> {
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

/// What a request asked for.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Target {
    /// Empty if it is not known.
    pub method: String,
    pub host: Option<String>,
    pub path: String,
}

/// What a caller's recorded requests tell of them.
#[derive(Default)]
pub struct Lately {
    /// What the last one claimed, and when.
    pub tier: Option<(Time, String)>,
    /// The latest first.
    pub targets: Vec<Target>,
}

/// From the samples, and from the caller's refusals, which are on record even if they are not sampled.
pub async fn lately(db: &Db, tenant: TenantId, subject: &Subject) -> Result<Lately> {
    let (now, mut seen) = (Utc::now(), Seen { subject: subject.clone(), tier: None, targets: HashMap::new() });
    let refusals = db::refusals::places(db, tenant, subject, now - REFUSALS_SEARCHED, MAX_TARGETS as i64).await?;
    for place in refusals.into_iter().rev() {
        // An address's refusals may be of the users behind it.
        seen.tier = matches!(subject, Subject::User(_)).then_some((place.last_at, place.tier));
        seen.targets.insert(Target { path: place.route, ..Target::default() }, place.last_at);
    }

    let _permit = SEARCHES.enter(tenant).await;
    // A little ahead, in case a limiter's clock is.
    let span = searchable(db, tenant, &(now - db::samples::KEPT..now + TimeDelta::minutes(1)), None).await?;
    let seen = Recording::of(db, tenant, span).await?.fold(db, seen, Seen::see).await?;
    let mut targets = Vec::from_iter(seen.targets.into_iter().filter(|(target, _)| target.path.starts_with('/')));
    targets.sort_unstable_by_key(|(_, at)| Reverse(*at));
    Ok(Lately { tier: seen.tier, targets: targets.into_iter().take(MAX_TARGETS).map(|(target, _)| target).collect() })
}

struct Seen {
    subject: Subject,
    tier: Option<(Time, String)>,
    targets: HashMap<Target, Time>,
}

impl Seen {
    fn see(&mut self, sample: &Sample) {
        if !is_from(sample, &self.subject) {
            return;
        }
        let (at, Sample { method, host, path, .. }) = (from_micros(sample.at), sample);
        self.targets.insert(Target { method: method.clone(), host: host.clone(), path: path.clone() }, at);
        // The tier of a user behind an address is not the address's.
        let is_own = sample.user.is_some() == matches!(self.subject, Subject::User(_));
        if is_own && self.tier.as_ref().is_none_or(|(known, _)| *known <= at) {
            self.tier = Some((at, sample.claimed_tiers().into()));
        }
    }
}
