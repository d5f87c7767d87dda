//! Whether what is happening now is far from what is usual.
//!
//! Each signal is a [`Reading`] over a recent window, judged against a [`Past`]. An alert opens at
//! `factor` times the baseline, and stays open down to half of that, so a figure that hovers at
//! the threshold raises it once.

mod past;
mod words;

pub use past::{LOOK_BACK, Past};
pub use words::{summary, title};

use crate::{DAY, MINUTE, share};
use api::{AlertKind, AlertUnit};
use policy::{Micros, SECOND};

/// The short one notices a botnet at once, and the long one a slow attack.
pub const LOGIN_WINDOWS: [Micros; 2] = [10 * SECOND, 5 * MINUTE];
pub const TRAFFIC_WINDOW: Micros = 10 * MINUTE;
/// People confirm cases hours after the refusals.
pub const FALSE_POSITIVE_WINDOW: Micros = DAY;

/// The factor of every signal but logins, which have their own.
const FACTOR: f64 = 5.0;
/// No baseline counts as lower than this many failures in a window.
const FAILURES_FLOOR: f64 = 20.0;
/// Until a login has a past, this many failures for each success are usual.
const FAILURES_PER_SUCCESS: f64 = 0.1;
/// In requests a window: no baseline counts as lower, and below it a silence means nothing.
pub const VOLUME_FLOOR: f64 = 600.0;
/// Chance alone takes a count this many standard deviations from its mean about once in 10⁹ tries.
const NOISE: f64 = 6.0;

/// So many of so many: failures of all attempts, refusals of all requests. For volume, both are the requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub hits: u64,
    pub of: u64,
}

impl std::iter::Sum for Reading {
    fn sum<I: Iterator<Item = Self>>(readings: I) -> Self {
        readings.fold(Self::default(), |sum, one| Self { hits: sum.hits + one.hits, of: sum.of + one.of })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Normal,
    /// Not enough to open an alert, but enough to keep one open.
    Raised,
    Anomalous,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Finding {
    pub level: Level,
    pub unit: AlertUnit,
    pub observed: f64,
    pub usual: f64,
}

/// For how long a signal must be normal before its alert resolves.
pub fn calm_period(kind: AlertKind) -> Micros {
    match kind {
        AlertKind::LoginFailures | AlertKind::CounterBudget => 5 * MINUTE,
        AlertKind::ListRefresh => 0,
        _ => 15 * MINUTE,
    }
}

/// With fewer hits a signal is normal whatever its past, which then need not be read.
pub fn fewest_hits(kind: AlertKind) -> u64 {
    match kind {
        AlertKind::LoginFailures => FAILURES_FLOOR as u64,
        AlertKind::RefusalRate | AlertKind::LayerShare | AlertKind::FalsePositives => floors(kind).0 / 2,
        _ => 0,
    }
}

/// Takes a reading for each of [`LOGIN_WINDOWS`]: hostile attempts, of those and successes together.
pub fn login_failures(readings: [Reading; 2], factor: f64, past: &Past, now: Micros) -> Finding {
    let usual = past.rate_around(now).map(|usual| usual.high);
    let judge = |(window, reading): (Micros, Reading)| {
        let (minutes, hits) = (minutes(window), reading.hits as f64);
        let by_successes = FAILURES_PER_SUCCESS * (reading.of - reading.hits) as f64 / minutes;
        let usual = usual.unwrap_or_else(|| past.highest_rate_lately(now).max(by_successes));
        let expected = (usual.max(past.accepted.unwrap_or(0.0)) * minutes).max(FAILURES_FLOOR);
        let level = level(|part| hits >= threshold(expected, 1.0 + (factor - 1.0) * part));
        Finding { level, unit: AlertUnit::PerMinute, observed: hits / minutes, usual }
    };
    let [short, long] = [0, 1].map(|nth| judge((LOGIN_WINDOWS[nth], readings[nth])));
    if short.level >= long.level && short.level > Level::Normal { short } else { long }
}

/// Takes the requests of [`TRAFFIC_WINDOW`]. A tenant is judged once every day of the week has been seen.
pub fn volume(kind: AlertKind, requests: u64, past: &Past, now: Micros) -> Option<Finding> {
    let (usual, minutes, seen) = (past.weekly_rate_around(now)?, minutes(TRAFFIC_WINDOW), requests as f64);
    let (level, usual) = if kind == AlertKind::VolumeDrop {
        let expected = usual.low.min(past.accepted.unwrap_or(f64::MAX)) * minutes;
        // An outage does not end because night has come.
        let level = level(|part| seen * FACTOR * part < expected && (part < 1.0 || expected >= VOLUME_FLOOR));
        (level, usual.low)
    } else {
        let expected = (usual.high.max(past.accepted.unwrap_or(0.0)) * minutes).max(VOLUME_FLOOR);
        (level(|part| seen >= expected * FACTOR * part), usual.high)
    };
    Some(Finding { level, unit: AlertUnit::PerMinute, observed: seen / minutes, usual })
}

/// Judges a rate or a share by its odds, so that a jump from 40% can be told as well as one from 2%.
pub fn proportion(kind: AlertKind, reading: Reading, past: &Past, now: Micros) -> Option<Finding> {
    let (fewest, lowest) = floors(kind);
    let before = if kind == AlertKind::FalsePositives { past.whole() } else { past.pooled_around(now) };
    // Without refusals in the past there was no share to jump from.
    if kind == AlertKind::LayerShare && before.of < fewest {
        return None;
    }
    let (usual, observed) = (share(before.hits, before.of), share(reading.hits, reading.of));
    let expected = usual.max(past.accepted.unwrap_or(0.0) / 100.0).max(lowest);
    let level = level(|part| {
        let has_jumped = observed * (1.0 - expected) > FACTOR * part * expected * (1.0 - observed);
        has_jumped && observed - expected >= lowest * part && reading.hits as f64 >= fewest as f64 * part
    });
    Some(Finding { level, unit: AlertUnit::Percent, observed: 100.0 * observed, usual: 100.0 * usual })
}

/// The fewest hits that can open an alert, and the lowest that a baseline counts as.
fn floors(kind: AlertKind) -> (u64, f64) {
    match kind {
        AlertKind::FalsePositives => (20, 0.01),
        AlertKind::LayerShare => (200, 0.1),
        _ => (200, 0.02),
    }
}

/// `reaches` says whether the signal has come this part of the way to its threshold.
fn level(reaches: impl Fn(f64) -> bool) -> Level {
    match (reaches(1.0), reaches(0.5)) {
        (true, _) => Level::Anomalous,
        (_, true) => Level::Raised,
        _ => Level::Normal,
    }
}

fn threshold(expected: f64, factor: f64) -> f64 {
    (expected * factor).max(expected + NOISE * expected.sqrt())
}

fn minutes(window: Micros) -> f64 {
    window as f64 / MINUTE as f64
}
