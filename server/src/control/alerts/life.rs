//! An alert's life. Postgres admits one open alert for a signal, and each step takes effect only
//! for the control plane that gets there first, so its webhooks go out once.

use super::{delivery, message::Event};
use crate::{
    control::{Control, change::Change, logins::switch, micros},
    http::{Actor, Result, TenantRef},
};
use analysis::anomaly::{self, Finding, Level};
use api::{Alert, AlertEventKind, AlertKind};
use chrono::{DateTime, Utc};
use sqlx::{PgExecutor, PgPool};

/// A flood on a tenant with many endpoints must not page its people for each.
const MAX_OPEN_OF_A_KIND: i64 = 10;

/// One thing that is watched.
#[derive(Clone, Copy)]
pub(super) struct Signal<'a> {
    pub tenant: &'a TenantRef,
    pub kind: AlertKind,
    pub subject: &'a str,
}

/// What one look at a signal showed.
pub(super) struct Sighting {
    pub level: Level,
    pub summary: String,
    pub finding: Option<Finding>,
    /// While its alert is open, its login is to challenge.
    pub challenges: bool,
}

impl Sighting {
    /// A signal that cannot be judged is normal.
    pub fn of(kind: AlertKind, finding: Option<Finding>) -> Self {
        let summary = finding.map(|finding| anomaly::summary(kind, &finding)).unwrap_or_default();
        Self { level: finding.map_or(Level::Normal, |finding| finding.level), summary, finding, challenges: false }
    }
}

#[derive(sqlx::FromRow)]
pub(super) struct Open {
    id: i64,
    pub tenant_id: i64,
    pub kind: AlertKind,
    pub subject: String,
    worst: Option<f64>,
    challenging: bool,
    raised_at: DateTime<Utc>,
}

pub(super) enum Ending<'a> {
    Calm,
    /// With the words for the timeline.
    Accepted(&'a str),
}

/// Of one tenant or all, and of one kind or all.
pub(super) async fn open_alerts(db: &PgPool, tenant: Option<i64>, kind: Option<AlertKind>) -> Result<Vec<Open>> {
    let query = sqlx::query_as(
        "SELECT * FROM alerts WHERE resolved_at IS NULL AND tenant_id = coalesce($1, tenant_id) AND kind = coalesce($2, kind)",
    );
    Ok(query.bind(tenant).bind(kind).fetch_all(db).await?)
}

