//! Spans of time, in the minutes, hours and days that are stored.

use crate::http::{Error, Result};
use chrono::{DateTime, Utc};

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
pub const WEEK: i64 = 7 * DAY;

/// Each grain in seconds, finest first, and for how long it is kept.
pub const GRAINS: [i64; 3] = [MINUTE, HOUR, DAY];
pub const KEPT: [i64; 3] = [3 * DAY, 100 * DAY, 731 * DAY];

const STEPS: [i64; 13] = [
    MINUTE,
    2 * MINUTE,
    5 * MINUTE,
    15 * MINUTE,
    30 * MINUTE,
    HOUR,
    2 * HOUR,
    6 * HOUR,
    12 * HOUR,
    DAY,
    2 * DAY,
    7 * DAY,
    28 * DAY,
];
const MAX_BUCKETS: i64 = 100;

/// Seconds since the epoch, with ends that the stored grains can answer for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub from: i64,
    pub to: i64,
    /// The finest grain that is still kept at `from`.
    finest: i64,
}

/// A range as runs of stored rows, in arrays for `unnest`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Runs {
    pub grains: Vec<i32>,
    pub starts: Vec<DateTime<Utc>>,
    pub ends: Vec<DateTime<Utc>>,
}

pub fn at(seconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(seconds, 0).unwrap_or_default()
}

fn floor(time: i64, grain: i64) -> i64 {
    time - time.rem_euclid(grain)
}

fn ceil(time: i64, grain: i64) -> i64 {
    -floor(-time, grain)
}

impl Range {
    pub fn asked(from: Option<DateTime<Utc>>, to: Option<DateTime<Utc>>) -> Result<Self> {
        let now = Utc::now();
        if from.is_some_and(|from| from > to.unwrap_or(now)) {
            return Err(Error::bad_request("The query's `from` must not be after `to`, which is now unless given."));
        }
        // Nothing is stored outside these bounds.
        let seconds = |time: DateTime<Utc>| time.timestamp().clamp(0, now.timestamp() + 366 * DAY);
        let to = to.map_or(now.timestamp() + 1, |to| seconds(to) + i64::from(to.timestamp_subsec_nanos() > 0));
        Ok(Self::new(from.map_or(ceil(to, MINUTE) - HOUR, seconds), to, now.timestamp()))
    }

    pub fn new(from: i64, to: i64, now: i64) -> Self {
        let finest = |time: i64| {
            GRAINS.into_iter().zip(KEPT).find(|(_, kept)| time > now - kept).map_or(DAY, |(grain, _)| grain)
        };
        let from = floor(from, finest(from));
        Self { from, to: ceil(to.max(from + 1), finest(to)), finest: finest(from) }
    }

    /// The start of the first bucket of a chart, the length of each, and how many there are.
    pub fn buckets(&self) -> (i64, i64, usize) {
        let span = self.to - self.from;
        let step = STEPS
            .into_iter()
            .find(|step| *step >= self.finest && span <= step * MAX_BUCKETS)
            .unwrap_or(ceil(span / MAX_BUCKETS, DAY));
        let start = floor(self.from, step.min(DAY));
        (start, step, (ceil(self.to - start, step) / step) as usize)
    }

    /// The fewest rows that cover the range, of which none is longer than `longest`.
    pub fn runs(&self, longest: i64) -> Runs {
        let mut runs = Runs::default();
        let (mut from, mut to) = (self.from, self.to);
        for (nth, grain) in GRAINS.into_iter().enumerate() {
            let coarser = GRAINS.get(nth + 1).copied().filter(|coarser| *coarser <= longest);
            let inner = coarser
                .map(|coarser| (ceil(from, coarser), floor(to, coarser)))
                .filter(|(from, to)| from < to)
                .unwrap_or((to, to));
            for (start, end) in [(from, inner.0), (inner.1, to)].into_iter().filter(|(start, end)| start < end) {
                runs.grains.push(grain as i32);
                runs.starts.push(at(start));
                runs.ends.push(at(end));
            }
            (from, to) = inner;
        }
        runs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_cover_a_range_once_with_rows_that_are_still_kept() {
        let now = 1_800_000_123;
        for (ago, length) in (0..400i64).map(|n| (n * n * 397, 1 + n * n * 131 % (n * n * 397 + 1))) {
            let range = Range::new(now - ago, now - ago + length, now);
            for longest in [range.buckets().1, DAY] {
                let runs = range.runs(longest);
                let mut spans: Vec<_> = (0..runs.grains.len())
                    .map(|n| (runs.starts[n].timestamp(), runs.ends[n].timestamp(), i64::from(runs.grains[n])))
                    .collect();
                spans.sort_unstable();
                let mut reached = range.from;
                for (start, end, grain) in spans {
                    assert_eq!((start, start % grain, end % grain), (reached, 0, 0), "{range:?}");
                    let kept = KEPT[GRAINS.iter().position(|own| *own == grain).unwrap()];
                    assert!(grain == DAY || start > now - kept - DAY, "{range:?}");
                    reached = end;
                }
                assert_eq!(reached, range.to);
            }
        }
    }
}
