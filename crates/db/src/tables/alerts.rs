//! Alerts and their timelines. A signal has one open alert at most.

use crate::{
    AlertId, Change, Db, Error, Result, Slice, TenantId,
    time::{Grain, Time},
};
use api::{Alert, AlertEvent, AlertEventKind, AlertKind, AlertQuery, AlertState, AlertUnit};
use chrono::TimeDelta;
use policy::Subject;

/// Newest first.
pub async fn page(db: &Db, tenant: TenantId, filters: &AlertQuery, slice: Slice<i64>) -> Result<Vec<Alert>> {
    let query = sqlx::query_as!(
        Alert,
        "SELECT id, kind, subject, state, title, summary, unit, usual, worst, latest, opened_at, resolved_at, acknowledged_by, accepted
         FROM alerts WHERE tenant_id = $1 AND state = coalesce($2, state) AND kind = coalesce($3, kind) AND id < $4
         ORDER BY id DESC LIMIT $5",
        tenant.0,
        filters.state as Option<AlertState>,
        filters.kind as Option<AlertKind>,
        slice.after.unwrap_or(i64::MAX),
        slice.rows
    );
    Ok(query.fetch_all(db).await?)
}

pub async fn find(db: &Db, tenant: TenantId, id: AlertId) -> Result<Alert> {
    let found = page(db, tenant, &AlertQuery::default(), Slice::at(id.0)).await?.pop();
    found.filter(|alert| alert.id == id.0).ok_or_else(|| Error::not_found("such alert"))
}

/// Its own events, and the changes that may bear on it.
pub async fn timeline(db: &Db, tenant: TenantId, alert: &Alert, now: Time) -> Result<Vec<AlertEvent>> {
    /// Of each sort: versions, and other changes. Those nearest to the opening are shown.
    const CHANGES_SHOWN: i64 = 25;
    const BEARING: &str = r"^(list\.|login\.challenge)|shadow";
    let from = alert.opened_at - TimeDelta::days(1);
    let to = alert.resolved_at.unwrap_or(now) + TimeDelta::seconds(5);
    // Feeds change every hour, so only a refresh just before the alert is worth a line.
    let refreshed_from = alert.opened_at - TimeDelta::hours(1);
    let query = sqlx::query_as!(
        AlertEvent,
        r#"SELECT at AS "at!", kind AS "kind!: AlertEventKind", text AS "text!", actor, version FROM (
              (SELECT at, kind, text, actor, NULL::bigint AS version FROM alert_events WHERE alert_id = $2)
              UNION ALL
              (SELECT created_at, 'policy_changed', concat_ws(E'\n', 'Published version ' || version, comment,
                  (SELECT string_agg(change ->> 'text', E'\n') FROM jsonb_array_elements(changes) AS change)), author, version
               FROM versions WHERE tenant_id = $1 AND version > 0 AND created_at BETWEEN $4 AND $5
               ORDER BY abs(date_part('epoch', created_at - $3::timestamptz)) LIMIT $8)
              UNION ALL
              (SELECT at, 'changed', summary, actor, NULL FROM audit
               WHERE tenant_id = $1 AND at BETWEEN $4 AND $5 AND action ~ $7 AND (action <> 'list.refresh' OR at BETWEEN $6 AND $3)
               ORDER BY abs(date_part('epoch', at - $3)) LIMIT $8)) AS events
           ORDER BY at"#,
        tenant.0,
        alert.id,
        alert.opened_at,
        from,
        to,
        refreshed_from,
        BEARING,
        CHANGES_SHOWN
    );
    Ok(query.fetch_all(db).await?)
}

pub struct Open {
    pub id: AlertId,
    pub tenant_id: TenantId,
    pub kind: AlertKind,
    pub subject: String,
    pub summary: String,
    pub worst: Option<f64>,
    /// The last figure that the timeline mentions.
    pub noted: Option<f64>,
    /// It has switched its login's challenge on.
    pub challenging: bool,
    /// When its signal was last not normal.
    pub raised_at: Time,
}

/// Of one tenant or all, and of one kind or all.
pub async fn open_ones(db: &Db, tenant: Option<TenantId>, kind: Option<AlertKind>) -> Result<Vec<Open>> {
    let query = sqlx::query_as!(
        Open,
        "SELECT id, tenant_id, kind, subject, summary, worst, noted, challenging, raised_at FROM alerts
         WHERE resolved_at IS NULL AND tenant_id = coalesce($1, tenant_id) AND kind = coalesce($2, kind)",
        tenant.map(i64::from),
        kind as Option<AlertKind>
    );
    Ok(query.fetch_all(db).await?)
}

pub struct Earlier {
    pub opened_at: Time,
    pub resolved_at: Option<Time>,
    pub accepted: bool,
    pub worst: Option<f64>,
}

/// A signal's alerts that lasted until this time or later, oldest first.
pub async fn since(db: &Db, tenant: TenantId, kind: AlertKind, subject: &str, since: Time) -> Result<Vec<Earlier>> {
    let query = sqlx::query_as!(
        Earlier,
        "SELECT opened_at, resolved_at, accepted, worst FROM alerts
         WHERE tenant_id = $1 AND kind = $2 AND subject = $3 AND coalesce(resolved_at >= $4, true) ORDER BY id",
        tenant.0,
        kind as AlertKind,
        subject,
        since
    );
    Ok(query.fetch_all(db).await?)
}

