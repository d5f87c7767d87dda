//! A chart small enough for a row.

use leptos::prelude::*;

use super::{Bucket, ChartData, Series, Shape, axis::Scale, shapes};

/// Stacked bars without axes. It is decoration: the figures belong beside it, as text.
pub fn sparkline(series: Vec<Series>) -> AnyView {
    let count = series.first().map_or(0, |series| series.values.len());
    let data = ChartData { buckets: vec![Bucket::default(); count], series, ..ChartData::default() };
    let scale = Scale::ending_at(data.peak(Shape::Histogram));
    view! {
        <svg class="sparkline" aria-hidden="true">
            {shapes::draw(&data, Shape::Histogram, scale)}
        </svg>
    }
    .into_any()
}
