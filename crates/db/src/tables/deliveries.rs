//! The messages to webhooks. Each is queued in the transaction that causes it, and sent at least once.

use crate::{AlertId, Change, Db, DeliveryId, Result, Salt, Slice, TenantId, WebhookId, time::Time};
use api::{Delivery, DeliveryState};
use chrono::TimeDelta;

const KEPT: TimeDelta = TimeDelta::days(30);

/// Newest first.
pub async fn page(db: &Db, tenant: TenantId, webhook: WebhookId, slice: Slice<i64>) -> Result<Vec<Delivery>> {
    let query = sqlx::query_as!(
        Delivery,
        "SELECT deliveries.id, message_id, event, alert_id, state, attempts, error, created_at, last_attempt_at, next_attempt_at
         FROM deliveries JOIN webhooks ON webhooks.id = webhook_id
         WHERE tenant_id = $1 AND webhook_id = $2 AND deliveries.id < $3 ORDER BY deliveries.id DESC LIMIT $4",
        tenant.0,
        webhook.0,
        slice.after.unwrap_or(i64::MAX),
        slice.rows
    );
    Ok(query.fetch_all(db).await?)
}

pub struct NewDelivery<'a> {
    pub webhook: WebhookId,
    pub event: &'a str,
    /// Absent in a test.
    pub alert: Option<AlertId>,
    pub body: &'a str,
    pub due_at: Time,
}

pub async fn queue(change: &Change, new: NewDelivery<'_>) -> Result<DeliveryId> {
    let insert = sqlx::query_scalar!(
        "INSERT INTO deliveries (webhook_id, event, alert_id, body, next_attempt_at)
         SELECT id, $3, $4, $5, $6 FROM webhooks WHERE tenant_id = $1 AND id = $2 RETURNING id",
        change.tenant().id.0,
        new.webhook.0,
        new.event,
        new.alert.map(i64::from),
        new.body,
        new.due_at
    );
    Ok(insert.fetch_one(change.db()).await?.into())
}

/// Takes those that are due, and puts their next attempt off until then. The news of an alert's end
/// waits for that of its beginning.
pub async fn claim_due(db: &Db, now: Time, until: Time, most: i64) -> Result<Vec<DeliveryId>> {
    let claim = sqlx::query_scalar!(
        "UPDATE deliveries SET next_attempt_at = $2 WHERE id = ANY(ARRAY(
            SELECT id FROM deliveries due WHERE state = 'pending' AND next_attempt_at <= $1 AND NOT EXISTS (
               SELECT FROM deliveries
               WHERE alert_id = due.alert_id AND webhook_id = due.webhook_id AND id < due.id AND state = 'pending')
            ORDER BY next_attempt_at LIMIT $3 FOR UPDATE SKIP LOCKED))
         RETURNING id",
        now,
        until,
        most
    );
    Ok(claim.fetch_all(db).await?.into_iter().map(DeliveryId).collect())
}

/// With all that it takes to send it.
pub struct Outgoing {
    pub message_id: String,
    pub alert_id: Option<i64>,
    pub body: String,
    pub attempts: i32,
    pub webhook: String,
    pub sealed: Vec<u8>,
    pub salt: Salt,
}

/// `None` if its webhook has been deleted.
pub async fn outgoing(db: &Db, id: DeliveryId) -> Result<Option<Outgoing>> {
    let query = sqlx::query_as!(
        Outgoing,
        "SELECT message_id, alert_id, body, attempts, webhooks.name AS webhook, sealed, salt
         FROM deliveries JOIN webhooks ON webhooks.id = webhook_id JOIN tenants ON tenants.id = tenant_id WHERE deliveries.id = $1",
        id.0
    );
    Ok(query.fetch_optional(db).await?)
}

pub struct Attempt<'a> {
    pub at: Time,
    pub state: DeliveryState,
    pub error: Option<&'a str>,
    pub next_at: Option<Time>,
}

/// `None` if its webhook has been deleted.
pub async fn note_attempt(db: &Db, id: DeliveryId, attempt: Attempt<'_>) -> Result<Option<Delivery>> {
    let update = sqlx::query_as!(
        Delivery,
        "UPDATE deliveries SET state = $2, attempts = attempts + 1, error = $3, last_attempt_at = $4, next_attempt_at = $5
         WHERE id = $1
         RETURNING id, message_id, event, alert_id, state, attempts, error, created_at, last_attempt_at, next_attempt_at",
        id.0,
        attempt.state as DeliveryState,
        attempt.error,
        attempt.at,
        attempt.next_at
    );
    Ok(update.fetch_optional(db).await?)
}

pub async fn expire(db: &Db, now: Time) -> Result<()> {
    sqlx::query!("DELETE FROM deliveries WHERE created_at < $1", now - KEPT).execute(db).await?;
    Ok(())
}
