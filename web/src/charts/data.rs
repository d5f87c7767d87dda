//! What a chart is given to draw.

use crate::format;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    StackedBars,
    Lines,
}

#[derive(Clone, Default, PartialEq)]
pub struct ChartData {
    pub buckets: Vec<Bucket>,
    pub series: Vec<Series>,
    pub marks: Vec<Mark>,
    pub unit: Unit,
}

/// One step along the horizontal axis.
#[derive(Clone, PartialEq)]
pub struct Bucket {
    /// The tooltip's heading.
    pub label: String,
    /// The label under the axis, for the few buckets that have one.
    pub tick: Option<String>,
}

#[derive(Clone, PartialEq)]
pub struct Series {
    pub name: String,
    pub color: Color,
    /// One for each bucket.
    pub values: Vec<f64>,
}

/// A labelled vertical line.
#[derive(Clone, PartialEq)]
pub struct Mark {
    /// From 0 at the left edge to 1 at the right.
    pub position: f64,
    pub label: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Unit {
    #[default]
    Count,
    /// A fraction, shown as a percentage.
    Share,
}

/// A place in the palette. Those past its end share one grey.
#[derive(Clone, Copy, PartialEq)]
pub struct Color(pub usize);

impl Color {
    pub const PALETTE_SIZE: usize = 7;

    pub(super) fn css(self) -> String {
        if self.0 < Self::PALETTE_SIZE { format!("var(--series-{})", self.0) } else { "var(--series-rest)".into() }
    }
}

impl Unit {
    pub(super) fn exact(self, value: f64) -> String {
        match self {
            Self::Count => format::count(value.round() as u64),
            Self::Share => format::percent(value),
        }
    }

    pub(super) fn brief(self, value: f64) -> String {
        match self {
            Self::Count => format::compact(value),
            Self::Share => format::percent(value),
        }
    }
}

impl ChartData {
    /// The height of the tallest bar, or of the highest point.
    pub(super) fn peak(&self, shape: Shape) -> f64 {
        let height = |index: usize| {
            let values = self.series.iter().map(|series| series.values[index]);
            if shape == Shape::Lines { values.fold(0.0, f64::max) } else { values.sum() }
        };
        (0..self.buckets.len()).map(height).fold(0.0, f64::max)
    }

    pub(super) fn is_blank(&self) -> bool {
        self.peak(Shape::Lines) == 0.0
    }

    /// One bucket's width, as a percentage of the plot's.
    pub(super) fn bucket_width(&self) -> f64 {
        100.0 / self.buckets.len().max(1) as f64
    }

    pub(super) fn centre(&self, index: usize) -> f64 {
        (index as f64 + 0.5) * self.bucket_width()
    }
}
