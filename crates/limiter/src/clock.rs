//! Redis's time, as far as this process can tell it.

use policy::Micros;
use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
    },
    time::{Instant, SystemTime},
};

/// Counters go by the time inside Redis. This is an estimate of it, corrected by every reply, for
/// what must be known beforehand: deadlines, expiries and calendar boundaries.
#[derive(Clone, Debug)]
pub struct Clock(Arc<State>);

#[derive(Debug)]
struct State {
    started: Instant,
    /// Redis's time at `started`.
    origin: AtomicI64,
    /// Zero unless a test has set the time.
    injected: AtomicU64,
}

impl Default for Clock {
    fn default() -> Self {
        Self::starting_at(SystemTime::now())
    }
}

impl Clock {
    /// A clock that believes this to be the time until Redis corrects it.
    pub fn starting_at(guess: SystemTime) -> Self {
        let origin = guess.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as i64;
        Self(Arc::new(State { started: Instant::now(), origin: origin.into(), injected: 0.into() }))
    }

    /// Stops the clock at this time, for counters too, so that tests need not sleep out windows.
    pub fn inject(&self, now: Micros) {
        self.0.injected.store(now, Relaxed);
    }

    pub fn now(&self) -> Micros {
        self.injected().unwrap_or_else(|| self.in_redis(Instant::now()))
    }

    pub(crate) fn injected(&self) -> Option<Micros> {
        Some(self.0.injected.load(Relaxed)).filter(|now| *now != 0)
    }

    /// For how many milliseconds a key outlives its state. Redis expires keys by its own clock, which
    /// under an injected one says nothing of their age.
    pub(crate) fn linger_ms(&self) -> u64 {
        if self.injected().is_some() { 3_600_000 } else { 1 }
    }

    /// What Redis's clock shows at an instant, at the least.
    pub(crate) fn in_redis(&self, instant: Instant) -> Micros {
        (self.0.origin.load(Relaxed) + instant.duration_since(self.0.started).as_micros() as i64) as Micros
    }

    pub(crate) fn follow(&self, other: &Self) {
        let started = self.0.started.min(other.0.started);
        let lag = |clock: &Self| clock.0.started.duration_since(started).as_micros() as i64;
        self.0.origin.store(other.0.origin.load(Relaxed) - lag(other) + lag(self), Relaxed);
    }

    /// Takes the time from a reply that has just arrived.
    pub(crate) fn learn(&self, redis_now: Micros) {
        self.0.origin.store(redis_now as i64 - self.0.started.elapsed().as_micros() as i64, Relaxed);
    }
}
