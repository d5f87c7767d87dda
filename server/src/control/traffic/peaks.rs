//! Each caller's daily peak demand under each rule, which outlives the samples that it came from.

use crate::{control::time, http::Result};
use analysis::{
    demand::{Demand, Peak},
    profile::{Day, Profiler},
    report::Period,
    suspect::History,
};
use chrono::{Days, NaiveDate, Utc};
use policy::{Micros, Policy, Rule, Rules, Sample, Subject};
use sqlx::{PgConnection, PgPool};
use std::collections::HashMap;

/// A busier day keeps whole callers, chosen as samples are, so that a quarter stays quick to read.
const MAX_PEAKS_A_DAY: usize = 10_000;
/// These rows name people, so they go sooner than counts. A year's report is still possible.
pub const KEPT_DAYS: u64 = 400;

/// The first day of which all samples are still there.
pub fn first_sampled_day() -> NaiveDate {
    Utc::now().date_naive() - Days::new(super::samples::KEPT_DAYS as u64 - 1)
}

fn counted_as(rule: &Rule) -> String {
    rule.key.iter().fold(rule.window.to_string(), |text, part| format!("{text} {part}"))
}

#[derive(Default, sqlx::FromRow)]
struct Row {
    rule: String,
    tier: String,
    subject: String,
    counted_as: String,
    peak: i64,
    total: i64,
    allowed: i64,
}

pub(super) struct DayOfPeaks {
    day: NaiveDate,
    level: u8,
    kept_level: u8,
    /// The most logs that cover one moment of the day, this one included.
    pub servers: usize,
    rows: Vec<Row>,
    profiles: Day,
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
    pub fn take(day: NaiveDate, Distiller { demand, profiler }: &mut Distiller, rules: &Rules, level: u8) -> Self {
        let (mut peaks, kept_level) = demand.take_sampled(level);
        // A sample understates a shared counter.
        peaks.retain(|peak| level == 0 || peak.caller.is_some());
        let mut excepted = demand.take_excepted();
        // Past this, a caller who is missing may still have come, and the day counts as sampled.
        let level = level.max((excepted.len() > MAX_PEAKS_A_DAY).into());
        excepted.truncate(MAX_PEAKS_A_DAY);
        let rows = excepted.iter().map(|caller| Row { subject: caller.to_string(), ..Row::default() }).collect();
        let mut day = Self { day, level, kept_level, servers: 1, rows, profiles: profiler.take() };
        day.extend(rules.policy(), peaks);
        day
    }

    pub fn extend(&mut self, policy: &Policy, peaks: Vec<Peak>) {
        let ways: HashMap<_, _> = policy.rules.iter().map(|rule| (&rule.name, counted_as(rule))).collect();
        self.rows.extend(peaks.into_iter().map(|peak| Row {
            counted_as: ways[&peak.rule].clone(),
            rule: peak.rule,
            tier: peak.tier.unwrap_or_default(),
            subject: peak.caller.map(|caller| caller.to_string()).unwrap_or_default(),
            peak: peak.peak as i64,
            total: peak.total.min(policy::Limit::MAX) as i64,
            allowed: peak.limit as i64,
        }));
    }

    pub fn len(&self) -> usize {
        self.rows.len() + self.profiles.callers.len()
    }

