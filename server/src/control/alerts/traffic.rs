//! Watches the traffic of the tenants that have any.

use super::{
    Alerter,
    life::{Observation, Signal},
    past::reading,
};
use crate::error::{Result, for_each};
use analysis::anomaly::{self, FALSE_POSITIVE_WINDOW, Finding, LOOK_BACK, Reading, TRAFFIC_WINDOW, VOLUME_FLOOR};
use api::{AlertKind, Counts, Dimension};
use chrono::{DateTime, TimeDelta, Utc};
use db::{
    Db, TenantRef,
    alerts::Open,
    counts::{Filters, Selection},
    refusals::Wrong,
    time::{Grain, Range, Time, floor, span_of, to_micros},
};
use std::collections::BTreeMap;

/// How often each tenant is judged.
const ROUND: TimeDelta = TimeDelta::seconds(30);
/// A minute's counts have all arrived this long after its end.
const ARRIVAL: TimeDelta = TimeDelta::seconds(10);

impl Alerter {
    /// Judges the tenants that are due.
    pub async fn watch_traffic(&self, now: Time) -> Result<()> {
        let due = db::watched_tenants::claim(&self.db, now - ROUND, now).await?;
        for_each(due, async |tenant| {
            let open = db::alerts::open_ones(&self.db, Some(tenant.id), None).await?;
            // With many tenants, the last is judged a while after the first.
            let round = Round { alerter: self, db: &self.db, tenant: &tenant, open, now: Utc::now().max(now) };
            round.volume().await?;
            round.refusals().await?;
            round.false_positives().await?;
            if round.is_quiet().await? {
                db::watched_tenants::remove(&self.db, tenant.id).await?;
            }
            Ok(())
        })
        .await
    }
}

/// One look at one tenant.
struct Round<'a> {
    alerter: &'a Alerter,
    db: &'a Db,
    tenant: &'a TenantRef,
    open: Vec<Open>,
    now: Time,
}

impl Round<'_> {
    async fn volume(&self) -> Result<()> {
        let to = floor(self.now - ARRIVAL, Grain::Minute.length());
        let requests = self.select(to - span_of(TRAFFIC_WINDOW), to).total(self.db).await?.requests as u64;
        for kind in [AlertKind::VolumeSpike, AlertKind::VolumeDrop] {
            let past = self.signal(kind, "").past(self.db, self.now).await?;
            self.observe(kind, "", anomaly::volume(kind, requests, &past, to_micros(self.now))).await?;
        }
        Ok(())
    }

    async fn refusals(&self) -> Result<()> {
        let selection = self.select(self.now - span_of(TRAFFIC_WINDOW), self.now);
        let routes = selection.groups(self.db, Dimension::Route).await?;
        let layers = selection.groups(self.db, Dimension::Layer).await?;
        let limited = |counts: &Counts| counts.refused - counts.blocked - counts.challenged;
        let in_all = layers.iter().map(|layer| limited(&layer.counts)).sum();
        let rates =
            routes.into_iter().map(|route| (route.name, reading(limited(&route.counts), route.counts.requests)));
        let shares = layers.into_iter().map(|layer| (layer.name, reading(limited(&layer.counts), in_all)));
        for (kind, readings) in [(AlertKind::RefusalRate, rates.collect()), (AlertKind::LayerShare, shares.collect())] {
            for (subject, reading) in self.worth_judging(kind, readings) {
                let past = self.signal(kind, &subject).past(self.db, self.now).await?;
                self.observe(kind, &subject, anomaly::proportion(kind, reading, &past, to_micros(self.now))).await?;
            }
        }
        Ok(())
    }

    async fn false_positives(&self) -> Result<()> {
        let kind = AlertKind::FalsePositives;
        let start = floor(self.now - span_of(FALSE_POSITIVE_WINDOW), Grain::Hour.length());
        let mut wrong: BTreeMap<String, Reading> = BTreeMap::new();
        for Wrong { rule, refused, .. } in self.wrongly_refused(start, self.now).await? {
            wrong.entry(rule).or_default().hits += refused as u64;
        }
        for (rule, Reading { hits, .. }) in self.worth_judging(kind, wrong) {
            let filters = Filters { rule: Some(&rule), ..Filters::default() };
            let (from, of_rule) =
                (start - span_of(LOOK_BACK), |from, to| Selection { filters, ..self.select(from, to) });
            let refused = of_rule(from, start).by_grain(self.db, Grain::Hour).await?;
            let mut hours =
                BTreeMap::from_iter(refused.into_iter().map(|(at, counts)| (at, reading(0, counts.refused))));
            for wrong in self.wrongly_refused(from, start).await?.into_iter().filter(|wrong| wrong.rule == rule) {
                hours.entry(wrong.at).or_default().hits = wrong.refused as u64;
            }
            let past = self.signal(kind, &rule).past_of(self.db, hours, self.now).await?;
            // Callers and counts arrive apart, so for a moment one may be ahead.
            let of = hits.max(of_rule(start, self.now).total(self.db).await?.refused as u64);
            self.observe(kind, &rule, anomaly::proportion(kind, Reading { hits, of }, &past, to_micros(self.now)))
                .await?;
        }
        Ok(())
    }

    /// Whether nothing can raise an alert or needs resolving, until there is more traffic or a case is closed.
    async fn is_quiet(&self) -> Result<bool> {
        let lately = self.select(self.now - span_of(TRAFFIC_WINDOW), self.now).total(self.db).await?;
        if lately.requests > 0 || !db::alerts::open_ones(self.db, Some(self.tenant.id), None).await?.is_empty() {
            return Ok(false);
        }
        let hours = self.select(self.now - span_of(LOOK_BACK), self.now).by_grain(self.db, Grain::Hour).await?;
        let would_be_missed = |counts: &Counts| counts.requests as f64 >= VOLUME_FLOOR;
        Ok(!hours.values().any(would_be_missed))
    }

    /// By rule and hour.
    async fn wrongly_refused(&self, from: Time, to: Time) -> Result<Vec<Wrong>> {
        let range = Range::new(from, to, self.now);
        Ok(db::refusals::wrong(self.db, self.tenant.id, range, DateTime::UNIX_EPOCH, Grain::Hour.length()).await?)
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

    fn select(&self, from: Time, to: Time) -> Selection<'static> {
        Selection::all(self.tenant.id, Range::new(from, to, self.now))
    }

    fn signal<'s>(&'s self, kind: AlertKind, subject: &'s str) -> Signal<'s> {
        Signal { tenant: self.tenant, kind, subject }
    }

    async fn observe(&self, kind: AlertKind, subject: &str, finding: Option<Finding>) -> Result<()> {
        self.alerter.observe(self.signal(kind, subject), &self.open, &Observation::of(kind, finding), self.now).await
    }
}
