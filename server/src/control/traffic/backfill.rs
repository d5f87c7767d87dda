//! Stores traffic that no limiter saw, such as a log's, just as if one had reported it.

use super::{
    counts,
    ingest::Stored,
    peaks::{self, DayOfPeaks, Distiller},
    range::{DAY, GRAINS, KEPT},
    samples::{self, SLOT_SECONDS},
};
use crate::{
    control::{micros, time},
    http::Result,
};
use actix_web::web::block;
use analysis::for_samples;
use chrono::{NaiveDate, Utc};
use limiter::traffic::{Counts, Decided, RefusedCallers, Samples, Tally};
use policy::{MemoryStore, Micros, Outcome, Request, Rules, SECOND, Sample, settle};
use sqlx::PgConnection;
use std::{mem::take, ops::Range};
use tokio::sync::mpsc;

/// What a limiter would keep of a slot: its budget, and what it has saved up.
const SAMPLES_PER_SLOT: usize = 30_000;
/// Rows and samples that are stored at a time.
const BATCH_SIZE: usize = 50_000;

/// Decides each request under the rules, on counters of its own, and gathers what there is to store.
pub struct Recorder<'r> {
    rules: &'r Rules,
    for_samples: Rules,
    store: MemoryStore,
    now: i64,
    /// The start of the minute, hour or day that is being counted.
    tally: Option<(i64, Tally)>,
    /// The number of the slot that is being sampled.
    slot: (Micros, Samples),
    /// Days whose samples are kept get distilled from those, like any others.
    first_sampled_day: NaiveDate,
    distiller: Distiller,
    day_in_demand: Option<NaiveDate>,
    servers: usize,
    batch: Batch,
    full_batches: mpsc::Sender<Batch>,
}

#[derive(Default)]
struct Batch {
    size: usize,
    counts: Counts,
    callers: RefusedCallers,
    samples: Vec<Samples>,
    peaks: Vec<DayOfPeaks>,
}

/// Stores what `produce` records, which it must do in order of time.
pub async fn backfill<T: Send + 'static>(
    db: &mut PgConnection,
    tenant: i64,
    import: Option<i64>,
    rules: Rules,
    produce: impl FnOnce(&Rules, &mut Recorder) -> T + Send + 'static,
) -> Result<T> {
    // Keeps the tenant from being deleted under us, which would leave its counts behind.
    sqlx::query("SELECT FROM tenants WHERE id = $1 FOR KEY SHARE").bind(tenant).execute(&mut *db).await?;
    let (sender, mut batches) = mpsc::channel(1);
    let producing = block(move || {
        let mut recorder = Recorder::new(&rules, sender);
        let result = produce(&rules, &mut recorder);
        recorder.finish();
        result
    });
    while let Some(Batch { counts, callers, samples, peaks, .. }) = batches.recv().await {
        counts::add(db, &[(tenant, counts)], import).await?;
        RefusedCallers::store(db, vec![(tenant, callers)]).await?;
        samples::add(db, samples.into_iter().map(|samples| (tenant, samples)).collect(), import).await?;
        for day in peaks {
            day.add(db, tenant).await?;
        }
    }
    Ok(producing.await?)
}

impl<'r> Recorder<'r> {
    fn new(rules: &'r Rules, full_batches: mpsc::Sender<Batch>) -> Self {
        Self {
            rules,
            for_samples: for_samples(rules),
            store: MemoryStore::default(),
            now: Utc::now().timestamp(),
            tally: None,
            slot: Default::default(),
            first_sampled_day: peaks::first_sampled_day(),
            distiller: Distiller::new(rules),
            day_in_demand: None,
            servers: 1,
            batch: Batch::default(),
            full_batches,
        }
    }

    /// The times for which anything is kept, with an hour's grace for a clock that runs ahead.
    pub fn range(&self) -> Range<Micros> {
        let at = |seconds: i64| micros(super::range::at(seconds));
        at(self.now - KEPT[KEPT.len() - 1])..at(self.now + 3_600)
    }