    /// Adds to what the day already has. A caller's peaks on servers that ran side by side are summed,
    /// but not those in one server's hourly files.
    pub async fn add(&self, db: &mut PgConnection, tenant: i64) -> Result<()> {
        let texts = |text: fn(&Row) -> &str| self.rows.iter().map(text).collect::<Vec<_>>();
        let numbers = |number: fn(&Row) -> i64| self.rows.iter().map(number).collect::<Vec<_>>();
        let insert = sqlx::query(
            "WITH day AS (
                INSERT INTO peak_days AS old VALUES ($1, $2, $3, $4, 0, 0) ON CONFLICT (tenant_id, day) DO UPDATE
                SET level = greatest(old.level, $3), kept_level = greatest(old.kept_level, $4))
             INSERT INTO peaks SELECT $1, $2, * FROM unnest(
                $5::text[], $6::text[], $7::text[], $8::text[], $9::bigint[], $10::bigint[], $11::bigint[])
             ON CONFLICT (tenant_id, day, rule, tier, subject, counted_as) DO UPDATE
             SET peak = greatest(peaks.peak, least(peaks.peak + excluded.peak, $12 * excluded.peak)),
                total = peaks.total + excluded.total",
        );
        let insert = insert.bind(tenant).bind(self.day).bind(i16::from(self.level)).bind(i16::from(self.kept_level));
        let insert = insert.bind(texts(|row| &row.rule)).bind(texts(|row| &row.tier)).bind(texts(|row| &row.subject));
        let insert = insert.bind(texts(|row| &row.counted_as)).bind(numbers(|row| row.peak));
        let insert = insert.bind(numbers(|row| row.total)).bind(numbers(|row| row.allowed));
        insert.bind(self.servers as i64).execute(&mut *db).await?;
        super::profiles::add(db, tenant, self.day, &self.profiles).await?;
        super::closeness::sum_up(db, tenant, self.day).await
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

/// Shows the period's peaks day by day, but for those of rules that the policy lacks or that count otherwise now.
pub async fn read(
    db: &PgPool,
    tenant: i64,
    period: Period,
    policy: &Policy,
    mut see: impl FnMut(Seen),
) -> Result<Coverage> {
    let query = sqlx::query_as(
        "SELECT day, level, kept_level FROM peak_days WHERE tenant_id = $1 AND day BETWEEN $2 AND $3 ORDER BY day",
    );
    let days: Vec<(NaiveDate, i16, i16)> =
        query.bind(tenant).bind(period.first_day).bind(period.last_day).fetch_all(db).await?;
    let ways: HashMap<_, _> = policy.rules.iter().map(|rule| (&rule.name, counted_as(rule))).collect();
    for (day, ..) in &days {
        let query = sqlx::query_as(
            "SELECT rule, tier, subject, counted_as, peak, total, allowed FROM peaks WHERE tenant_id = $1 AND day = $2",
        );
        let rows: Vec<Row> = query.bind(tenant).bind(day).fetch_all(db).await?;
        for Row { rule, tier, subject, counted_as, peak, total, allowed } in rows {
            let (caller, tier) = (subject.parse().ok(), Some(tier).filter(|tier| !tier.is_empty()));
            let [peak, total, limit] = [peak, total, allowed].map(|number| number as u64);
            if ways.get(&rule) == Some(&counted_as) {
                see(Seen::Peak(*day, Peak { rule, tier, caller, peak, total, limit }));
            } else if let Some(caller) = caller.filter(|_| rule.is_empty()) {
                see(Seen::Excepted(caller));
            }
        }
    }
    Ok(Coverage {
        days: days.len() as u64,
        complete_days: days.iter().filter(|(_, level, _)| *level == 0).count() as u64,
        one_in: 1 << days.iter().map(|(.., kept_level)| *kept_level).max().unwrap_or(0),
        is_thinned: days.iter().any(|(_, level, kept_level)| kept_level > level),
    })
}

/// On how many days before that of `now` these callers were seen.
pub async fn history(
    db: &PgPool,
    tenant: i64,
    callers: impl IntoIterator<Item = Subject>,
    now: Micros,
) -> Result<History> {
    let (today, callers) = (time(now).date_naive(), Vec::from_iter(callers.into_iter().map(|one| one.to_string())));
    let on_record = sqlx::query_scalar("SELECT count(*) FROM peak_days WHERE tenant_id = $1 AND day < $2");
    let on_record: i64 = on_record.bind(tenant).bind(today).fetch_one(db).await?;
    let seen = sqlx::query_as(
        "SELECT subject, count(DISTINCT day) FROM peaks WHERE tenant_id = $1 AND subject = ANY($3) AND day < $2 GROUP BY 1",
    );
    let seen: Vec<(String, i64)> = seen.bind(tenant).bind(today).bind(callers).fetch_all(db).await?;
    let days_seen = seen.into_iter().filter_map(|(caller, days)| Some((caller.parse().ok()?, days as u32)));
    Ok(History { days_on_record: on_record as u32, days_seen: days_seen.collect() })
}

pub(super) async fn expire(db: &PgPool) -> Result<()> {
    let delete = sqlx::query(
        "WITH days AS (DELETE FROM peak_days WHERE day < $1 RETURNING tenant_id, day)
         DELETE FROM peaks WHERE (tenant_id, day) IN (TABLE days)",
    );
    delete.bind(Utc::now().date_naive() - Days::new(KEPT_DAYS)).execute(db).await?;
    Ok(())
}