impl Signal<'_> {
    pub fn among<'o>(&self, open: &'o [Open]) -> Option<&'o Open> {
        open.iter().find(|own| (own.tenant_id, own.kind, &*own.subject) == (self.tenant.id, self.kind, self.subject))
    }

    /// Opens, follows or resolves the signal's alert.
    pub async fn observe(
        &self,
        control: &Control,
        open: Option<&Open>,
        seen: &Sighting,
        now: DateTime<Utc>,
    ) -> Result<()> {
        let actor = Actor::system("Tidegate");
        let in_turn = async |step: Step| {
            let taken = control.change_as(&actor, async |change| {
                change.enter(self.tenant).await?;
                match step {
                    Step::Open => self.open(control, change, seen, now).await,
                    Step::Switch(id) => self.switch(change, id, seen.challenges).await,
                    Step::Resolve(id) => resolve(control, change, id, now, Ending::Calm).await,
                }
            });
            taken.await
        };
        let Some(open) = open else {
            return if seen.level == Level::Anomalous { in_turn(Step::Open).await } else { Ok(()) };
        };
        self.follow(&control.db, open, seen, now).await?;
        if seen.level == Level::Normal && micros(now) >= micros(open.raised_at) + anomaly::calm_period(self.kind) {
            in_turn(Step::Resolve(open.id)).await
        } else if open.challenging != seen.challenges {
            in_turn(Step::Switch(open.id)).await
        } else {
            Ok(())
        }
    }

    async fn open(
        &self,
        control: &Control,
        change: &mut Change<'_>,
        seen: &Sighting,
        now: DateTime<Utc>,
    ) -> Result<()> {
        // A sighting from before the last alert's end is out of date.
        let insert = sqlx::query_as(
            "INSERT INTO alerts (tenant_id, kind, subject, title, summary, unit, usual, worst, latest, noted, opened_at, raised_at)
             SELECT $1, $2, $3, $4, $5, $6, $7, $8, $8, $8, $9, $9
             WHERE NOT EXISTS (SELECT FROM alerts WHERE tenant_id = $1 AND kind = $2 AND subject = $3 AND resolved_at >= $9)
                AND ($2 = 'login_failures' OR (SELECT count(*) FROM alerts WHERE tenant_id = $1 AND kind = $2 AND resolved_at IS NULL) < $10)
             ON CONFLICT DO NOTHING RETURNING *",
        );
        let insert = insert.bind(self.tenant.id).bind(self.kind).bind(self.subject);
        let insert = insert.bind(anomaly::title(self.kind, self.subject)).bind(&seen.summary);
        let insert = insert.bind(seen.finding.map(|found| found.unit)).bind(seen.finding.map(|found| found.usual));
        let insert = insert.bind(seen.finding.map(|found| found.observed)).bind(now).bind(MAX_OPEN_OF_A_KIND);
        let Some(alert): Option<Alert> = insert.fetch_optional(&mut *change.tx).await? else { return Ok(()) };
        tracing::warn!(tenant = self.tenant.slug, alert = alert.id, summary = alert.summary, "{}", alert.title);
        note(&mut *change.tx, alert.id, now, AlertEventKind::Opened, &alert.summary, None).await?;
        delivery::announce(control, change, Event::Opened, &alert).await?;
        self.switch(change, alert.id, seen.challenges).await
    }

    /// Acts only when the policy's wish changes, so an admin can switch the challenge off during an alert.
    async fn switch(&self, change: &mut Change<'_>, id: i64, on: bool) -> Result<()> {
        let update = sqlx::query(
            "UPDATE alerts SET challenging = $2 WHERE id = $1 AND challenging <> $2 AND resolved_at IS NULL",
        );
        if update.bind(id).bind(on).execute(&mut *change.tx).await?.rows_affected() > 0 {
            switch::set_by_spike(change, self.subject, on).await?;
        }
        Ok(())
    }

    async fn follow(&self, db: &PgPool, open: &Open, seen: &Sighting, now: DateTime<Utc>) -> Result<()> {
        let (observed, usual) = seen.finding.map(|found| (found.observed, found.usual)).unzip();
        let is_raised = seen.level > Level::Normal;
        let is_worse = if self.kind == AlertKind::VolumeDrop { observed <= open.worst } else { observed >= open.worst };
        let update = sqlx::query(
            "UPDATE alerts SET latest = $2, raised_at = greatest(raised_at, $3), summary = coalesce($4, summary),
                worst = CASE WHEN $4 IS NULL THEN worst ELSE $2 END, usual = CASE WHEN $4 IS NULL THEN usual ELSE $5 END
             WHERE id = $1 AND resolved_at IS NULL",
        );
        let update = update.bind(open.id).bind(observed).bind(is_raised.then_some(now));
        update.bind((is_raised && is_worse).then_some(&seen.summary)).bind(usual).execute(db).await?;
        let doubled = sqlx::query(
            "WITH doubled AS (UPDATE alerts SET noted = worst WHERE id = $1 AND worst > 2 * noted RETURNING id, summary)
             INSERT INTO alert_events (alert_id, at, kind, text) SELECT id, $2, 'worsened', summary FROM doubled",
        );
        doubled.bind(open.id).bind(now).execute(db).await?;
        Ok(())
    }
}

enum Step {
    Open,
    Switch(i64),
    Resolve(i64),
}

pub(super) async fn resolve(
    control: &Control,
    change: &mut Change<'_>,
    id: i64,
    now: DateTime<Utc>,
    ending: Ending<'_>,
) -> Result<()> {
    let update = sqlx::query_as(
        "UPDATE alerts SET resolved_at = $2, accepted = $3 WHERE id = $1 AND resolved_at IS NULL RETURNING *",
    );
    let update = update.bind(id).bind(now).bind(matches!(ending, Ending::Accepted(_)));
    let Some(alert): Option<Alert> = update.fetch_optional(&mut *change.tx).await? else { return Ok(()) };
    let (text, actor) = match ending {
        Ending::Accepted(text) => (text, Some(change.actor.name.as_str())),
        Ending::Calm if alert.kind == AlertKind::ListRefresh => ("The list is no longer failing.", None),
        Ending::Calm => ("It is back to normal.", None),
    };
    note(&mut *change.tx, id, now, AlertEventKind::Resolved, text, actor).await?;
    if alert.kind == AlertKind::LoginFailures {
        switch::set_by_spike(change, &alert.subject, false).await?;
    }
    delivery::announce(control, change, Event::Resolved, &alert).await
}

/// Adds a line to an alert's timeline.
pub(super) async fn note(
    db: impl PgExecutor<'_>,
    alert: i64,
    at: DateTime<Utc>,
    kind: AlertEventKind,
    text: &str,
    actor: Option<&str>,
) -> Result<()> {
    let insert = sqlx::query("INSERT INTO alert_events (alert_id, at, kind, text, actor) VALUES ($1, $2, $3, $4, $5)");
    insert.bind(alert).bind(at).bind(kind).bind(text).bind(actor).execute(db).await?;
    Ok(())
}
