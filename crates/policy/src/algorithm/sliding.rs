//! A log of hits, each of which leaves when it is one window old.
//!
//! Hits in the same slice of time share an entry that bears the latest of their stamps, so quota
//! returns at most one slice late and never early. With the shortest slice this is the exact log.

use super::Reading;
use crate::Micros;
use std::collections::VecDeque;

#[derive(Debug, Default)]
pub(super) struct Sliding {
    used: u64,
    /// Oldest first: stamp and hits.
    entries: VecDeque<(Micros, u64)>,
}

impl Sliding {
    pub fn read(&mut self, limit: u64, window: Micros, slice: Micros, cost: u64, now: Micros) -> Reading {
        while let Some((_, hits)) = self.entries.pop_front_if(|(stamp, _)| *stamp + window <= now) {
            self.used -= hits;
        }
        let left = limit.saturating_sub(self.used);
        let awaited = if cost <= left {
            let restamped = self.entries.len() == 1 && self.joins_last(slice, now);
            self.entries.front().map_or(now, |(oldest, _)| if restamped { now.max(*oldest) } else { *oldest })
        } else if cost <= limit {
            self.stamp_of_hit(self.used + cost - limit)
        } else {
            return Reading::new(left, 0);
        };
        Reading::new(left, awaited + window - now)
    }

    /// Returns the time from which the counter is as good as new.
    pub fn charge(&mut self, window: Micros, slice: Micros, cost: u64, now: Micros) -> Micros {
        let joined = if self.joins_last(slice, now) { self.entries.pop_back() } else { None };
        let (stamp, hits) = joined.map_or((now, cost), |(stamp, hits)| (stamp.max(now), hits + cost));
        self.entries.push_back((stamp, hits));
        self.used += cost;
        stamp + window
    }

    /// Also true if the clock has stepped back, which keeps the entries in order.
    fn joins_last(&self, slice: Micros, now: Micros) -> bool {
        self.entries.back().is_some_and(|(stamp, _)| *stamp >= now - now % slice)
    }

    /// The stamp of the nth oldest hit.
    fn stamp_of_hit(&self, nth: u64) -> Micros {
        let mut passed = 0;
        let entry = self.entries.iter().find(|(_, hits)| {
            passed += hits;
            passed >= nth
        });
        entry.expect("no more hits are awaited than the log holds").0
    }
}
