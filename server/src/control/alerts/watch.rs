//! Watches tenants' traffic, and their lists.

use super::{
    life::{Open, Sighting, Signal, open_alerts},
    past::reading,
};
use crate::{
    control::{
        Control, cases, micros,
        traffic::{
            Selection, ingest,
            range::{self, HOUR, MINUTE, Range},
        },
    },
    http::{Result, TenantRef},
};
use analysis::anomaly::{self, FALSE_POSITIVE_WINDOW, Finding, LOOK_BACK, Level, Reading, TRAFFIC_WINDOW};
use api::{AlertKind, Counts, Dimension, StatsQuery};
use chrono::{DateTime, Utc};
use limiter::traffic;
use policy::{Micros, SECOND};
use std::collections::BTreeMap;

/// How often each tenant is judged, in seconds.
const ROUND: i32 = 30;
/// A minute's counts have all arrived this many seconds after its end.
const ARRIVAL: i64 = 10;

/// Judges the tenants whose turn it is. One that fails does not hold up the rest.
pub async fn watch_traffic(control: &Control) -> Result<()> {
    // Counts that wait in Redis after an outage must not be taken for a drop in traffic.
    ingest::drain::<traffic::Counts>(control).await?;
    let claim = sqlx::query_as(
        "WITH claimed AS (
            INSERT INTO alert_rounds AS last (tenant_id)
            SELECT id FROM tenants WHERE NOT EXISTS (SELECT FROM alert_rounds WHERE tenant_id = id AND at > now() - $1 * interval '1 second')
            ORDER BY id FOR KEY SHARE
            ON CONFLICT (tenant_id) DO UPDATE SET at = now() WHERE last.at <= now() - $1 * interval '1 second' RETURNING tenant_id)
         SELECT id, slug, salt FROM tenants JOIN claimed ON tenant_id = id",
    );
    let mut outcome = Ok(());
    for tenant in claim.bind(ROUND).fetch_all(&control.db).await? as Vec<TenantRef> {
        let judged = async {
            let open = open_alerts(&control.db, Some(tenant.id), None).await?;
            let round = Round { control, tenant: &tenant, open, now: Utc::now() };
            round.volume().await?;
            round.refusals().await?;
            round.false_positives().await
        };
        outcome = judged.await.and(outcome);
    }
    outcome
}

/// One look at one tenant.
struct Round<'a> {
    control: &'a Control,
    tenant: &'a TenantRef,
    open: Vec<Open>,
    now: DateTime<Utc>,
}

fn seconds(span: Micros) -> i64 {
    (span / SECOND) as i64
}

