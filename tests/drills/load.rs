//! Callers who keep asking while a drill goes on, and what they were told.

use super::{RECOVERY, measure, timed};
use crate::support::*;
use parking_lot::Mutex;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tokio::task::JoinSet;

const CALLERS: usize = 4;
/// So many answers in a row, for each caller, show that things are steady.
const STREAK: usize = 10;

#[derive(Clone, Copy, Debug)]
pub struct Answer {
    pub sent_at: Instant,
    pub took: Duration,
    /// Zero if none came.
    pub status: u16,
    pub limit: Option<u64>,
    remaining: Option<u64>,
}

/// Each caller's answers, in order.
#[derive(Clone, Default)]
pub struct Answers([Vec<Answer>; CALLERS]);

pub struct Load {
    answers: Arc<Mutex<Answers>>,
    stopping: Arc<AtomicBool>,
    callers: JoinSet<()>,
}

impl Load {
    /// Asks about one path, spread over these check APIs. Each caller has an address of its own.
    pub async fn on(checks: &[Client], path: &'static str) -> Self {
        let (checks, network) = (checks.to_vec(), unique());
        Self::of(move |caller| {
            let ip = format!("2001:db8:{network:x}:{caller}::1");
            checks[caller % checks.len()].post("", json!({"ip": ip, "path": path}))
        })
        .await
    }

    /// Returns once it is under way.
    pub async fn of(call: impl Fn(usize) -> Call + Clone + Send + 'static) -> Self {
        let mut load = Self { answers: Arc::default(), stopping: Arc::default(), callers: JoinSet::new() };
        // Other tests need the machine too.
        let pause = Duration::from_millis(if timed() { 2 } else { 20 });
        for caller in 0..CALLERS {
            let (call, answers, stopping) = (call.clone(), load.answers.clone(), load.stopping.clone());
            load.callers.spawn(async move {
                while !stopping.load(Relaxed) {
                    let (sent_at, reply) = (Instant::now(), call(caller).attempt().await.ok());
                    let number = |header| reply.as_ref()?.header(header).parse().ok();
                    let (limit, remaining) = (number("x-ratelimit-limit"), number("x-ratelimit-remaining"));
                    let status = reply.map_or(0, |reply| reply.status);
                    answers.lock().0[caller].push(Answer {
                        sent_at,
                        took: sent_at.elapsed(),
                        status,
                        limit,
                        remaining,
                    });
                    tokio::time::sleep(pause).await;
                }
            });
        }
        load.next().await;
        load
    }

    /// Some answers to requests that are sent from now on.
    pub async fn next(&self) -> Answers {
        self.until("requests are answered", Instant::now(), |_| true).await
    }

    /// Waits until every caller is let through again, which must be within the bound.
    pub async fn recover(&self, what: &str, since: Instant) {
        let answers = self.until(what, since, |answer| answer.status == 200).await;
        let normal_at = answers.0.iter().map(|own| {
            let first_good = own[own.iter().rposition(|answer| answer.status != 200).map_or(0, |bad| bad + 1)];
            first_good.sent_at + first_good.took
        });
        measure(what, normal_at.max().unwrap() - since, RECOVERY);
    }

    pub async fn stop(self) -> Answers {
        self.stopping.store(true, Relaxed);
        self.callers.join_all().await;
        self.answers.lock().clone()
    }

    async fn until(&self, what: &str, since: Instant, is_good: fn(&Answer) -> bool) -> Answers {
        let mut recent = Answers::default();
        eventually(what, async || {
            let is_recent = |answer: &&Answer| answer.sent_at >= since;
            recent.0 = self.answers.lock().0.each_ref().map(|own| own.iter().filter(is_recent).copied().collect());
            recent.0.iter().all(|own| own.last_chunk::<STREAK>().is_some_and(|last| last.iter().all(is_good)))
        })
        .await;
        recent
    }
}

impl Answers {
    pub fn all(&self) -> impl Iterator<Item = &Answer> {
        self.0.iter().flatten()
    }

    pub fn slowest(&self) -> Duration {
        self.all().map(|answer| answer.took).max().unwrap_or_default()
    }

    #[track_caller]
    pub fn expect(&self, statuses: &[u16]) -> &Self {
        let odd: Vec<_> = self.all().filter(|answer| !statuses.contains(&answer.status)).collect();
        assert!(odd.is_empty(), "{} answers are not {statuses:?}, such as {:?}", odd.len(), odd[0]);
        self
    }

    /// Asserts that no request passed unlimited or was charged twice. Returns how many charges Redis forgot.
    #[track_caller]
    pub fn forgotten(&self) -> u64 {
        let mut forgotten = 0;
        for own in &self.0 {
            let passed = own.iter().enumerate().filter(|(_, answer)| answer.status == 200);
            let passed: Vec<_> = passed.map(|(nth, answer)| (nth as u64, answer.remaining.expect("a limit"))).collect();
            for [(before, had), (nth, has)] in passed.array_windows() {
                // Those that failed in between may have been charged, if only their answer was lost.
                assert!(had.saturating_sub(*has) <= nth - before, "{} requests took {had} down to {has}", nth - before);
                forgotten += (has + 1).saturating_sub(*had);
            }
        }
        forgotten
    }
}
