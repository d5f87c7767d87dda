//! The days that a report covers.

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, NaiveTime, Utc};

/// Whole days in UTC, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub first_day: NaiveDate,
    pub last_day: NaiveDate,
}

impl Period {
    pub fn quarter_around(day: NaiveDate) -> Self {
        let first_day = day - Days::new(day.day0().into()) - Months::new(day.month0() % 3);
        Self { first_day, last_day: first_day + Months::new(3) - Days::new(1) }
    }

    /// Such as `2027-Q1`, if this is a calendar quarter.
    pub fn quarter(self) -> Option<String> {
        let name = || format!("{}-Q{}", self.first_day.year(), self.first_day.quarter());
        (self == Self::quarter_around(self.first_day)).then(name)
    }

    /// The quarter before a quarter, or else as many days before.
    pub fn previous(self) -> Self {
        let last_day = self.first_day - Days::new(1);
        match self.quarter() {
            Some(_) => Self::quarter_around(last_day),
            None => Self { first_day: self.first_day - Days::new(self.days()), last_day },
        }
    }

    pub fn days(self) -> u64 {
        (self.end() - self.start()).num_days().unsigned_abs()
    }

    pub fn start(self) -> DateTime<Utc> {
        self.first_day.and_time(NaiveTime::MIN).and_utc()
    }

    /// The midnight after its last day.
    pub fn end(self) -> DateTime<Utc> {
        (self.last_day + Days::new(1)).and_time(NaiveTime::MIN).and_utc()
    }
}
