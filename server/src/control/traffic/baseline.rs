//! The usual volume for a time of day and week, to see today's against.

use crate::error::Result;
use chrono::TimeDelta;
use db::{
    Db,
    counts::Selection,
    time::{Buckets, Grain, Range, Time, floor},
};
use std::collections::BTreeMap;

const PERIODS: i32 = 4;
const DAY: TimeDelta = TimeDelta::days(1);
const WEEK: TimeDelta = TimeDelta::weeks(1);

/// Requests in each hour or day of the past.
struct Past {
    grain: TimeDelta,
    requests: BTreeMap<Time, i64>,
}

impl Past {
    /// A grain's requests are taken to be spread evenly over it. `None` before the first full grain.
    fn between(&self, from: Time, to: Time) -> Option<i64> {
        let first = *self.requests.first_key_value()?.0 + self.grain;
        let shares = self.requests.range(floor(from, self.grain)..to).map(|(start, count)| {
            let overlap = to.min(*start + self.grain) - from.max(*start);
            *count as f64 * overlap.as_seconds_f64() / self.grain.as_seconds_f64()
        });
        (from >= first).then(|| shares.sum::<f64>().round() as i64)
    }

    /// The median, so that one attack in the past does not become what is usual.
    fn usual(&self, from: Time, to: Time, period: TimeDelta) -> Option<i64> {
        let mut earlier: Vec<i64> =
            (1..=PERIODS).filter_map(|nth| self.between(from - period * nth, to - period * nth)).collect();
        earlier.sort_unstable();
        Some((earlier.get(earlier.len() / 2)? + earlier[(earlier.len() - 1) / 2]) / 2)
    }
}

/// A figure for each of the range's buckets.
pub(super) async fn baseline(db: &Db, selection: Selection<'_>, now: Time) -> Result<Vec<Option<i64>>> {
    let (range, buckets @ Buckets { start, step, .. }) = (selection.range, selection.range.buckets());
    let week = step.max(WEEK);
    let earliest = start - week * PERIODS - DAY;
    let grain = if step < DAY && earliest > now - Grain::Hour.kept() { Grain::Hour } else { Grain::Day };
    let earlier = Selection { range: Range::new(floor(earliest, grain.length()), range.to, now), ..selection };
    let requests = earlier.by_grain(db, grain).await?.into_iter().map(|(at, counts)| (at, counts.requests)).collect();
    let past = Past { grain: grain.length(), requests };
    let usual = |start: Time| {
        // A bucket that the range cuts short is compared with as much of the earlier ones.
        let (from, to) = (start.max(range.from), (start + step).min(range.to));
        past.usual(from, to, week).or_else(|| past.usual(from, to, DAY).filter(|_| step <= DAY))
    };
    Ok(buckets.starts().map(usual).collect())
}

#[test]
fn an_attack_in_one_week_is_not_what_is_usual() {
    let (week, minutes) = (7 * 24, TimeDelta::minutes);
    let requests = (0..5 * week).map(|hour| (Grain::Hour.nth(hour), if hour / week == 2 { 90_000 } else { 600 }));
    let past = Past { grain: Grain::Hour.length(), requests: requests.collect() };
    let (noon, second_day) = (Grain::Hour.nth(4 * week + 12), Grain::Day.nth(1));
    assert_eq!(past.usual(noon, noon + minutes(1), WEEK), Some(10));
    assert_eq!(past.usual(noon + minutes(30), noon + minutes(120), WEEK), Some(900));
    assert_eq!(past.usual(second_day, second_day + minutes(1), WEEK), None);
}
