//! Runs background work on threads of its own, and keeps it running whatever becomes of one round.

use crate::{
    error::{Error, Result},
    http::metrics,
};
use actix_web::rt::{self, System};
use chrono::Utc;
use db::{Watchdog, time::Time};
use futures_util::FutureExt;
use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};
use tokio::sync::oneshot;

const LONGEST_PAUSE_AFTER_FAILURE: Duration = Duration::from_mins(1);

/// Ends when it is dropped.
pub struct JobThread {
    _running: oneshot::Sender<()>,
}

/// Starts jobs that are all given the same `C`.
pub struct Scheduler<C> {
    context: Arc<C>,
    watchdog: Arc<Watchdog>,
}

impl JobThread {
    pub fn start<C: Send + Sync + 'static>(context: Arc<C>, watchdog: Arc<Watchdog>, jobs: fn(&Scheduler<C>)) -> Self {
        let (running, dropped) = oneshot::channel();
        std::thread::spawn(move || {
            System::new().block_on(async {
                let scheduler = Scheduler { context, watchdog };
                jobs(&scheduler);
                // Jobs take memory in bursts, and the allocator would keep that of the largest.
                scheduler.brief("giving memory back", Duration::from_secs(10), async |_, _| {
                    mimalloc::collect(true);
                    Ok(())
                });
                let _ = dropped.await;
            })
        });
        Self { _running: running }
    }
}

impl<C: 'static> Scheduler<C> {
    /// Runs a job now, and again after each pause. It is given the time at which its round begins.
    pub fn brief(&self, name: &'static str, pause: Duration, job: impl AsyncFn(&C, Time) -> Result<()> + 'static) {
        self.repeat(name, pause, Watchdog::BRIEF, job);
    }

    /// [`Self::brief`], for a job whose rounds may rightly take minutes.
    pub fn lengthy(&self, name: &'static str, pause: Duration, job: impl AsyncFn(&C, Time) -> Result<()> + 'static) {
        self.repeat(name, pause, Watchdog::LENGTHY, job);
    }

    /// A failure is logged when it begins and when it ends.
    fn repeat(
        &self,
        name: &'static str,
        pause: Duration,
        limit: Duration,
        job: impl AsyncFn(&C, Time) -> Result<()> + 'static,
    ) {
        let (context, watchdog) = (self.context.clone(), self.watchdog.clone());
        rt::spawn(async move {
            let mut failing = false;
            loop {
                let round = AssertUnwindSafe(job(&context, Utc::now())).catch_unwind();
                let result = match watchdog.guard(limit, round).await {
                    Ok(Ok(result)) => result,
                    Ok(Err(_)) => Err(Error::internal("it panicked")),
                    Err(given_up) => Err(given_up.into()),
                };
                match &result {
                    Err(error) if !failing => {
                        tracing::warn!(job = name, %error, "a job is failing, and will keep trying")
                    }
                    Ok(()) if failing => tracing::info!(job = name, "a job works again"),
                    _ => {}
                }
                failing = result.is_err();
                if failing {
                    metrics::count_failed_job(name);
                }
                tokio::time::sleep(if failing { pause.min(LONGEST_PAUSE_AFTER_FAILURE) } else { pause }).await;
            }
        });
    }
}

#[tokio::test]
async fn a_job_that_panics_is_counted_as_failed_and_runs_again() {
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
    use tokio::sync::Notify;

    let nowhere = db::Postgres::at("postgres://localhost/none?host=/nonexistent").await.unwrap();
    let rounds = Arc::new((AtomicU8::new(0), Notify::new()));
    let _thread = JobThread::start(rounds.clone(), Watchdog::new(nowhere).into(), |scheduler| {
        scheduler.brief("clumsy", Duration::from_millis(1), async |(rounds, recovered), _| {
            assert!(rounds.fetch_add(1, Relaxed) >= 2, "the first two rounds fail");
            recovered.notify_one();
            std::future::pending().await
        });
    });
    rounds.1.notified().await;
    assert_eq!(metrics::failures_of_job("clumsy"), 2);
}
