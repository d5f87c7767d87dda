//! The callers of one rule in one tier, and the peaks that each of them reached.

use super::formula::{LEAST_SPREAD_OF_CALLERS, fence};
use crate::{DAY, demand::Peak};
use api::DemandBar;
use foldhash::HashMap;
use policy::{
    Micros, Rule, Subject, Window,
    algorithm::{Period, Zone},
};
use std::collections::{BTreeMap, VecDeque};

/// With fewer callers than this, a percentile of them means little.
pub(super) const ENOUGH_CALLERS: usize = 50;

#[derive(Debug, Default)]
pub(super) struct Population {
    pub callers: HashMap<Option<Subject>, Caller>,
}

#[derive(Debug, Default)]
pub(super) struct Caller {
    pub peak: u64,
    /// The days on which it went over its limit.
    pub days_over: u64,
    /// Its peak on each day, for as long as the callers are few.
    pub daily: Vec<u64>,
    /// The days and totals within a window that is longer than a day.
    window: VecDeque<(Micros, u64)>,
}

impl Population {
    /// The highest peak of a caller who is no far outlier.
    pub fn fence(&self) -> u64 {
        fence(self.callers.values().map(|caller| caller.peak), LEAST_SPREAD_OF_CALLERS)
    }

    pub fn add(&mut self, rule: &Rule, day: Micros, peak: Peak) {
        let are_few = self.callers.len() < ENOUGH_CALLERS;
        let caller = self.callers.entry(peak.caller).or_default();
        let mut demand = peak.peak;
        // Samples do not last a long window, but the daily totals do.
        if let Some(start) = long_window_start(rule.window, day) {
            caller.window.retain(|(earlier, _)| *earlier >= start);
            caller.window.push_back((day, peak.total));
            demand = demand.max(caller.window.iter().map(|(_, total)| total).sum());
        }
        caller.peak = caller.peak.max(demand);
        caller.days_over += u64::from(demand > peak.limit);
        caller.daily.extend(are_few.then_some(demand));
    }
}

fn long_window_start(window: Window, day: Micros) -> Option<Micros> {
    let days = Micros::from(window.nominal_seconds()).div_ceil(DAY / policy::SECOND);
    match window {
        Window::Month => Some(Period::Month(Zone::named(None)).around(day).start),
        Window::Seconds(_) => (days > 1).then(|| (day / DAY + 1).saturating_sub(days) * DAY),
    }
}

/// How many reached each peak, lowest first. Peaks are rounded up to two digits, so that the
/// number above any limit of two digits is exact.
pub fn histogram(peaks: impl IntoIterator<Item = u64>) -> Vec<DemandBar> {
    let mut bars = BTreeMap::new();
    for peak in peaks {
        let unit = 10_u64.pow(peak.max(10).ilog10() - 1);
        *bars.entry(peak.div_ceil(unit).saturating_mul(unit)).or_default() += 1;
    }
    bars.into_iter().map(|(peak, count)| DemandBar { peak, count }).collect()
}