    /// Takes an undecided sample, such as [`Rules::sample_undecided`] gives.
    pub fn record(&mut self, sample: &Sample) {
        let (outcome, refused_by) = self.count(sample);
        let (day, mut sample) = (time(sample.at).date_naive(), Sample { outcome, refused_by, ..sample.clone() });
        sample.forget_forwarded();
        if self.day_in_demand.is_some_and(|open| open != day) {
            self.close_day();
        }
        if day >= self.first_sampled_day {
            self.keep(sample);
        } else {
            self.day_in_demand = Some(day);
            self.distiller.see(&sample);
        }
        if self.batch.size >= BATCH_SIZE {
            self.send();
        }
    }

    /// Says how many servers' logs cover the time of the last sample.
    pub fn note_servers(&mut self, servers: usize) {
        self.servers = self.servers.max(servers);
    }

    /// Adds it to the counts alone.
    pub fn count(&mut self, sample: &Sample) -> (Outcome, Option<String>) {
        // Old traffic is kept only by the hour or day, so counting it by the minute would be wasted.
        let second = (sample.at / SECOND) as i64;
        let finest = GRAINS.into_iter().zip(KEPT).find(|(_, kept)| second > self.now - kept - 2 * DAY);
        let start = second - second % finest.map_or(DAY, |(grain, _)| grain);
        if self.tally.as_ref().is_some_and(|(open, tally)| *open != start || tally.is_out_of_routes()) {
            self.close_tally();
        }
        let (rules, request) = (&self.for_samples, sample.request());
        let (plan, caller, path) = rules.plan_with_caller(&request);
        let verdict = settle(&plan, Some(&self.store.run(&plan.charge, sample.at)));
        let request = Request { now: start as Micros * SECOND, ..request };
        let decided =
            Decided { request: &request, caller: &caller, normal_path: &path, plan: &plan, verdict: &verdict };
        self.tally.get_or_insert_with(|| (start, Tally::new(0, 0))).1.record(rules, &decided);
        let limited = verdict.quota.filter(|_| verdict.outcome == Outcome::Limited);
        (verdict.outcome, limited.map(|quota| rules.rule(quota.rule).name.clone()))
    }

    fn keep(&mut self, sample: Sample) {
        let number = sample.at / SECOND / SLOT_SECONDS as Micros;
        if self.slot.0 != number {
            self.close_slot();
            self.slot.0 = number;
        }
        let Samples { level, samples, .. } = &mut self.slot.1;
        let rank = |sample: &Sample| self.rules.sample_rank(sample.user.as_deref(), sample.address);
        samples.extend(Some(sample).filter(|sample| rank(sample) >= *level));
        while samples.len() > SAMPLES_PER_SLOT {
            *level += 1;
            samples.retain(|sample| rank(sample) >= *level);
        }
    }

    fn close_tally(&mut self) {
        let Some((_, tally)) = self.tally.take() else { return };
        let traffic = tally.finish(&self.for_samples);
        self.batch.size += traffic.counts.rows.len() + traffic.callers.0.len();
        self.batch.counts.rows.extend(traffic.counts.rows);
        self.batch.callers.0.extend(traffic.callers.0);
    }

    fn close_slot(&mut self) {
        self.batch.size += self.slot.1.samples.len();
        self.batch.samples.push(Samples { recorded: self.rules.recorded().clone(), ..take(&mut self.slot.1) });
    }

    fn close_day(&mut self) {
        let Some(day) = self.day_in_demand.take() else { return };
        let mut peaks = DayOfPeaks::take(day, &mut self.distiller, self.rules, 0);
        peaks.servers = std::mem::replace(&mut self.servers, 1);
        self.batch.size += peaks.len();
        self.batch.peaks.push(peaks);
    }

    /// If storing has failed nobody is listening, and that failure is what gets reported.
    fn send(&mut self) {
        _ = self.full_batches.blocking_send(take(&mut self.batch));
    }

    fn finish(mut self) {
        self.close_tally();
        self.close_slot();
        self.close_day();
        self.send();
    }
}