pub struct NewAlert<'a> {
    pub kind: AlertKind,
    pub subject: &'a str,
    pub title: &'a str,
    pub summary: &'a str,
    pub unit: Option<AlertUnit>,
    pub usual: Option<f64>,
    pub observed: Option<f64>,
    pub at: Time,
}

pub async fn open(change: &Change, new: NewAlert<'_>) -> Result<Alert> {
    let insert = sqlx::query_scalar!(
        "INSERT INTO alerts (tenant_id, kind, subject, title, summary, unit, usual, worst, latest, noted, opened_at, raised_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $8, $8, $9, $9) RETURNING id",
        change.tenant().id.0,
        new.kind as AlertKind,
        new.subject,
        new.title,
        new.summary,
        new.unit as Option<AlertUnit>,
        new.usual,
        new.observed,
        new.at
    );
    find(change, change.tenant().id, insert.fetch_one(change.db()).await?.into()).await
}

/// One more look at an open alert's signal.
pub struct Update<'a> {
    pub observed: Option<f64>,
    /// Now, unless the signal is normal.
    pub raised_at: Option<Time>,
    /// The summary and what is usual, if this is the worst so far.
    pub worst: Option<(&'a str, Option<f64>)>,
}

pub async fn update(db: &Db, id: AlertId, update: Update<'_>) -> Result<()> {
    let (summary, usual) = update.worst.unzip();
    let update = sqlx::query!(
        "UPDATE alerts SET latest = $2, raised_at = greatest(raised_at, $3), summary = coalesce($4, summary),
            worst = CASE WHEN $4 IS NULL THEN worst ELSE $2 END, usual = CASE WHEN $4 IS NULL THEN usual ELSE $5 END
         WHERE id = $1 AND resolved_at IS NULL",
        id.0,
        update.observed,
        update.raised_at,
        summary,
        usual.flatten()
    );
    update.execute(db).await?;
    Ok(())
}

/// Puts the worst figure on the timeline, unless another control plane has done so since `open` was read.
pub async fn note_worst(db: &Db, open: &Open, at: Time) -> Result<()> {
    let note = sqlx::query!(
        "WITH noted AS (UPDATE alerts SET noted = worst WHERE id = $1 AND noted = $2 RETURNING id, summary)
         INSERT INTO alert_events (alert_id, at, kind, text) SELECT id, $3, 'worsened', summary FROM noted",
        open.id.0,
        open.noted,
        at
    );
    note.execute(db).await?;
    Ok(())
}

/// `false` if it stands so already, or is resolved.
pub async fn set_challenging(change: &Change, id: AlertId, on: bool) -> Result<bool> {
    let update = sqlx::query!(
        "UPDATE alerts SET challenging = $3 WHERE tenant_id = $1 AND id = $2 AND challenging <> $3 AND resolved_at IS NULL",
        change.tenant().id.0,
        id.0,
        on
    );
    Ok(update.execute(change.db()).await?.rows_affected() > 0)
}

pub async fn acknowledge(change: &Change, id: AlertId) -> Result<()> {
    let (tenant, by) = (change.tenant().id.0, &change.actor().name);
    sqlx::query!("UPDATE alerts SET acknowledged_by = $3 WHERE tenant_id = $1 AND id = $2", tenant, id.0, by)
        .execute(change.db())
        .await?;
    Ok(())
}

/// `None` if it is resolved already.
pub async fn resolve(change: &Change, id: AlertId, at: Time, accepted: bool) -> Result<Option<Alert>> {
    let update = sqlx::query!(
        "UPDATE alerts SET resolved_at = $3, accepted = $4 WHERE tenant_id = $1 AND id = $2 AND resolved_at IS NULL",
        change.tenant().id.0,
        id.0,
        at,
        accepted
    );
    if update.execute(change.db()).await?.rows_affected() == 0 {
        return Ok(None);
    }
    find(change, change.tenant().id, id).await.map(Some)
}

/// Adds a line to an alert's timeline.
pub async fn note(db: &Db, id: AlertId, at: Time, kind: AlertEventKind, text: &str, actor: Option<&str>) -> Result<()> {
    let insert = sqlx::query!(
        "INSERT INTO alert_events (alert_id, at, kind, text, actor) VALUES ($1, $2, $3, $4, $5)",
        id.0,
        at,
        kind as AlertEventKind,
        text,
        actor
    );
    insert.execute(db).await?;
    Ok(())
}

/// Those that name the source of a flood: one inside this network, or else any. Their deliveries go too.
pub async fn erase_floods(change: &Change, subject: Option<&Subject>) -> Result<()> {
    let delete = sqlx::query!(
        "DELETE FROM alerts WHERE tenant_id = $1
            AND CASE WHEN kind = 'counter_budget' AND subject <> '' THEN $2::text IS NULL OR is_within(subject, $2) END",
        change.tenant().id.0,
        subject.map(Subject::to_string)
    );
    delete.execute(change.db()).await?;
    Ok(())
}

pub async fn expire(db: &Db, now: Time) -> Result<()> {
    sqlx::query!("DELETE FROM alerts WHERE resolved_at < $1", now - Grain::Day.kept()).execute(db).await?;
    Ok(())
}
