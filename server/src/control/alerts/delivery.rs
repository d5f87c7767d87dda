//! Sends webhooks. A message is queued in the transaction that causes it, and sent at least once.

use super::{
    message::{Event, Message, signature},
    webhooks::Credentials,
};
use crate::{
    control::settings::Settings,
    error::{Error, Result},
};
use actix_web::web::Data;
use api::{Alert, AlertEventKind, Delivery, DeliveryState};
use chrono::{TimeDelta, Utc};
use db::{
    Change, Db, DeliveryId, Pool, Watchdog,
    deliveries::{Attempt, NewDelivery, Outgoing},
    time::Time,
    webhooks::Stored,
};
use limiter::{Keyring, outbound::Outbound};
use std::sync::Arc;

/// The pause after each failed attempt, in seconds: about a day in all.
const PAUSES: [i64; 9] = [5, 30, 120, 300, 1_800, 3_600, 7_200, 18_000, 54_000];
/// If its sender dies, a delivery is tried again after this long.
const LEASE: TimeDelta = TimeDelta::minutes(1);
const CLAIMED_AT_ONCE: i64 = 50;
const MAX_ANSWER_BYTES: usize = 1 << 20;

/// Queues the news for each of the tenant's webhooks that wants it.
pub(super) async fn announce(change: &Change, settings: &Settings, event: Event, alert: &Alert) -> Result<()> {
    for stored in db::webhooks::all(change, change.tenant().id).await? {
        if stored.webhook.kinds.is_empty() || stored.webhook.kinds.contains(&alert.kind) {
            queue(change, settings, &stored, event, Some(alert)).await?;
        }
    }
    Ok(())
}

/// A test has no alert. It is left to its caller, who is waiting for the answer.
pub(super) async fn queue(
    change: &Change,
    settings: &Settings,
    to: &Stored,
    event: Event,
    alert: Option<&Alert>,
) -> Result<DeliveryId> {
    let message = Message { event, public_url: &settings.public_url, tenant: &change.tenant().slug, alert };
    let new = NewDelivery {
        webhook: to.id,
        event: event.name(),
        alert: alert.map(|alert| alert.id.into()),
        body: &message.body(to.webhook.format),
        due_at: if alert.is_some() { Utc::now() } else { Utc::now() + LEASE },
    };
    Ok(db::deliveries::queue(change, new).await?)
}

/// Each attempt runs by itself, so a receiver that hangs delays nobody else.
pub async fn deliver_due(
    pool: &Pool,
    watchdog: &Arc<Watchdog>,
    keyring: &Data<Keyring>,
    outbound: &Data<Outbound>,
    now: Time,
) -> Result<()> {
    for id in db::deliveries::claim_due(pool, now, now + LEASE, CLAIMED_AT_ONCE).await? {
        let (pool, watchdog, keyring, outbound) = (pool.clone(), watchdog.clone(), keyring.clone(), outbound.clone());
        actix_web::rt::spawn(async move {
            let attempted = watchdog.guard(Watchdog::BRIEF, attempt(&pool, &keyring, &outbound, id)).await;
            if let Err(error) = attempted.map_err(Error::from).flatten() {
                tracing::warn!(%error, "cannot note how a webhook went; it will be sent again");
            }
        });
    }
    Ok(())
}

/// `None` if the webhook was deleted meanwhile.
pub(super) async fn attempt(
    db: &Db,
    keyring: &Keyring,
    outbound: &Outbound,
    id: DeliveryId,
) -> Result<Option<Delivery>> {
    let Some(outgoing) = db::deliveries::outgoing(db, id).await? else { return Ok(None) };
    let (error, at) = (send(keyring, outbound, &outgoing).await.err(), Utc::now());
    let pause = PAUSES.get(outgoing.attempts as usize).filter(|_| error.is_some() && outgoing.alert_id.is_some());
    let state = match (&error, pause) {
        (None, _) => DeliveryState::Delivered,
        (_, Some(_)) => DeliveryState::Pending,
        _ => DeliveryState::Failed,
    };
    let next_at = pause.map(|pause| at + TimeDelta::seconds(*pause));
    let delivery =
        db::deliveries::note_attempt(db, id, Attempt { at, state, error: error.as_deref(), next_at }).await?;
    if let Some(alert) = outgoing.alert_id.filter(|_| delivery.is_some() && pause.is_none()) {
        let name = &outgoing.webhook;
        let text = error.map_or(format!("Told webhook {name}."), |error| format!("Gave up on webhook {name}: {error}"));
        db::alerts::note(db, alert.into(), at, AlertEventKind::Notified, &text, None).await?;
    }
    Ok(delivery)
}

async fn send(keyring: &Keyring, outbound: &Outbound, outgoing: &Outgoing) -> Result<(), String> {
    let Outgoing { message_id, body, webhook, sealed, salt, .. } = outgoing;
    let credentials = Credentials::open(keyring, salt, webhook, sealed);
    let Credentials { url, key } = credentials.ok_or("its URL was sealed with another TIDEGATE_SECRET")?;
    let timestamp = Utc::now().timestamp().to_string();
    let headers = [
        ("content-type", "application/json"),
        ("webhook-id", message_id),
        ("webhook-timestamp", &timestamp),
        ("webhook-signature", &signature(&key, message_id, &timestamp, body)),
    ];
    let answer = outbound.post(&url, &headers, body.clone().into(), MAX_ANSWER_BYTES).await;
    answer.map(drop).map_err(|error| error.to_string())
}
