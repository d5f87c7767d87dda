//! Each caller's daily peak demand under each rule: gathering it, and reading it back.

use super::profiles;
use crate::error::Result;
use analysis::{
    demand::{Demand, Peak},
    profile::{self, Profiler},
    report::Period,
    suspect::History,
};
use chrono::{Days, NaiveDate};
use db::{
    Db, TenantId, Transaction,
    peaks::{Day, KEPT_DAYS, Row},
};
use policy::{Limit, Policy, Rules, Sample, Subject};
use std::collections::HashMap;

/// A busier day keeps whole callers, chosen as samples are, so that a quarter stays quick to read.
const MAX_PEAKS_A_DAY: usize = 10_000;

/// By rule, its window and key.
fn ways_of_counting(policy: &Policy) -> HashMap<&String, String> {
    let way =
        |rule: &policy::Rule| rule.key.iter().fold(rule.window.to_string(), |text, part| format!("{text} {part}"));
    policy.rules.iter().map(|rule| (&rule.name, way(rule))).collect()
}

pub(super) struct DayOfPeaks {
    day: Day,
    /// The most logs that cover one moment of the day, this one included.
    pub servers: usize,
    rows: Vec<Row>,
    profiles: profile::Day,
}

/// Gathers what outlives a day's samples.
pub(super) struct Distiller {
    demand: Demand,
    profiler: Profiler,
}

impl Distiller {
    pub fn new(rules: &Rules) -> Self {
        Self { demand: Demand::keeping(rules, MAX_PEAKS_A_DAY), profiler: Profiler::new(rules.policy().ipv6_prefix()) }
    }

    pub fn see(&mut self, sample: &Sample) {
        self.demand.see(sample);
        self.profiler.see(sample);
    }
}

impl DayOfPeaks {
    /// What has been gathered since the last take, from the requests of one client in 2^`level`.
    pub fn take(date: NaiveDate, Distiller { demand, profiler }: &mut Distiller, rules: &Rules, level: u8) -> Self {
        let (mut peaks, kept_level) = demand.take_sampled(level);
        // A sample understates a shared counter.
        peaks.retain(|peak| level == 0 || peak.caller.is_some());
        let excepted = demand.take_excepted();
        // Past this, a caller who is missing may still have come, and the day counts as sampled.
        let level = level.max((excepted.len() > MAX_PEAKS_A_DAY).into());
        let rows = excepted.into_iter().take(MAX_PEAKS_A_DAY).map(Row::Excepted).collect();
        let mut day = Self { day: Day { date, level, kept_level }, servers: 1, rows, profiles: profiler.take() };
        day.extend(rules.policy(), peaks);
        day
    }

    pub fn extend(&mut self, policy: &Policy, peaks: Vec<Peak>) {
        let ways = ways_of_counting(policy);
        self.rows.extend(peaks.into_iter().map(|Peak { rule, tier, caller, peak, total, limit }| {
            let (counted_as, total) = (ways[&rule].clone(), total.min(Limit::MAX));
            Row::Peak(db::peaks::Peak { rule, counted_as, tier, caller, peak, total, limit })
        }));
    }

    pub fn len(&self) -> usize {
        self.rows.len() + self.profiles.callers.len()
    }

    /// Adds to what the day already has.
    pub async fn add(&self, transaction: &Transaction, tenant: TenantId) -> Result<()> {
        db::peaks::add(transaction, tenant, self.day, &self.rows, self.servers).await?;
        Ok(db::profiles::add(transaction, tenant, self.day.date, &profiles::pack(&self.profiles)?).await?)
    }
}

/// One row of what is stored.
pub enum Seen {
    Peak(NaiveDate, Peak),
    /// Came with an override, or on an allowlist.
    Excepted(Subject),
}

/// How much of a period has peaks.
#[derive(Clone, Copy, Default)]
pub struct Coverage {
    pub days: u64,
    /// Those on which every request was sampled.
    pub complete_days: u64,
    /// The thinnest day has the peaks of one caller in so many.
    pub one_in: u64,
    /// Some day has the peaks of fewer callers than were sampled.
    pub is_thinned: bool,
}

impl Coverage {
    pub(super) fn of(days: &[Day]) -> Self {
        Self {
            days: days.len() as u64,
            complete_days: days.iter().filter(|day| day.level == 0).count() as u64,
            one_in: 1 << days.iter().map(|day| day.kept_level).max().unwrap_or(0),
            is_thinned: days.iter().any(|day| day.kept_level > day.level),
        }
    }
}

/// Shows the period's peaks day by day, but for those of rules that the policy lacks or that count otherwise now.
pub async fn read(
    db: &Db,
    tenant: TenantId,
    period: Period,
    policy: &Policy,
    mut see: impl FnMut(Seen),
) -> Result<Coverage> {
    let (days, ways) =
        (db::peaks::days(db, tenant, period.first_day..=period.last_day).await?, ways_of_counting(policy));
    for day in &days {
        for row in db::peaks::of_day(db, tenant, day.date).await? {
            match row {
                Row::Excepted(caller) => see(Seen::Excepted(caller)),
                Row::Peak(stored) if ways.get(&stored.rule) != Some(&stored.counted_as) => {}
                Row::Peak(db::peaks::Peak { rule, tier, caller, peak, total, limit, .. }) => {
                    see(Seen::Peak(day.date, Peak { rule, tier, caller, peak, total, limit }));
                }
            }
        }
    }
    Ok(Coverage::of(&days))
}

/// On how many days before today these callers were seen.
pub async fn history(
    db: &Db,
    tenant: TenantId,
    callers: impl IntoIterator<Item = Subject>,
    today: NaiveDate,
) -> Result<History> {
    let on_record = db::peaks::days(db, tenant, today - Days::new(2 * KEPT_DAYS)..=today - Days::new(1)).await?;
    let callers = Vec::from_iter(callers.into_iter().map(|caller| caller.to_string()));
    let seen = db::peaks::days_seen(db, tenant, &callers, today).await?;
    let days_seen = seen.into_iter().filter_map(|(caller, days)| Some((caller.parse().ok()?, days as u32)));
    Ok(History { days_on_record: on_record.len() as u32, days_seen: days_seen.collect() })
}