impl Round<'_> {
    async fn volume(&self) -> Result<()> {
        let to = (self.now.timestamp() - ARRIVAL) / MINUTE * MINUTE;
        let (db, all) = (&self.control.db, StatsQuery::default());
        let selection = self.select(to - seconds(TRAFFIC_WINDOW), to, &all);
        let requests = selection.total(&mut *db.acquire().await?).await?.requests as u64;
        for kind in [AlertKind::VolumeSpike, AlertKind::VolumeDrop] {
            let past = self.signal(kind, "").past(db, self.now).await?;
            self.observe(kind, "", anomaly::volume(kind, requests, &past, micros(self.now))).await?;
        }
        Ok(())
    }

    async fn refusals(&self) -> Result<()> {
        let (db, all, now) = (&self.control.db, StatsQuery::default(), self.now.timestamp());
        let selection = self.select(now - seconds(TRAFFIC_WINDOW), now, &all);
        let routes = selection.groups(&mut *db.acquire().await?, Dimension::Route).await?;
        let layers = selection.groups(&mut *db.acquire().await?, Dimension::Layer).await?;
        let limited = |counts: &Counts| counts.refused - counts.blocked - counts.challenged;
        let in_all = layers.iter().map(|layer| limited(&layer.counts)).sum();
        let rates =
            routes.into_iter().map(|route| (route.name, reading(limited(&route.counts), route.counts.requests)));
        let shares = layers.into_iter().map(|layer| (layer.name, reading(limited(&layer.counts), in_all)));
        for (kind, readings) in [(AlertKind::RefusalRate, rates.collect()), (AlertKind::LayerShare, shares.collect())] {
            for (subject, reading) in self.worth_judging(kind, readings) {
                let past = self.signal(kind, &subject).past(db, self.now).await?;
                self.observe(kind, &subject, anomaly::proportion(kind, reading, &past, micros(self.now))).await?;
            }
        }
        Ok(())
    }

    async fn false_positives(&self) -> Result<()> {
        let (kind, now) = (AlertKind::FalsePositives, self.now.timestamp());
        let start = (now - seconds(FALSE_POSITIVE_WINDOW)) / HOUR * HOUR;
        let mut wrong: BTreeMap<String, Reading> = BTreeMap::new();
        for (rule, _, count) in self.wrongly_refused(start, now).await? {
            wrong.entry(rule).or_default().hits += count as u64;
        }
        for (rule, Reading { hits, .. }) in self.worth_judging(kind, wrong) {
            let (of_rule, from) =
                (StatsQuery { rule: Some(rule.clone()), ..StatsQuery::default() }, start - seconds(LOOK_BACK));
            let refused = async |from, to| -> Result<_> {
                self.select(from, to, &of_rule)
                    .by_grain(&mut *self.control.db.acquire().await?, HOUR, |counts| counts.refused)
                    .await
            };
            let mut hours: BTreeMap<_, _> =
                refused(from, start).await?.into_iter().map(|(at, of)| (at, reading(0, of))).collect();
            for (_, hour, count) in
                self.wrongly_refused(from, start).await?.into_iter().filter(|(own, ..)| *own == rule)
            {
                hours.entry(i64::from(hour) * HOUR).or_default().hits = count as u64;
            }
            let hours = hours.into_iter().map(|(at, hour)| (range::at(at), hour)).collect();
            let past = self.signal(kind, &rule).past_of(&self.control.db, hours, self.now).await?;
            // Callers and counts arrive apart, so for a moment one may be ahead.
            let of = hits.max(refused(start, now).await?.values().sum::<i64>() as u64);
            self.observe(kind, &rule, anomaly::proportion(kind, Reading { hits, of }, &past, micros(self.now))).await?;
        }
        Ok(())
    }

    /// By rule, and by hour since the epoch.
    async fn wrongly_refused(&self, from: i64, to: i64) -> Result<Vec<(String, i32, i64)>> {
        let range = Range::new(from, to, self.now.timestamp());
        cases::wrongly_refused(&mut *self.control.db.acquire().await?, self.tenant.id, range, 0, HOUR).await
    }

    /// The subjects that could be anomalous, and those that have an alert to resolve; the heaviest first.
    fn worth_judging(&self, kind: AlertKind, mut readings: BTreeMap<String, Reading>) -> Vec<(String, Reading)> {
        readings.retain(|_, reading| reading.hits >= anomaly::fewest_hits(kind));
        for open in self.open.iter().filter(|open| open.kind == kind) {
            readings.entry(open.subject.clone()).or_default();
        }
        let mut readings = Vec::from_iter(readings);
        readings.sort_by_key(|(_, reading)| std::cmp::Reverse(reading.hits));
        readings
    }

    fn select<'f>(&self, from: i64, to: i64, filters: &'f StatsQuery) -> Selection<'f> {
        Selection { tenant: self.tenant.id, range: Range::new(from, to, self.now.timestamp()), filters }
    }

    fn signal<'s>(&'s self, kind: AlertKind, subject: &'s str) -> Signal<'s> {
        Signal { tenant: self.tenant, kind, subject }
    }

    async fn observe(&self, kind: AlertKind, subject: &str, finding: Option<Finding>) -> Result<()> {
        let signal = self.signal(kind, subject);
        signal.observe(self.control, signal.among(&self.open), &Sighting::of(kind, finding), self.now).await
    }
}

/// A list has an alert for as long as it has an error. A shared list's goes to each tenant that uses it.
pub async fn watch_lists(control: &Control) -> Result<()> {
    let (kind, now) = (AlertKind::ListRefresh, Utc::now());
    let differing = sqlx::query_as(
        "SELECT tenant_id, subject, error
         FROM (SELECT tenant_id, name AS subject, error FROM list_status WHERE error IS NOT NULL AND tenant_id IS NOT NULL) AS failing
         FULL JOIN (SELECT tenant_id, subject, summary FROM alerts WHERE resolved_at IS NULL AND kind = $1) AS open USING (tenant_id, subject)
         WHERE error IS DISTINCT FROM summary",
    );
    let mut outcome = Ok(());
    for (tenant, list, error) in
        differing.bind(kind).fetch_all(&control.db).await? as Vec<(i64, String, Option<String>)>
    {
        let level = if error.is_some() { Level::Anomalous } else { Level::Normal };
        let seen = Sighting { level, summary: error.unwrap_or_default(), ..Sighting::of(kind, None) };
        let observed = async {
            let signal = Signal { tenant: &control.tenant_ref(tenant).await?, kind, subject: &list };
            let open = open_alerts(&control.db, Some(tenant), Some(kind)).await?;
            signal.observe(control, signal.among(&open), &seen, now).await
        };
        outcome = observed.await.and(outcome);
    }
    outcome
}
