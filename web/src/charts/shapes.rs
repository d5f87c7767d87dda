//! The data itself: one SVG path for each series.

use leptos::prelude::*;

use super::{
    ChartData, Series, Shape,
    axis::{Scale, percent},
};

pub fn draw(data: &ChartData, shape: Shape, scale: Scale) -> AnyView {
    let mut floors = vec![0.0; data.buckets.len()];
    let paths = data.series.iter().map(|series| {
        let (class, path) = match shape {
            _ if series.is_reference => ("line reference", line(data, series, scale)),
            Shape::StackedBars => ("bars", bars(data, series, scale, 0.76, &mut floors)),
            Shape::Histogram => ("bars", bars(data, series, scale, 0.94, &mut floors)),
            Shape::Lines => ("line", line(data, series, scale)),
        };
        view! { <path class=class d=path style:color=series.color.css() /> }
    });
    view! {
        <svg viewBox="0 0 100 100" preserveAspectRatio="none" overflow="visible">
            {paths.collect_view()}
        </svg>
    }
    .into_any()
}

/// Draws a series on top of `floors`, and raises them. `fill` is the share of its bucket that a bar takes.
fn bars(data: &ChartData, series: &Series, scale: Scale, fill: f64, floors: &mut [f64]) -> String {
    let width = data.bucket_width() * fill;
    let bar = |(index, (value, floor)): (usize, (&Option<f64>, &mut f64))| {
        let (left, bottom) = (data.centre(index) - width / 2.0, scale.y(*floor));
        *floor += value.unwrap_or_default();
        format!("M{left:.3} {bottom:.3}V{:.3}h{width:.3}V{bottom:.3}z", scale.y(*floor))
    };
    series.values.iter().zip(floors).enumerate().map(bar).collect()
}

fn line(data: &ChartData, series: &Series, scale: Scale) -> String {
    let point = |(index, value): (usize, &Option<f64>)| {
        let place = format!("{:.3} {:.3}", data.centre(index), scale.y((*value)?));
        // After a gap the line starts afresh, and `h0` makes a dot of a point that stands alone.
        let continues = index > 0 && series.values[index - 1].is_some();
        Some(if continues { format!("L{place}") } else { format!("M{place}h0") })
    };
    series.values.iter().enumerate().filter_map(point).collect()
}

/// The band behind the bucket that is being read.
pub fn cursor(data: &ChartData, index: usize) -> AnyView {
    let width = data.bucket_width();
    view! { <rect class="cursor" x=percent(index as f64 * width) width=percent(width) height="100%" /> }.into_any()
}
