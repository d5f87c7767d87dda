//! What a chart is given to draw.

use crate::format;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    StackedBars,
    /// Stacked bars that touch.
    Histogram,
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
#[derive(Clone, Default, PartialEq)]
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
    /// One for each bucket, unless it is unknown there.
    pub values: Vec<Option<f64>>,
    /// Drawn as a dashed line over the others, to compare them with.
    pub is_reference: bool,
}

impl Series {
    fn new(name: &str, color: Color, values: impl Iterator<Item = Option<f64>>) -> Self {
        Self { name: name.into(), color, values: values.collect(), is_reference: false }
    }

    pub fn counts(name: &str, color: Color, counts: &[i64]) -> Self {
        Self::new(name, color, counts.iter().map(|count| Some(*count as f64)))
    }

    pub fn sparse(name: &str, color: Color, counts: &[Option<i64>]) -> Self {
        Self::new(name, color, counts.iter().map(|count| count.map(|count| count as f64)))
    }

    /// A share of nothing is unknown, not zero.
    pub fn shares(name: &str, color: Color, parts: &[i64], wholes: &[i64]) -> Self {
        Self::new(
            name,
            color,
            parts.iter().zip(wholes).map(|(part, whole)| (*whole > 0).then(|| *part as f64 / *whole as f64)),
        )
    }

    /// A histogram in two colours.
    pub fn around_limit(within: &[i64], over: &[i64]) -> Vec<Self> {
        vec![Self::counts("Within the limit", Color::ALLOWED, within), Self::counts("Over it", Color::REFUSED, over)]
    }

    pub fn reference(self) -> Self {
        Self { is_reference: true, ..self }
    }

    pub(super) fn is_stacked(&self, shape: Shape) -> bool {
        shape != Shape::Lines && !self.is_reference
    }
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

/// A place in the palette.
#[derive(Clone, Copy, PartialEq)]
pub struct Color(usize);

impl Color {
    pub const ALLOWED: Self = Self(0);
    pub const REFUSED: Self = Self(1);
    /// The grey that follows the palette's colours.
    pub const REST: Self = Self(7);

    /// No group has this colour, or the next.
    pub const BLOCKED: Self = Self(8);
    pub const CHALLENGED: Self = Self(9);

    /// For groups. Blue comes last, since elsewhere it means "allowed".
    pub fn nth(index: usize) -> Self {
        if index < Self::REST.0 { Self((index + 1) % Self::REST.0) } else { Self::REST }
    }

    pub(super) fn css(self) -> String {
        format!("var(--series-{})", self.0)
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
            let values = |stacked: bool| {
                self.series
                    .iter()
                    .filter(move |series| series.is_stacked(shape) == stacked)
                    .filter_map(move |series| *series.values.get(index)?)
            };
            values(false).fold(values(true).sum(), f64::max)
        };
        (0..self.buckets.len()).map(height).fold(0.0, f64::max)
    }

    pub(super) fn is_blank(&self) -> bool {
        let is_drawn = |value: &f64| self.unit == Unit::Share || *value > 0.0;
        !self.series.iter().flat_map(|series| &series.values).flatten().any(is_drawn)
    }

    /// One bucket's width, as a percentage of the plot's.
    pub(super) fn bucket_width(&self) -> f64 {
        100.0 / self.buckets.len().max(1) as f64
    }

    pub(super) fn centre(&self, index: usize) -> f64 {
        (index as f64 + 0.5) * self.bucket_width()
    }
}
