//! The span of time to which a limit applies.

use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::{fmt, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr)]
pub enum Window {
    Seconds(u32),
    /// A calendar month in the policy's time zone.
    Month,
}

/// Largest first: length, symbol and name.
const UNITS: [(u32, &str, &str); 4] =
    [(Window::DAY, "d", "day"), (3600, "h", "hour"), (60, "m", "minute"), (1, "s", "second")];

const EXAMPLES: &str = "must be a duration such as 30s, 1m, 1h or 1d, or `month`";

impl Window {
    pub const MINUTE: Self = Self::Seconds(60);
    pub(crate) const DAY: u32 = 86_400;
    const MAX: u32 = 366 * Self::DAY;

    /// The length in seconds, taking a month as 30 days. For comparing rules, not for counting.
    pub fn nominal_seconds(self) -> u32 {
        match self {
            Self::Seconds(seconds) => seconds,
            Self::Month => 30 * Self::DAY,
        }
    }

    /// "1 minute", "36 hours".
    pub fn length_in_words(self) -> String {
        let (count, _, name) = in_largest_unit(self.nominal_seconds());
        crate::review::count_in_words(count.into(), name)
    }

    /// "a minute", "an hour", "every 10 seconds": what follows a limit in a sentence.
    pub fn in_words(self) -> String {
        let Self::Seconds(seconds) = self else { return "a month".into() };
        match in_largest_unit(seconds) {
            (1, _, "hour") => "an hour".into(),
            (1, _, name) => format!("a {name}"),
            (count, _, name) => format!("every {count} {name}s"),
        }
    }
}

fn in_largest_unit(seconds: u32) -> (u32, &'static str, &'static str) {
    let (length, symbol, name) = UNITS.into_iter().find(|unit| seconds.is_multiple_of(unit.0)).unwrap_or(UNITS[3]);
    (seconds / length, symbol, name)
}

fn unit_seconds(unit: &str) -> Result<u32, String> {
    if unit == "M" {
        return Err("`M` could mean minutes or months; write `m` or `month`".into());
    }
    match unit.to_ascii_lowercase().as_str() {
        "s" | "sec" | "secs" | "second" | "seconds" => Ok(1),
        "m" | "min" | "mins" | "minute" | "minutes" => Ok(60),
        "h" | "hr" | "hrs" | "hour" | "hours" | "hourly" => Ok(3600),
        "d" | "day" | "days" | "daily" => Ok(Window::DAY),
        "w" | "week" | "weeks" | "weekly" => Ok(7 * Window::DAY),
        "ms" => Err("must be whole seconds, from 1s".into()),
        _ => Err(EXAMPLES.into()),
    }
}

/// Adds up terms such as `1h 30m`. A lone number is seconds, and a lone unit is one of it.
fn total_seconds(text: &str) -> Result<f64, String> {
    if text.bytes().all(|b| b.is_ascii_digit()) {
        return text.parse().map_err(|_| EXAMPLES.into());
    }
    if text.bytes().all(|b| b.is_ascii_alphabetic()) {
        return unit_seconds(text).map(f64::from);
    }
    let (mut rest, mut total) = (text, 0.0);
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c: char| c.is_ascii_alphabetic()).ok_or(EXAMPLES)?);
        let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(tail.len()));
        let number = number.trim().parse().ok().filter(|number: &f64| *number >= 0.0).ok_or(EXAMPLES)?;
        total += number * f64::from(unit_seconds(unit)?);
        rest = tail;
    }
    Ok(total)
}

impl FromStr for Window {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if matches!(text.to_ascii_lowercase().replace(' ', "").as_str(), "month" | "monthly" | "1month" | "1mo") {
            return Ok(Self::Month);
        }
        match total_seconds(text)? {
            seconds if seconds > f64::from(Self::MAX) => Err("must be at most 366 days".into()),
            seconds if seconds < 1.0 || (seconds - seconds.round()).abs() > 1e-6 => {
                Err("must be whole seconds, from 1s".into())
            }
            seconds => Ok(Self::Seconds(seconds.round() as u32)),
        }
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Seconds(seconds) = self else { return f.write_str("month") };
        let (count, symbol, _) = in_largest_unit(*seconds);
        write!(f, "{count}{symbol}")
    }
}
