//! What the ordinary callers of one rule and tier need, and the round number that covers it.

use api::DemandBar;
use policy::Limit;
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// How far above the demand a limit is set when it is raised.
pub(super) const USUAL_HEADROOM: f64 = 1.5;
/// A caller whose peak lies further than this above the others', on under three days, sets no norm.
const STRAY_FACTOR: u64 = 2;
const LEAST_DAYS_FOR_A_TREND: usize = 6;

#[derive(Clone, Debug, Default)]
pub(super) struct Population {
    /// Each caller's highest peak.
    peaks: Vec<u64>,
    /// The highest that some caller reached on three days.
    pub usual: u64,
    /// The most that the callers without a profile asked.
    pub of_others: u64,
    /// The squares of the regular callers' usual peaks, summed for the first half of their days and for the second.
    halves: [f64; 2],
}

impl Population {
    /// One caller's peak on each of its days, oldest first.
    pub fn add(&mut self, daily: impl IntoIterator<Item = u64>) {
        let mut daily: SmallVec<[u64; 8]> = daily.into_iter().filter(|peak| *peak > 0).collect();
        if daily.len() >= LEAST_DAYS_FOR_A_TREND {
            for (sum, half) in self.halves.iter_mut().zip(<[_; 2]>::from(daily.split_at(daily.len() / 2))) {
                *sum += (median(half) as f64).powi(2);
            }
        }
        daily.sort_unstable_by(|a, b| b.cmp(a));
        self.peaks.extend(daily.first());
        self.usual = self.usual.max(daily.get(2).copied().unwrap_or(0));
    }

    pub fn callers(&self) -> usize {
        self.peaks.len()
    }

    pub fn over(&self, limit: u64) -> usize {
        self.peaks.iter().filter(|peak| **peak > limit).count()
    }

    pub fn most_within(&self, limit: u64) -> u64 {
        self.peaks.iter().copied().filter(|peak| *peak <= limit).fold(self.of_others, u64::max)
    }

    /// The highest peak, but for at most so many strays.
    pub fn need(&self, strays: usize) -> u64 {
        let mut peaks = self.peaks.clone();
        let supported = if strays < peaks.len() { *peaks.select_nth_unstable_by(strays, |a, b| b.cmp(a)).1 } else { 0 };
        let fence = supported.max(self.usual).saturating_mul(STRAY_FACTOR);
        peaks.into_iter().filter(|peak| *peak <= fence).fold(self.of_others, u64::max)
    }

    /// How much the same callers have grown, the heavy ones counting most: from 1 to 2.
    pub fn growth(&self) -> f64 {
        let growth = (self.halves[1] / self.halves[0].max(1.0)).sqrt();
        if growth > 1.1 { growth.min(2.0) } else { 1.0 }
    }

    pub fn histogram(&self) -> Vec<DemandBar> {
        histogram(self.peaks.iter().copied())
    }
}

pub(super) fn median(values: &[u64]) -> u64 {
    let mut values = values.to_vec();
    values.sort_unstable();
    values.get(values.len() / 2).copied().unwrap_or(0)
}

/// A limit for this demand: half as much again, rounded up.
pub fn with_headroom(demand: u64) -> u64 {
    rounded_up(demand as f64 * USUAL_HEADROOM)
}

/// To a number that a person would pick.
pub(super) fn rounded_up(wanted: f64) -> u64 {
    const FRIENDLY: [u64; 16] = [10, 12, 15, 18, 20, 25, 30, 35, 40, 45, 50, 60, 70, 80, 90, 100];
    let wanted = (wanted.ceil() as u64).min(Limit::MAX);
    if wanted < 10 {
        return wanted;
    }
    let unit = 10_u64.pow(wanted.ilog10() - 1);
    FRIENDLY.into_iter().map(|step| step * unit).find(|friendly| *friendly >= wanted).unwrap_or(wanted)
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
