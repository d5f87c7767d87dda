//! The usual volume for a time of day and week, to see today's against.

use super::{
    Selection,
    range::{DAY, HOUR, KEPT, Range, WEEK},
};
use crate::http::Result;
use chrono::Utc;
use sqlx::PgConnection;
use std::collections::BTreeMap;

const PERIODS: i64 = 4;

/// Requests in each hour or day of the past.
struct Past {
    grain: i64,
    requests: BTreeMap<i64, i64>,
}

impl Past {
    /// A grain's requests are taken to be spread evenly over it. `None` before the first full grain.
    fn between(&self, from: i64, to: i64) -> Option<i64> {
        let first = self.requests.first_key_value()?.0 + self.grain;
        let overlapping = self.requests.range(from - self.grain + 1..to);
        let shares = overlapping.map(|(start, count)| {
            *count as f64 * (to.min(start + self.grain) - from.max(*start)) as f64 / self.grain as f64
        });
        (from >= first).then(|| shares.sum::<f64>().round() as i64)
    }

    /// The median, so that one attack in the past does not become what is usual.
    fn usual(&self, from: i64, to: i64, period: i64) -> Option<i64> {
        let mut earlier: Vec<i64> =
            (1..=PERIODS).filter_map(|nth| self.between(from - nth * period, to - nth * period)).collect();
        earlier.sort_unstable();
        Some((earlier.get(earlier.len() / 2)? + earlier[(earlier.len() - 1) / 2]) / 2)
    }
}

impl Selection<'_> {
    /// A figure for each of the range's buckets.
    pub(super) async fn baseline(&self, db: &mut PgConnection) -> Result<Vec<Option<i64>>> {
        let (now, (start, step, length)) = (Utc::now().timestamp(), self.range.buckets());
        let week = step.max(WEEK);
        let earliest = start - PERIODS * week - DAY;
        let grain = if step < DAY && earliest > now - KEPT[1] { HOUR } else { DAY };
        let range = Range::new(earliest - earliest.rem_euclid(grain), self.range.to, now);
        let past =
            Past { grain, requests: Selection { range, ..*self }.by_grain(db, grain, |counts| counts.requests).await? };
        let usual = |bucket: i64| {
            // A bucket that the range cuts short is compared with as much of the earlier ones.
            let (from, to) =
                ((start + bucket * step).max(self.range.from), (start + (bucket + 1) * step).min(self.range.to));
            past.usual(from, to, week).or_else(|| past.usual(from, to, DAY).filter(|_| step <= DAY))
        };
        Ok((0..length as i64).map(usual).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attack_in_one_week_is_not_what_is_usual() {
        let requests =
            (0..5 * WEEK).step_by(HOUR as usize).map(|hour| (hour, if hour / WEEK == 2 { 90_000 } else { 600 }));
        let past = Past { grain: HOUR, requests: requests.collect() };
        let noon = 4 * WEEK + 12 * HOUR;
        assert_eq!(past.usual(noon, noon + 60, WEEK), Some(10));
        assert_eq!(past.usual(noon + 1_800, noon + 2 * HOUR, WEEK), Some(900));
        assert_eq!(past.usual(DAY, DAY + 60, WEEK), None);
    }
}
