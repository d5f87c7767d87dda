//! Counters in one process's memory: for replays, the demo, and limiters that have lost Redis.

use super::{
    Charge, CounterId, Meter, Misfits, Op, Reading, Readings,
    bucket::{Bucket, Refill},
    fixed::Fixed,
    penalty::Record,
    sliding::Sliding,
};
use crate::{Micros, Plan, Request, Rules, Verdict, plan, settle};
use foldhash::HashMap;
use smallvec::SmallVec;
use std::hint::black_box;

const FIRST_SWEEP: usize = 1024;

/// Its memory follows the live counters: expired ones are dropped whenever it has doubled.
#[derive(Debug, Default)]
pub struct MemoryStore {
    counters: HashMap<CounterId, Counter>,
    /// Each with the time from which it is as good as new.
    records: HashMap<CounterId, (Record, Micros)>,
    live_at_last_sweep: usize,
}

impl MemoryStore {
    /// Decides a request at its own time.
    pub fn decide(&mut self, rules: &Rules, request: &Request) -> (Plan, Verdict) {
        let plan = plan(rules, request);
        let readings = plan.foregone(request.now).unwrap_or_else(|| self.run(&plan.charge, request.now));
        let verdict = settle(&plan, Some(&readings));
        (plan, verdict)
    }

    /// Brings the counters of coming charges into the processor's cache. Asked for together, they arrive several times
    /// sooner than one by one.
    pub fn prefetch<'c>(&self, charges: impl Iterator<Item = &'c Charge>) {
        let counters = charges.flat_map(|charge| &charge.ops).filter_map(|op| self.counters.get(&op.counter));
        for counter in counters {
            let oldest = if let State::Sliding(log) = &counter.state { log.entries().first().copied() } else { None };
            black_box((counter.expires, oldest));
        }
    }

    pub fn run(&mut self, charge: &Charge, now: Micros) -> Readings {
        let mut each = SmallVec::<[Reading; 4]>::new();
        charge.ops.iter().for_each(|op| each.push(self.read(op, !charge.peek, now)));
        let misfits = Misfits::among(&charge.ops, &each);
        for (op, reading) in charge.ops.iter().zip(&each) {
            if !charge.peek && op.cost <= reading.left && misfits.let_through(op.role) {
                self.counters.entry(op.counter).or_insert_with(|| Counter::new(&op.meter)).charge(op, now);
            }
        }
        if self.counters.len() >= (2 * self.live_at_last_sweep).max(FIRST_SWEEP) {
            self.sweep(now);
        }
        Readings { now, each }
    }

    fn read(&mut self, op: &Op, spends: bool, now: Micros) -> Reading {
        let mut reading = match self.counters.get_mut(&op.counter) {
            Some(counter) => counter.read(op, now),
            None => Counter::new(&op.meter).read(op, now),
        };
        if let Some(id) = op.record() {
            let (mut record, _) = self.records.get(&id).copied().unwrap_or_default();
            if let Some(expires) = record.judge(op, spends, &mut reading, now) {
                self.records.insert(id, (record, expires));
            }
        }
        reading
    }

    /// Drops the counters that have expired.
    pub fn sweep(&mut self, now: Micros) {
        self.counters.retain(|_, counter| counter.expires > now);
        self.records.retain(|_, (_, expires)| *expires > now);
        // With less room it would grow again before the next sweep.
        self.counters.shrink_to(3 * self.counters.len());
        self.live_at_last_sweep = self.counters.len();
    }

    pub fn counters(&self) -> usize {
        self.counters.len()
    }
}

#[derive(Debug)]
struct Counter {
    state: State,
    expires: Micros,
}

#[derive(Debug)]
enum State {
    Fixed(Fixed),
    Sliding(Sliding),
    Bucket(Bucket),
}

const SAME_ALGORITHM: &str = "a counter's id includes its algorithm";

impl Counter {
    fn new(meter: &Meter) -> Self {
        let state = match meter {
            Meter::Fixed { .. } => State::Fixed(Fixed::default()),
            Meter::Sliding { .. } => State::Sliding(Sliding::default()),
            Meter::Bucket { .. } => State::Bucket(Bucket::default()),
        };
        Self { state, expires: 0 }
    }

    fn read(&mut self, op: &Op, now: Micros) -> Reading {
        match (&mut self.state, op.meter) {
            (State::Fixed(count), Meter::Fixed { limit, period }) => count.read(limit, period, op.cost, now),
            (State::Sliding(log), Meter::Sliding { limit, window, slice }) => {
                log.read(limit, window, slice, op.cost, now)
            }
            (State::Bucket(bucket), Meter::Bucket { limit, window, burst }) => {
                bucket.read(Refill::new(limit, window), burst, op.cost, now)
            }
            _ => unreachable!("{SAME_ALGORITHM}"),
        }
    }

    fn charge(&mut self, op: &Op, now: Micros) {
        self.expires = match (&mut self.state, op.meter) {
            (State::Fixed(count), Meter::Fixed { period, .. }) => count.charge(period, op.cost, now),
            (State::Sliding(log), Meter::Sliding { window, slice, .. }) => log.charge(window, slice, op.cost, now),
            (State::Bucket(bucket), Meter::Bucket { limit, window, .. }) => {
                bucket.charge(Refill::new(limit, window), op.cost, now)
            }
            _ => unreachable!("{SAME_ALGORITHM}"),
        };
    }
}
