//! What is usual for a time of day.

use super::Reading;
use crate::{DAY, HOUR};
use policy::Micros;
use std::{collections::BTreeMap, ops::Range};

const DAYS: u64 = 28;
/// How far back a [`Past`] is looked at.
pub const LOOK_BACK: Micros = DAYS * DAY + 2 * HOUR;
/// The median of fewer days cannot outvote an odd one.
const FEWEST_DAYS: usize = 3;
const WEEK: u64 = 7;

/// One signal's history.
#[derive(Clone, Debug, Default)]
pub struct Past {
    /// By the start of each hour that had any traffic.
    pub hours: BTreeMap<Micros, Reading>,
    /// When it had an alert open. Nothing is learned from those hours.
    pub troubled: Vec<Range<Micros>>,
    /// A level that someone has lately accepted as normal, in the unit of its findings.
    pub accepted: Option<f64>,
}

/// In hits a minute.
pub(super) struct Usual {
    pub low: f64,
    pub high: f64,
}

/// The hour of some time on an earlier day, between its neighbours. They cover the slope of a peak,
/// and the clocks' change in spring and autumn.
struct Day {
    ago: u64,
    hours: [Reading; 3],
}

impl Past {
    /// The hours that a signal is compared with at this time. Its first hour on record is needed too.
    pub fn hours_needed(now: Micros) -> Vec<Micros> {
        let is_needed = |ago: &u64| *ago <= 26 || (ago + 1) % 24 <= 2;
        (1..=DAYS * 24 + 1).filter(is_needed).filter_map(|ago| (now - now % HOUR).checked_sub(ago * HOUR)).collect()
    }

    fn is_clean(&self, span: Range<Micros>) -> bool {
        // An alert opens some minutes into its trouble.
        self.troubled.iter().all(|trouble| trouble.end <= span.start || span.end + HOUR / 4 <= trouble.start)
    }

    /// Newest first, back to the first whole hour on record.
    fn days(&self, now: Micros) -> Vec<Day> {
        let Some((first, _)) = self.hours.first_key_value() else { return Vec::new() };
        let day = |ago: u64| {
            let start = (now - now % HOUR).checked_sub(ago * DAY + HOUR)?;
            let hours = [0, 1, 2].map(|nth| self.hours.get(&(start + nth * HOUR)).copied().unwrap_or_default());
            (start > *first && self.is_clean(start..start + 3 * HOUR)).then_some(Day { ago, hours })
        };
        (1..=DAYS).filter_map(day).collect()
    }

    /// Goes by the last seven days and by the same day of earlier weeks, whichever allows more.
    pub(super) fn rate_around(&self, now: Micros) -> Option<Usual> {
        let days = Some(self.days(now)).filter(|days| days.len() >= FEWEST_DAYS)?;
        let lately = usual(days.iter().take(WEEK as usize))?;
        let Some(weekly) = usual(days.iter().filter(|day| day.ago % WEEK == 0)) else { return Some(lately) };
        Some(Usual { low: lately.low.min(weekly.low), high: lately.high.max(weekly.high) })
    }

    /// [`Self::rate_around`], if this day of the week has been seen.
    pub(super) fn weekly_rate_around(&self, now: Micros) -> Option<Usual> {
        self.rate_around(now).filter(|_| self.days(now).iter().any(|day| day.ago % WEEK == 0))
    }

    /// For a signal that is too new to know the time of day.
    pub(super) fn highest_rate_lately(&self, now: Micros) -> f64 {
        self.last_day(now).map(|reading| reading.hits).max().unwrap_or(0) as f64 / 60.0
    }

    /// This time of day over the last week or, for a new signal, the last day as a whole.
    pub(super) fn pooled_around(&self, now: Micros) -> Reading {
        let days = self.days(now);
        if days.len() < FEWEST_DAYS {
            return self.last_day(now).sum();
        }
        days.iter().take(WEEK as usize).flat_map(|day| day.hours).sum()
    }

    pub(super) fn whole(&self) -> Reading {
        self.clean_hours(0..Micros::MAX).sum()
    }

    /// Without the last hour or two, in which a trouble may have been building up.
    fn last_day(&self, now: Micros) -> impl Iterator<Item = Reading> {
        self.clean_hours(now.saturating_sub(DAY + 2 * HOUR)..now.saturating_sub(2 * HOUR))
    }

    fn clean_hours(&self, starts: Range<Micros>) -> impl Iterator<Item = Reading> {
        self.hours
            .range(starts)
            .filter(|(start, _)| self.is_clean(**start..**start + HOUR))
            .map(|(_, reading)| *reading)
    }
}

/// The medians of the days' quietest and busiest hours. Of two in the middle, the one that allows more.
fn usual<'a>(days: impl Iterator<Item = &'a Day>) -> Option<Usual> {
    let ends = |day: &Day| {
        let [a, b, c] = day.hours.map(|hour| hour.hits);
        (a.min(b).min(c), a.max(b).max(c))
    };
    let (mut lows, mut highs): (Vec<u64>, Vec<u64>) = days.map(ends).unzip();
    lows.sort_unstable();
    highs.sort_unstable();
    let high = *highs.get(highs.len() / 2)?;
    Some(Usual { low: lows[(lows.len() - 1) / 2] as f64 / 60.0, high: high as f64 / 60.0 })
}
