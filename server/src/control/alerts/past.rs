//! Reads a signal's history from the hourly counts.

use super::life::Signal;
use crate::{
    control::{micros, time},
    http::Result,
};
use analysis::anomaly::{LOOK_BACK, Past, Reading};
use api::{AlertKind, LoginCounts};
use chrono::{DateTime, TimeDelta, Utc};
use policy::Micros;
use sqlx::PgPool;

/// By then the baseline has learned an accepted level.
const ACCEPTED_FOR: TimeDelta = TimeDelta::days(7);

#[derive(sqlx::FromRow)]
struct LoginHour {
    at: DateTime<Utc>,
    #[sqlx(flatten)]
    counts: LoginCounts,
}

#[derive(sqlx::FromRow)]
struct EarlierAlert {
    opened_at: DateTime<Utc>,
    resolved_at: Option<DateTime<Utc>>,
    /// The level, if it was accepted as normal.
    accepted: Option<f64>,
}

pub(super) fn reading(hits: i64, of: i64) -> Reading {
    Reading { hits: hits as u64, of: of as u64 }
}

pub(super) fn login_reading(counts: &LoginCounts) -> Reading {
    reading(counts.hostile(), counts.hostile() + counts.successes)
}

impl Signal<'_> {
    pub async fn past(&self, db: &PgPool, now: DateTime<Utc>) -> Result<Past> {
        let needed: Vec<_> = Past::hours_needed(micros(now)).into_iter().map(time).collect();
        let hours = if self.kind == AlertKind::LoginFailures {
            self.login_hours(db, &needed).await?
        } else {
            self.traffic_hours(db, &needed).await?
        };
        self.past_of(db, hours, now).await
    }

    /// Completes the hours with what the signal's earlier alerts say of them.
    pub async fn past_of(&self, db: &PgPool, hours: Vec<(DateTime<Utc>, Reading)>, now: DateTime<Utc>) -> Result<Past> {
        let query = sqlx::query_as(
            "SELECT opened_at, resolved_at, CASE WHEN accepted THEN worst END AS accepted FROM alerts
             WHERE tenant_id = $1 AND kind = $2 AND subject = $3 AND coalesce(resolved_at > $4, true) ORDER BY id",
        );
        let query = query.bind(self.tenant.id).bind(self.kind).bind(self.subject).bind(time(micros(now) - LOOK_BACK));
        let alerts: Vec<EarlierAlert> = query.fetch_all(db).await?;
        let mut past =
            Past { hours: hours.into_iter().map(|(at, hour)| (micros(at), hour)).collect(), ..Past::default() };
        for EarlierAlert { opened_at, resolved_at, accepted } in alerts {
            match accepted {
                Some(_) => past.accepted = accepted.filter(|_| resolved_at > Some(now - ACCEPTED_FOR)),
                None => past.troubled.push(micros(opened_at)..resolved_at.map_or(Micros::MAX, micros)),
            }
        }
        Ok(past)
    }

    async fn login_hours(&self, db: &PgPool, needed: &[DateTime<Utc>]) -> Result<Vec<(DateTime<Utc>, Reading)>> {
        let query = sqlx::query_as(
            "WITH own AS NOT MATERIALIZED (SELECT * FROM login_counts WHERE tenant_id = $1 AND grain = 3600 AND login = $2)
             SELECT * FROM own WHERE at = ANY($3::timestamptz[] || (SELECT min(at) FROM own))",
        );
        let hours: Vec<LoginHour> = query.bind(self.tenant.id).bind(self.subject).bind(needed).fetch_all(db).await?;
        Ok(hours.iter().map(|hour| (hour.at, login_reading(&hour.counts))).collect())
    }

    async fn traffic_hours(&self, db: &PgPool, needed: &[DateTime<Utc>]) -> Result<Vec<(DateTime<Utc>, Reading)>> {
        let requests = "allowed + limited + blocked + challenged + unavailable";
        let (shape, hits, of) = match self.kind {
            AlertKind::RefusalRate => {
                (2, "CASE WHEN route = $4 THEN limited END", format!("CASE WHEN route = $4 THEN {requests} END"))
            }
            AlertKind::LayerShare => (1, "CASE WHEN layer = $4 THEN limited END", "limited".into()),
            _ => (0, requests, requests.into()),
        };
        // Only our own fixed words go into the text.
        let query = sqlx::query_as(sqlx::AssertSqlSafe(format!(
            "WITH own AS NOT MATERIALIZED (SELECT * FROM counts WHERE tenant_id = $1 AND grain = 3600 AND shape = $2)
             SELECT at, coalesce(sum({hits}), 0)::bigint, coalesce(sum({of}), 0)::bigint FROM own
             WHERE at = ANY($3::timestamptz[] || (SELECT min(at) FROM own)) GROUP BY at"
        )));
        let hours: Vec<(_, i64, i64)> =
            query.bind(self.tenant.id).bind(shape).bind(needed).bind(self.subject).fetch_all(db).await?;
        Ok(hours.into_iter().map(|(at, hits, of)| (at, reading(hits, of))).collect())
    }
}
