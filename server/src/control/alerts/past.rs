//! Reads a signal's history from the hourly counts.

use super::life::Signal;
use crate::error::Result;
use analysis::anomaly::{LOOK_BACK, Past, Reading};
use api::{AlertKind, Dimension, LoginCounts};
use chrono::TimeDelta;
use db::{
    Db,
    alerts::Earlier,
    counts::Hour,
    time::{Time, from_micros, span_of, to_micros},
};
use policy::Micros;

/// By then the baseline has learned an accepted level.
const ACCEPTED_FOR: TimeDelta = TimeDelta::days(7);

pub(super) fn reading(hits: i64, of: i64) -> Reading {
    Reading { hits: hits as u64, of: of as u64 }
}

pub(super) fn login_reading(counts: &LoginCounts) -> Reading {
    reading(counts.hostile(), counts.hostile() + counts.successes)
}

impl Signal<'_> {
    pub async fn past(&self, db: &Db, now: Time) -> Result<Past> {
        let needed: Vec<_> = Past::hours_needed(to_micros(now)).into_iter().map(from_micros).collect();
        let (by, read): (_, fn(&Hour) -> Reading) = match self.kind {
            AlertKind::LoginFailures => {
                let hours = db::login_counts::hours(db, self.tenant.id, self.subject, &needed).await?;
                return self.past_of(db, hours.iter().map(|hour| (hour.at, login_reading(&hour.counts))), now).await;
            }
            AlertKind::RefusalRate => (Some(Dimension::Route), |hour| reading(hour.own_limited, hour.own_requests)),
            AlertKind::LayerShare => (Some(Dimension::Layer), |hour| reading(hour.own_limited, hour.limited)),
            _ => (None, |hour| reading(hour.own_requests, hour.own_requests)),
        };
        let hours = db::counts::hours(db, self.tenant.id, by.map(|by| (by, self.subject)), &needed).await?;
        self.past_of(db, hours.iter().map(|hour| (hour.at, read(hour))), now).await
    }

    /// Completes the hours with what the signal's earlier alerts say of them.
    pub async fn past_of(&self, db: &Db, hours: impl IntoIterator<Item = (Time, Reading)>, now: Time) -> Result<Past> {
        let hours = hours.into_iter().map(|(at, hour)| (to_micros(at), hour)).collect();
        let mut past = Past { hours, ..Past::default() };
        let alerts = db::alerts::since(db, self.tenant.id, self.kind, self.subject, now - span_of(LOOK_BACK)).await?;
        for Earlier { opened_at, resolved_at, accepted, worst } in alerts {
            if accepted {
                past.accepted = worst.filter(|_| resolved_at > Some(now - ACCEPTED_FOR));
            } else {
                past.troubled.push(to_micros(opened_at)..resolved_at.map_or(Micros::MAX, to_micros));
            }
        }
        Ok(past)
    }
}
