//! Times as logs write them. One without a zone is UTC.

use chrono::{
    DateTime, FixedOffset, NaiveDateTime,
    format::{self, Item, Parsed, StrftimeItems},
};
use foldhash::HashMap;
use policy::{Micros, SECOND};
use std::{ops::Range, sync::LazyLock};

/// 1980 to 2200, in seconds. Anything else is some other number.
const PLAUSIBLE: Range<f64> = 315e6..7258e6;

static COMMON: LazyLock<Vec<Item>> = LazyLock::new(|| StrftimeItems::new("%d/%b/%Y:%H:%M:%S%.f %z").collect());

const MAX_REMEMBERED: usize = 1024;

/// Remembers recent dates, because lines repeat them and reading one is slow.
#[derive(Debug, Default)]
pub(super) struct Times(HashMap<Box<str>, Micros>);

impl Times {
    pub fn read(&mut self, text: &str) -> Result<Micros, String> {
        if let Some(at) = self.0.get(text) {
            return Ok(*at);
        }
        if let Some(at) = since_epoch(text) {
            return Ok(at);
        }
        let at = written(text).ok_or_else(|| {
            let text: String = text.chars().take(40).collect();
            format!("{text:?} is not a time; write it as 2026-01-31T12:00:00Z, or as seconds since 1970")
        })?;
        if self.0.len() == MAX_REMEMBERED {
            self.0.clear();
        }
        self.0.insert(text.into(), at);
        Ok(at)
    }
}

/// Dates in numbers alone are read only year first, since 01/02 could be either month.
fn written(text: &str) -> Option<Micros> {
    let mut common = Parsed::new();
    let zoned = format::parse(&mut common, text, COMMON.iter()).and_then(|()| common.to_datetime());
    let zoned = zoned.or_else(|_| text.parse::<DateTime<FixedOffset>>());
    let unzoned = || {
        let forms = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y/%m/%d %H:%M:%S%.f"];
        forms.into_iter().find_map(|form| NaiveDateTime::parse_from_str(text, form).ok())
    };
    let at = zoned.ok().map(|at| at.naive_utc()).or_else(unzoned)?.and_utc();
    PLAUSIBLE.contains(&(at.timestamp() as f64)).then_some(at.timestamp_micros() as Micros)
}

/// Seconds, milliseconds, microseconds or nanoseconds: only one of them can be plausible.
fn since_epoch(text: &str) -> Option<Micros> {
    let number: f64 = text.parse().ok()?;
    let seconds = [1.0, 1e3, 1e6, 1e9].into_iter().map(|unit| number / unit).find(|at| PLAUSIBLE.contains(at))?;
    Some((seconds * SECOND as f64).round() as Micros)
}
