//! The control plane's background work. Every job is safe to run in any number of processes at once.

use crate::{
    control::{
        BRIEF, Control, LENGTHY, alerts, cases, health, housekeeping, lists, rotation,
        traffic::{self, distil_all, ingest, roll_up, samples},
        tuning,
    },
    http::{Result, metrics},
};
use actix_web::{rt::System, web::Data};
use limiter::traffic::{Counts, LoginTraffic, RefusedCallers, Samples};
use std::time::Duration;
use tokio::sync::oneshot;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3_600);

/// Stops the jobs when it is dropped.
pub struct Jobs {
    _threads: [oneshot::Sender<()>; 4],
}

pub fn start(control: &Data<Control>) -> Jobs {
    // Publishing has a thread to itself, so that no amount of traffic data can delay it.
    let publishing = on_a_thread(control, |control| {
        every(SECOND / 2, BRIEF, "publishing", control, async |control| control.reconciler.reconcile_all().await);
        every(SECOND, BRIEF, "watching Postgres", control, async |control| control.watchdog.watch().await);
        every(SECOND, BRIEF, "reporting in", control, health::beat);
        every(SECOND, BRIEF, "watching for lost data", control, health::incidents::watch);
        every(SECOND, LENGTHY, "rotating the secret", control, rotation::reseal);
    });
    let storing = on_a_thread(control, |control| {
        every(SECOND / 2, BRIEF, "storing counts", control, ingest::drain::<Counts>);
        every(SECOND / 2, BRIEF, "storing login counts", control, ingest::drain::<LoginTraffic>);
        every(SECOND, BRIEF, "storing refused callers", control, ingest::drain::<RefusedCallers>);
        every(SECOND, BRIEF, "storing samples", control, ingest::drain::<Samples>);
        every(20 * SECOND, BRIEF, "rolling counts up", control, async |control| roll_up(&control.db).await);
        every(HOUR, LENGTHY, "expiring traffic data", control, traffic::expire);
        every(HOUR, LENGTHY, "tidying", control, housekeeping::tidy);
        every(24 * HOUR, BRIEF, "looking for expiring keys", control, housekeeping::warn_of_expiring_keys);
    });
    let analysing = on_a_thread(control, |control| {
        every(MINUTE, LENGTHY, "merging samples", control, async |control| samples::merge(&control.db).await);
        // A quiet day is cheap to distil again, and a busy one is not.
        every(MINUTE, LENGTHY, "distilling quiet days", control, async |control| distil_all(control, 50_000).await);
        every(15 * MINUTE, LENGTHY, "distilling demand", control, async |control| distil_all(control, i64::MAX).await);
        every(2 * MINUTE, LENGTHY, "suspecting false positives", control, cases::suspect_all);
        every(MINUTE, LENGTHY, "keeping confirmed cases' traffic", control, cases::keep_late_traffic);
        every(MINUTE, LENGTHY, "making quarterly reports", control, tuning::make_quarterly_reports);
    });
    let watching = on_a_thread(control, |control| {
        every(SECOND, BRIEF, "watching logins", control, alerts::watch_logins);
        every(2 * SECOND, LENGTHY, "watching traffic", control, alerts::watch_traffic);
        every(2 * SECOND, BRIEF, "watching lists", control, alerts::watch_lists);
        every(SECOND, BRIEF, "watching budgets", control, alerts::watch_crowding);
        every(SECOND, BRIEF, "sending webhooks", control, alerts::deliver_due);
        every(HOUR, LENGTHY, "expiring alerts", control, alerts::expire);
        every(10 * SECOND, BRIEF, "tidying lists", control, lists::tidy);
        // Several, so that one slow feed does not hold up the others.
        for _ in 0..4 {
            every(2 * SECOND, LENGTHY, "refreshing lists", control, lists::refresh_due);
        }
    });
    Jobs { _threads: [publishing, storing, analysing, watching] }
}

/// The thread ends when the result is dropped.
fn on_a_thread(control: &Data<Control>, schedule: fn(&Data<Control>)) -> oneshot::Sender<()> {
    let (control, (keep, dropped)) = (control.clone(), oneshot::channel());
    std::thread::spawn(move || {
        System::new().block_on(async {
            schedule(&control);
            // Jobs take memory in bursts, and the allocator would keep that of the largest.
            every(10 * SECOND, BRIEF, "giving memory back", &control, async |_| {
                mimalloc::collect(true);
                Ok(())
            });
            let _ = dropped.await;
        })
    });
    keep
}

/// Runs a job now, and again after each pause, each time for no longer than its limit.
/// A failure is logged when it begins and when it ends.
fn every(
    pause: Duration,
    limit: Duration,
    name: &'static str,
    control: &Data<Control>,
    job: impl AsyncFn(&Control) -> Result<()> + 'static,
) {
    let control = control.clone();
    actix_web::rt::spawn(async move {
        let mut failing = false;
        loop {
            let result = control.watchdog.guard(limit, job(&control)).await.flatten();
            match &result {
                Err(error) if !failing => tracing::warn!(job = name, %error, "a job is failing, and will keep trying"),
                Ok(()) if failing => tracing::info!(job = name, "a job works again"),
                _ => {}
            }
            failing = result.is_err();
            if failing {
                metrics::count_failed_job(name);
            }
            tokio::time::sleep(if failing { pause.min(MINUTE) } else { pause }).await;
        }
    });
}
