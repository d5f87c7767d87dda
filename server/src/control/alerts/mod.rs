//! Alerts: `watch`, `logins` and `crowding` find what is wrong, `life` opens and resolves, and `delivery` tells.

mod crowding;
mod delivery;
mod life;
mod logins;
mod message;
mod past;
mod watch;
mod webhooks;

pub(super) use crowding::Crowded;
pub use crowding::watch_crowding;
pub use delivery::{deliver_due, expire};
pub use logins::{LoginWatch, judge_login, watch_logins};
pub use watch::{watch_lists, watch_traffic};
pub use webhooks::reseal;

use super::{Control, policies::checked_comment};
use crate::http::{Access, Body, Editor, Error, Id, Paging, Query, Result, Support, Viewer};
use actix_web::{
    get, post,
    web::{Data, Json},
};
use api::{Alert, AlertDetail, AlertEventKind, AlertKind, AlertNote, AlertQuery, AlertState, Page, PageQuery};
use chrono::Utc;
use life::Ending;
use sqlx::{PgExecutor, PgPool};
use utoipa_actix_web::service_config::ServiceConfig;

/// Of each sort: versions, and other changes. Those nearest to the opening are shown.
const CHANGES_SHOWN: i64 = 25;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(list_alerts).service(get_alert).service(acknowledge_alert).service(accept_alert);
    config.configure(webhooks::routes);
}

/// List alerts, newest first
#[utoipa::path(tag = "Alerts", params(AlertQuery, PageQuery), responses((status = 200, body = Page<Alert>)))]
#[get("/tenants/{tenant}/alerts")]
async fn list_alerts(
    control: Data<Control>,
    access: Access<Viewer>,
    asked: Query<AlertQuery>,
    paging: Paging,
) -> Result<Json<Page<Alert>>> {
    let query = sqlx::query_as(
        "SELECT * FROM alerts WHERE tenant_id = $1 AND state = coalesce($2, state) AND kind = coalesce($3, kind)
            AND coalesce(id < $4, true) ORDER BY id DESC LIMIT $5",
    );
    let query = query.bind(access.tenant.id).bind(asked.state).bind(asked.kind).bind(paging.number()?);
    Ok(paging.page(query.bind(paging.rows()).fetch_all(&control.db).await?, |alert: &Alert| alert.id))
}

/// Get an alert and its timeline
#[utoipa::path(tag = "Alerts", responses((status = 200, body = AlertDetail)))]
#[get("/tenants/{tenant}/alerts/{id}")]
async fn get_alert(control: Data<Control>, access: Access<Viewer>, Id(id): Id) -> Result<Json<AlertDetail>> {
    detail(&control.db, access.tenant.id, id).await
}

/// Acknowledge an alert
///
/// Tells the others that someone is looking into it. It stays open until its cause ends.
#[utoipa::path(tag = "Alerts", request_body = AlertNote, responses((status = 200, body = AlertDetail)))]
#[post("/tenants/{tenant}/alerts/{id}/acknowledge")]
async fn acknowledge_alert(
    control: Data<Control>,
    access: Access<Support>,
    Id(id): Id,
    body: Body,
) -> Result<Json<AlertDetail>> {
    let text = with_comment("Acknowledged", body).await?;
    let acknowledged = control.change(&access, async |change| {
        let alert = find(&mut *change.tx, access.tenant.id, id).await?;
        let update =
            sqlx::query("UPDATE alerts SET acknowledged_by = $2 WHERE id = $1").bind(id).bind(&access.actor.name);
        update.execute(&mut *change.tx).await?;
        life::note(&mut *change.tx, id, Utc::now(), AlertEventKind::Acknowledged, &text, Some(&access.actor.name))
            .await?;
        change.record("alert.acknowledge", id, format!("Acknowledged the alert: {}", alert.title));
        Ok(())
    });
    acknowledged.await?;
    detail(&control.db, access.tenant.id, id).await
}

/// Accept an alert's level as normal
///
/// Resolves it. For a week its worst figure counts as usual, while the baseline learns the new level.
#[utoipa::path(tag = "Alerts", request_body = AlertNote, responses((status = 200, body = AlertDetail)))]
#[post("/tenants/{tenant}/alerts/{id}/accept")]
async fn accept_alert(
    control: Data<Control>,
    access: Access<Editor>,
    Id(id): Id,
    body: Body,
) -> Result<Json<AlertDetail>> {
    let text = with_comment("Accepted as normal", body).await?;
    let accepted = control.change(&access, async |change| {
        let alert = find(&mut *change.tx, access.tenant.id, id).await?;
        if alert.state == AlertState::Resolved {
            return Err(Error::conflict("This alert is resolved already."));
        }
        if !alert.kind.has_baseline() {
            return Err(Error::conflict(match alert.kind {
                AlertKind::ListRefresh => "This alert resolves when the list is refreshed, or loses its source.",
                _ => "This alert resolves when the counters have room again, or the source stops.",
            }));
        }
        change.record("alert.accept", id, format!("Accepted as normal: {}", alert.title));
        life::resolve(&control, change, id, Utc::now(), Ending::Accepted(&text)).await
    });
    accepted.await?;
    detail(&control.db, access.tenant.id, id).await
}

async fn with_comment(what: &str, body: Body) -> Result<String> {
    let AlertNote { comment } = body.json().await?;
    Ok(checked_comment(comment.as_deref())?.map_or(format!("{what}."), |comment| format!("{what}: {comment}")))
}

async fn find(db: impl PgExecutor<'_>, tenant: i64, id: i64) -> Result<Alert> {
    let query = sqlx::query_as("SELECT * FROM alerts WHERE tenant_id = $1 AND id = $2").bind(tenant).bind(id);
    query.fetch_optional(db).await?.ok_or(Error::not_found("such alert"))
}

async fn detail(db: &PgPool, tenant: i64, id: i64) -> Result<Json<AlertDetail>> {
    let alert = find(db, tenant, id).await?;
    // Feeds change every hour, so only a refresh just before the alert is worth a line.
    let timeline = sqlx::query_as(
        "WITH span AS (SELECT $3 - interval '1 day' AS starts, coalesce($4, now()) + interval '5 seconds' AS ends)
         SELECT * FROM (
            (SELECT at, kind, text, actor, NULL::bigint AS version FROM alert_events WHERE alert_id = $2)
            UNION ALL
            (SELECT created_at, 'policy_changed', concat_ws(E'\\n', 'Published version ' || version, comment,
                (SELECT string_agg(change ->> 'text', E'\\n') FROM jsonb_array_elements(changes) AS change)), author, version
             FROM versions, span WHERE tenant_id = $1 AND version > 0 AND created_at BETWEEN starts AND ends
             ORDER BY abs(date_part('epoch', created_at - $3)) LIMIT $5)
            UNION ALL
            (SELECT at, 'changed', summary, actor, NULL FROM audit, span
             WHERE tenant_id = $1 AND at BETWEEN starts AND ends AND action ~ '^(list\\.|login\\.challenge)|shadow'
                AND (action <> 'list.refresh' OR at BETWEEN $3 - interval '1 hour' AND $3)
             ORDER BY abs(date_part('epoch', at - $3)) LIMIT $5)) AS events
         ORDER BY at",
    );
    let timeline = timeline.bind(tenant).bind(id).bind(alert.opened_at).bind(alert.resolved_at).bind(CHANGES_SHOWN);
    Ok(Json(AlertDetail { timeline: timeline.fetch_all(db).await?, alert }))
}
