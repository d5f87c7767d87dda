//! A histogram of callers' peaks on a logarithmic axis, with a limit drawn over it.

use api::DemandBar;
use leptos::prelude::*;

use crate::{
    charts::{Bucket, Chart, ChartData, Mark, Series, Shape, Unit},
    format,
};

/// Round numbers, about evenly spaced on a logarithmic axis, in tenths of a power of ten.
const STEPS: [u64; 10] = [10, 12, 15, 20, 25, 30, 40, 50, 60, 80];

#[derive(Clone)]
pub struct Demand {
    bars: Vec<DemandBar>,
    /// The top of each bin. They are also the limits that dragging can choose.
    pub edges: Vec<u64>,
}

impl Demand {
    /// With bins that reach a little past both the highest peak and `limit`.
    pub fn new(bars: Vec<DemandBar>, limit: u64) -> Self {
        let top = bars.last().map_or(0, |bar| bar.peak).max(limit).max(5).saturating_mul(2);
        let all = (0..16).flat_map(|power| STEPS.map(|step| step * 10u64.pow(power) / 10));
        let mut edges: Vec<_> = all.take_while(|edge| *edge <= top).collect();
        edges.dedup();
        Self { bars, edges }
    }

    /// How many of the observed a limit would refuse, and how many there are.
    pub fn over(&self, limit: u64) -> (u64, u64) {
        let over = self.bars.iter().filter(|bar| bar.peak > limit);
        (over.map(|bar| bar.count).sum(), self.bars.iter().map(|bar| bar.count).sum())
    }

    /// How many whole bins a limit lets through.
    pub fn bins_within(&self, limit: u64) -> usize {
        self.edges.partition_point(|edge| *edge <= limit)
    }

    /// The highest limit that lets only so many bins through.
    pub fn limit_after(&self, bins: usize) -> u64 {
        bins.checked_sub(1).map_or(0, |last| self.edges[last])
    }

    fn mark(&self, label: String, limit: u64) -> Mark {
        let bins = self.bins_within(limit);
        let floor = self.limit_after(bins);
        let part = self.edges.get(bins).map_or(0.0, |ceiling| format::share(limit - floor, ceiling - floor));
        Mark { position: (bins as f64 + part) / self.edges.len() as f64, label }
    }

    fn bucket(&self, bin: usize) -> Bucket {
        let (least, most) = (self.limit_after(bin) + 1, self.edges[bin]);
        let label = match least == most {
            true => format!("A peak of {}", format::count(most)),
            false => format!("Peaks of {} to {}", format::count(least), format::count(most)),
        };
        let is_landmark = matches!(most.to_string().trim_end_matches('0'), "1" | "3");
        Bucket { label, tick: is_landmark.then(|| format::compact(most as f64)) }
    }

    fn chart(&self, limit: u64, current: Option<u64>) -> ChartData {
        let mut sides = [vec![0; self.edges.len()], vec![0; self.edges.len()]];
        for bar in &self.bars {
            let bin = self.bins_within(bar.peak.saturating_sub(1)).min(self.edges.len() - 1);
            sides[usize::from(bar.peak > limit)][bin] += bar.count as i64;
        }
        let now = current.filter(|now| *now != limit).map(|now| self.mark(format!("Now {}", format::count(now)), now));
        ChartData {
            buckets: (0..self.edges.len()).map(|bin| self.bucket(bin)).collect(),
            series: Series::around_limit(&sides[0], &sides[1]),
            marks: now.into_iter().chain([self.mark(format::count(limit), limit)]).collect(),
            unit: Unit::Count,
        }
    }
}

#[component]
pub fn DemandChart(
    demand: StoredValue<Demand>,
    /// Peaks above this are drawn as refused.
    #[prop(into)]
    limit: Signal<u64>,
    /// The limit in force, for comparison.
    current: Option<u64>,
) -> impl IntoView {
    let data = Memo::new(move |_| demand.read_value().chart(limit.get(), current));
    view! { <Chart label="Peak demand" shape=Shape::Histogram data /> }
}
