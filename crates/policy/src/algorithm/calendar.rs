//! The boundaries of fixed windows.

use crate::{Micros, SECOND, Window};
use chrono::{DateTime, Datelike, Days, Months, NaiveDate, NaiveTime, TimeDelta, TimeZone};
use std::ops::Range;

#[cfg(not(feature = "timezones"))]
use chrono::{Utc as Tz, Utc as UTC};
#[cfg(feature = "timezones")]
use chrono_tz::{Tz, UTC};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Zone(Tz);

impl Zone {
    /// The zone of a checked name; UTC without one.
    pub fn named(name: Option<&str>) -> Self {
        Self(name.and_then(Self::look_up).unwrap_or(UTC))
    }

    #[cfg(feature = "timezones")]
    fn look_up(name: &str) -> Option<Tz> {
        Tz::from_str_insensitive(name).ok()
    }

    #[cfg(not(feature = "timezones"))]
    fn look_up(_: &str) -> Option<Tz> {
        Some(UTC)
    }

    pub(crate) fn checked_name(name: &str) -> Result<String, String> {
        Self::look_up(name)
            .map(|_| name.into())
            .ok_or_else(|| "must be an IANA time zone such as Europe/Berlin or UTC".into())
    }

    fn date_at(self, now: Micros) -> NaiveDate {
        DateTime::from_timestamp_micros(now as i64).unwrap_or_default().with_timezone(&self.0).date_naive()
    }

    /// Midnight or, where the clocks skip it, the first time after it.
    fn start_of(self, date: NaiveDate) -> Micros {
        let midnight = date.and_time(NaiveTime::MIN);
        let first = (0..=96).find_map(|quarters| {
            self.0.from_local_datetime(&(midnight + TimeDelta::minutes(15 * quarters))).earliest()
        });
        first.map_or(0, |start| start.timestamp_micros().max(0) as Micros)
    }
}

/// The succession of a fixed rule's windows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Period {
    /// Multiples of this length since the epoch.
    Every(Micros),
    /// Runs of so many local days. Weeks begin on Monday.
    Days(u16, Zone),
    Month(Zone),
}

impl Period {
    pub(crate) fn of(window: Window, zone: Zone) -> Self {
        match window {
            Window::Month => Self::Month(zone),
            Window::Seconds(seconds) if seconds.is_multiple_of(Window::DAY) => {
                Self::Days((seconds / Window::DAY) as u16, zone)
            }
            Window::Seconds(seconds) => Self::Every(Micros::from(seconds) * SECOND),
        }
    }

    /// Tells the window that holds this instant from all others. A date's is the same in every zone.
    pub fn number(self, now: Micros) -> u64 {
        match self {
            Self::Every(length) => now / length,
            Self::Days(days, zone) => (zone.date_at(now).num_days_from_ce() - 1) as u64 / u64::from(days),
            Self::Month(zone) => {
                let today = zone.date_at(now);
                today.year() as u64 * 12 + u64::from(today.month0())
            }
        }
    }

    /// The window that holds this instant.
    pub fn around(self, now: Micros) -> Range<Micros> {
        match self {
            Self::Every(length) => now - now % length..now - now % length + length,
            Self::Days(days, zone) => {
                let today = zone.date_at(now);
                // Day 1 of the common era was a Monday.
                let first = today - Days::new((today.num_days_from_ce() - 1) as u64 % u64::from(days));
                zone.start_of(first)..zone.start_of(first + Days::new(days.into()))
            }
            Self::Month(zone) => {
                let today = zone.date_at(now);
                let first = today - Days::new(today.day0().into());
                zone.start_of(first)..zone.start_of(first + Months::new(1))
            }
        }
    }
}
