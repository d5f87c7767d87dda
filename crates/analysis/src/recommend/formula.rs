//! From peaks to a limit. `docs/tuning.md` publishes this formula; change them together.

use policy::Limit;

/// A peak is a far outlier if its logarithm lies more than this many spreads above the median's.
const FENCE_SPREADS: f64 = 3.0;
/// Makes the median absolute deviation comparable to a normal distribution's standard deviation.
const MAD_TO_SIGMA: f64 = 1.4826;

/// Most callers often have the very same peak, which would make an outlier of everybody else.
pub(crate) const LEAST_SPREAD_OF_CALLERS: f64 = 1.0;
/// The sum of many callers varies far less from day to day than they do from each other.
pub(crate) const LEAST_SPREAD_OF_TOTALS: f64 = 0.35;

/// The highest peak that is no far outlier. Abusers cannot move it by being heavier, only by being many.
pub(crate) fn fence(peaks: impl IntoIterator<Item = u64>, least_spread: f64) -> u64 {
    let logs: Vec<f64> = peaks.into_iter().map(|peak| (peak.max(1) as f64).ln()).collect();
    let centre = lower_median(logs.clone());
    let spread = MAD_TO_SIGMA * lower_median(logs.iter().map(|log| (log - centre).abs()).collect());
    (centre + FENCE_SPREADS * spread.max(least_spread)).exp() as u64
}

/// Of two callers, the lighter sets the norm.
fn lower_median(mut values: Vec<f64>) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}

/// The peaks up to a fence.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fit {
    pub median: u64,
    pub p99: u64,
}

impl Fit {
    pub fn of(peaks: impl IntoIterator<Item = u64>, fence: u64) -> Self {
        let mut kept: Vec<u64> = peaks.into_iter().filter(|peak| *peak <= fence).collect();
        kept.sort_unstable();
        let percentile =
            |nth: usize| kept.get((kept.len() * nth).div_ceil(100).saturating_sub(1)).copied().unwrap_or(0);
        Self { median: percentile(50), p99: percentile(99) }
    }

    pub fn limit(self) -> u64 {
        with_headroom(self.p99.max(1))
    }
}

/// A limit for this demand: half as much again, rounded up to a number that a person would pick.
pub fn with_headroom(demand: u64) -> u64 {
    const FRIENDLY: [u64; 16] = [10, 12, 15, 18, 20, 25, 30, 35, 40, 45, 50, 60, 70, 80, 90, 100];
    let wanted = demand.saturating_add(demand.div_ceil(2)).min(Limit::MAX);
    if wanted < 10 {
        return wanted;
    }
    let unit = 10_u64.pow(wanted.ilog10() - 1);
    FRIENDLY.into_iter().map(|step| step * unit).find(|friendly| *friendly >= wanted).unwrap_or(wanted)
}
