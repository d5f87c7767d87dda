//! The scale, and what is drawn behind and over the data: grid, labels and marks.

use leptos::prelude::*;

use super::{ChartData, Unit};

/// A vertical scale from zero, in round steps.
#[derive(Clone, Copy)]
pub struct Scale {
    step: f64,
    steps: u32,
}

impl Scale {
    pub fn covering(peak: f64, unit: Unit) -> Self {
        let smallest_step = if unit == Unit::Count { 1.0 } else { 0.001 };
        let rough = (peak / 5.0).max(smallest_step);
        let magnitude = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|factor| factor * magnitude).into_iter().find(|step| *step >= rough);
        let step = step.unwrap_or(10.0 * magnitude);
        Self { step, steps: ((peak / step).ceil() as u32).max(2) }
    }

    /// For a chart without labels, which need not end at a round number.
    pub fn ending_at(peak: f64) -> Self {
        Self { step: peak.max(1.0), steps: 1 }
    }

    /// A value's distance from the top, as a percentage of the plot's height.
    pub fn y(self, value: f64) -> f64 {
        100.0 - 100.0 * value / (self.step * f64::from(self.steps))
    }
}

pub fn percent(value: f64) -> String {
    format!("{value:.3}%")
}

pub fn draw(data: &ChartData, scale: Scale) -> AnyView {
    let grid = (0..=scale.steps).map(|index| {
        let value = scale.step * f64::from(index);
        let y = percent(scale.y(value));
        view! {
            <line class="grid" x1="0" x2="100%" y1=y.clone() y2=y.clone() />
            <text x="-8" y=y dy="4" text-anchor="end">
                {data.unit.brief(value)}
            </text>
        }
    });
    let ticks = data.buckets.iter().enumerate().filter_map(|(index, bucket)| {
        let (tick, x) = (bucket.tick.clone()?, percent(data.centre(index)));
        Some(view! {
            <text class="tick" x=x y="100%" dy="18" text-anchor="middle">
                {tick}
            </text>
        })
    });
    view! {
        <g>{grid.collect_view()}</g>
        <g>{ticks.collect_view()}</g>
    }
    .into_any()
}

pub fn draw_marks(data: &ChartData) -> AnyView {
    /// Roughly, as a share of the plot's width. Of two labels that would overlap, the later is shown.
    const LETTER_WIDTH: f64 = 0.02;
    let marks = data.marks.iter().enumerate().map(|(index, mark)| {
        let crowded = data.marks[index + 1..].iter().any(|later| {
            (later.position - mark.position).abs() < LETTER_WIDTH * (later.label.len() + mark.label.len()) as f64 / 2.0
        });
        let x = percent(100.0 * mark.position);
        view! {
            <g class="mark">
                <line x1=x.clone() x2=x.clone() y1="0" y2="100%" />
                <text x=x y="-4" text-anchor="middle">
                    {(!crowded).then(|| mark.label.clone())}
                </text>
            </g>
        }
    });
    marks.collect_view().into_any()
}
