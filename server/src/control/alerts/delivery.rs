//! Sends webhooks. A message is queued in the transaction that causes it, and sent at least once.

use super::{
    life,
    message::{Event, Message, signature},
    webhooks::Credentials,
};
use crate::{
    control::{BRIEF, Control, change::Change},
    http::Result,
};
use api::{Alert, AlertEventKind, Delivery, DeliveryState, WebhookFormat};
use chrono::{TimeDelta, Utc};
use limiter::{Limiter, snapshot::Salt};
use sqlx::{PgExecutor, PgPool};

/// The pause after each failed attempt, in seconds: about a day in all.
const PAUSES: [i64; 9] = [5, 30, 120, 300, 1_800, 3_600, 7_200, 18_000, 54_000];
/// If its sender dies, a delivery is tried again after this long.
const LEASE_SECONDS: i32 = 60;
const CLAIMED_AT_ONCE: i64 = 50;
const MAX_ANSWER_BYTES: usize = 1 << 20;

/// A delivery that this process is to attempt.
#[derive(sqlx::FromRow)]
pub(super) struct Parcel {
    id: i64,
    message_id: String,
    alert_id: Option<i64>,
    body: String,
    attempts: i32,
    name: String,
    sealed: Vec<u8>,
    salt: Salt,
}

/// Queues the news for each of the tenant's webhooks that wants it.
pub(super) async fn announce(control: &Control, change: &mut Change<'_>, event: Event, alert: &Alert) -> Result<()> {
    let tenant = change.tenant().clone();
    let message = Message { event, public_url: &control.settings.public_url, tenant: &tenant.slug, alert: Some(alert) };
    let query =
        sqlx::query_as("SELECT id, format FROM webhooks WHERE tenant_id = $1 AND (kinds = '{}' OR $2 = ANY(kinds))");
    for (webhook, format) in query.bind(tenant.id).bind(alert.kind).fetch_all(&mut *change.tx).await? {
        queue(&mut *change.tx, webhook, format, &message).await?;
    }
    Ok(())
}

/// A test is left to its caller, who is waiting for the answer.
pub(super) async fn queue(
    db: impl PgExecutor<'_>,
    webhook: i64,
    format: WebhookFormat,
    message: &Message<'_>,
) -> Result<Parcel> {
    let insert = sqlx::query_as(
        "WITH queued AS (
            INSERT INTO deliveries (webhook_id, event, alert_id, body, next_attempt_at)
            VALUES ($1, $2, $3, $4, now() + CASE WHEN $3 IS NULL THEN $5 ELSE 0 END * interval '1 second') RETURNING *)
         SELECT queued.*, webhooks.name, sealed, salt FROM queued JOIN webhooks ON webhooks.id = $1 JOIN tenants ON tenants.id = tenant_id",
    );
    let insert = insert.bind(webhook).bind(message.event.name()).bind(message.alert.map(|alert| alert.id));
    Ok(insert.bind(message.body(format)).bind(LEASE_SECONDS).fetch_one(db).await?)
}

/// Each attempt runs by itself, so a receiver that hangs delays nobody else.
pub async fn deliver_due(control: &Control) -> Result<()> {
    // The news of an alert's end waits for that of its beginning.
    let claim = sqlx::query_as(
        "UPDATE deliveries SET next_attempt_at = now() + $1 * interval '1 second' FROM webhooks JOIN tenants ON tenants.id = tenant_id
         WHERE webhooks.id = webhook_id AND deliveries.id = ANY(ARRAY(
            SELECT id FROM deliveries due WHERE state = 'pending' AND next_attempt_at <= now() AND NOT EXISTS (
                SELECT FROM deliveries WHERE alert_id = due.alert_id AND webhook_id = due.webhook_id AND id < due.id AND state = 'pending')
            ORDER BY next_attempt_at LIMIT $2 FOR UPDATE SKIP LOCKED))
         RETURNING deliveries.*, webhooks.name, sealed, salt",
    );
    for parcel in claim.bind(LEASE_SECONDS).bind(CLAIMED_AT_ONCE).fetch_all(&control.db).await? as Vec<Parcel> {
        let (db, watchdog, limiter) = (control.db.clone(), control.watchdog.clone(), control.limiter().clone());
        actix_web::rt::spawn(async move {
            if let Err(error) = watchdog.guard(BRIEF, parcel.attempt(&db, &limiter)).await.flatten() {
                tracing::warn!(%error, "cannot note how a webhook went; it will be sent again");
            }
        });
    }
    Ok(())
}

impl Parcel {
    /// `None` if the webhook was deleted meanwhile.
    pub async fn attempt(&self, db: &PgPool, limiter: &Limiter) -> Result<Option<Delivery>> {
        let (error, now) = (self.send(limiter).await.err(), Utc::now());
        let pause = PAUSES.get(self.attempts as usize).filter(|_| error.is_some() && self.alert_id.is_some());
        let state = match (&error, pause) {
            (None, _) => DeliveryState::Delivered,
            (_, Some(_)) => DeliveryState::Pending,
            _ => DeliveryState::Failed,
        };
        let update = sqlx::query_as(
            "UPDATE deliveries SET state = $2, attempts = attempts + 1, error = $3, last_attempt_at = $4, next_attempt_at = $5
             WHERE id = $1 RETURNING *",
        );
        let update = update.bind(self.id).bind(state).bind(&error).bind(now);
        let delivery = update.bind(pause.map(|pause| now + TimeDelta::seconds(*pause))).fetch_optional(db).await?;
        if let Some(alert) = self.alert_id.filter(|_| delivery.is_some() && pause.is_none()) {
            let name = &self.name;
            let text =
                error.map_or(format!("Told webhook {name}."), |error| format!("Gave up on webhook {name}: {error}"));
            life::note(db, alert, now, AlertEventKind::Notified, &text, None).await?;
        }
        Ok(delivery)
    }

    async fn send(&self, limiter: &Limiter) -> Result<(), String> {
        let (config, timestamp) = (limiter.config(), Utc::now().timestamp().to_string());
        let credentials = Credentials::open(&config.keyring, &self.salt, &self.name, &self.sealed);
        let Credentials { url, key } = credentials.ok_or("its URL was sealed with another TIDEGATE_SECRET")?;
        let headers = [
            ("content-type", "application/json"),
            ("webhook-id", &self.message_id),
            ("webhook-timestamp", &timestamp),
            ("webhook-signature", &signature(&key, &self.message_id, &timestamp, &self.body)),
        ];
        let answer = config.outbound.post(&url, &headers, self.body.clone().into(), MAX_ANSWER_BYTES).await;
        answer.map(drop).map_err(|error| error.to_string())
    }
}

pub async fn expire(control: &Control) -> Result<()> {
    sqlx::raw_sql(
        "DELETE FROM deliveries WHERE created_at < now() - interval '30 days';
         DELETE FROM alerts WHERE resolved_at < now() - interval '731 days'",
    )
    .execute(&control.db)
    .await?;
    Ok(())
}
