//! Where a tenant's alerts are sent.

use super::{
    delivery,
    message::{Event, Message, secret_of},
};
use crate::{
    control::Control,
    http::{Access, Admin, Body, Checks, Editor, Error, Name, Paging, Result, Viewer},
};
use actix_web::{
    HttpResponse, delete, get, post, put,
    web::{Data, Json},
};
use api::{Delivery, Page, PageQuery, Webhook, WebhookFormat, WebhookRequest};
use limiter::{
    Keyring,
    snapshot::{Salt, secret_context},
};
use policy::checked_name;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{PgConnection, PgExecutor};
use utoipa_actix_web::service_config::ServiceConfig;

const MAX_WEBHOOKS: i64 = 20;
const MAX_URL_CHARS: usize = 2_000;

/// Slack and others take the URL itself for a password, so it is sealed with the key.
#[derive(Serialize, Deserialize)]
pub(super) struct Credentials {
    pub url: String,
    pub key: [u8; 32],
}

impl Credentials {
    /// No stored secret's name holds a slash.
    fn context(salt: &Salt, name: &str) -> Vec<u8> {
        secret_context(salt, &format!("webhook/{name}"))
    }

    pub fn open(keyring: &Keyring, salt: &Salt, name: &str, sealed: &[u8]) -> Option<Self> {
        postcard::from_bytes(&keyring.open(&Self::context(salt, name), sealed)?).ok()
    }

    fn seal(&self, keyring: &Keyring, salt: &Salt, name: &str) -> Vec<u8> {
        keyring.seal(&Self::context(salt, name), postcard::to_stdvec(self).expect("it is a plain record"))
    }
}

/// Seals every webhook with the keyring's current secret.
pub async fn reseal(db: &mut PgConnection, keyring: &Keyring) -> Result<()> {
    let query = sqlx::query_as(
        "SELECT webhooks.id, salt, webhooks.name, sealed FROM webhooks JOIN tenants ON tenants.id = tenant_id FOR UPDATE OF webhooks",
    );
    for (id, salt, name, sealed) in query.fetch_all(&mut *db).await? as Vec<(i64, Salt, String, Vec<u8>)> {
        let Some(credentials) = Credentials::open(keyring, &salt, &name, &sealed) else { continue };
        let update = sqlx::query("UPDATE webhooks SET sealed = $2 WHERE id = $1").bind(id);
        update.bind(credentials.seal(keyring, &salt, &name)).execute(&mut *db).await?;
    }
    Ok(())
}

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(list_webhooks).service(put_webhook).service(delete_webhook);
    config.service(test_webhook).service(list_deliveries);
}

/// Selects [`Webhook`]s.
macro_rules! columns {
    () => {
        "*, (SELECT state FROM deliveries WHERE webhook_id = webhooks.id ORDER BY id DESC LIMIT 1) AS last_delivery"
    };
}

/// List webhooks
#[utoipa::path(tag = "Alerts", params(PageQuery), responses((status = 200, body = Page<Webhook>)))]
#[get("/tenants/{tenant}/webhooks")]
async fn list_webhooks(control: Data<Control>, access: Access<Viewer>, paging: Paging) -> Result<Json<Page<Webhook>>> {
    let query = sqlx::query_as(concat!(
        "SELECT ",
        columns!(),
        " FROM webhooks WHERE tenant_id = $1 AND name > coalesce($2, '') ORDER BY name LIMIT $3"
    ));
    let webhooks = query.bind(access.tenant.id).bind(&paging.cursor).bind(paging.rows()).fetch_all(&control.db).await?;
    Ok(paging.page(webhooks, |webhook: &Webhook| webhook.name.clone()))
}

/// Create or change a webhook
///
/// The answer holds the signing secret if that is new. It is not shown again.
#[utoipa::path(tag = "Alerts", request_body = WebhookRequest, responses((status = 200, body = Webhook)))]
#[put("/tenants/{tenant}/webhooks/{name}")]
async fn put_webhook(
    control: Data<Control>,
    access: Access<Admin>,
    Name(name): Name,
    body: Body,
) -> Result<Json<Webhook>> {
    let (WebhookRequest { url, format, mut kinds, new_secret }, mut checks) = (body.json().await?, Checks::default());
    checks.passes("", checked_name(&name).map_err(|detail| format!("the name {detail}")));
    let url = url.map(|url| checks.text("/url", &url, MAX_URL_CHARS));
    checks.finish()?;
    kinds.sort_by_key(|kind| *kind as u8);
    kinds.dedup();
    let stored = control.change(&access, async |change| {
        let (tenant, keyring) = (&access.tenant, &control.keyring);
        let old = sqlx::query_scalar("SELECT sealed FROM webhooks WHERE tenant_id = $1 AND name = $2");
        let old: Option<Vec<u8>> = old.bind(tenant.id).bind(&name).fetch_optional(&mut *change.tx).await?;
        let old = old.and_then(|sealed| Credentials::open(keyring, &tenant.salt, &name, &sealed));
        let (old_url, old_key) = old.map(|old| (old.url, old.key)).unzip();
        let (url, kept_key) = (url.or(old_url).ok_or(Error::field("/url", "is required"))?, old_key.filter(|_| !new_secret));
        let origin = control.checked_url(&url).map_err(|detail| Error::field("/url", detail))?.origin().ascii_serialization();
        let credentials = Credentials { url, key: kept_key.unwrap_or_else(rand::random) };

        let put = sqlx::query_as(concat!(
            "INSERT INTO webhooks (tenant_id, name, origin, sealed, format, kinds, updated_by) SELECT $1, $2, $3, $4, $5, $6, $7
             WHERE (SELECT count(*) FROM webhooks WHERE tenant_id = $1 AND name <> $2) < $8
             ON CONFLICT (tenant_id, name) DO UPDATE SET origin = $3, sealed = $4, format = $5, kinds = $6, updated_by = $7, updated_at = now()
             RETURNING ",
            columns!()
        ));
        let put = put.bind(tenant.id).bind(&name).bind(&origin).bind(credentials.seal(keyring, &tenant.salt, &name));
        let put = put.bind(format).bind(&kinds).bind(&access.actor.name).bind(MAX_WEBHOOKS);
        let full = || Error::conflict(format!("A tenant may have {MAX_WEBHOOKS} webhooks. Delete one first."));
        let webhook = put.fetch_optional(&mut *change.tx).await?.ok_or_else(full)?;
        let state = json!({"origin": origin, "format": format, "kinds": kinds, "new_secret": kept_key.is_none()});
        change.record("webhook.put", &name, format!("Saved the webhook {name}, to {origin}")).after(state);
        Ok(Json(Webhook { secret: kept_key.is_none().then(|| secret_of(&credentials.key)), ..webhook }))
    });
    stored.await
}

/// Delete a webhook
#[utoipa::path(tag = "Alerts", responses((status = 204)))]
#[delete("/tenants/{tenant}/webhooks/{name}")]
async fn delete_webhook(control: Data<Control>, access: Access<Admin>, Name(name): Name) -> Result<HttpResponse> {
    let deleted = control.change(&access, async |change| {
        let (id, _) = find(&mut *change.tx, access.tenant.id, &name).await?;
        sqlx::query("DELETE FROM webhooks WHERE id = $1").bind(id).execute(&mut *change.tx).await?;
        change.record("webhook.delete", &name, format!("Deleted the webhook {name}"));
        Ok(HttpResponse::NoContent().finish())
    });
    deleted.await
}

/// Send a test message
///
/// It is attempted once. The answer's `state` and `error` say how that went.
#[utoipa::path(tag = "Alerts", responses((status = 200, body = Delivery)))]
#[post("/tenants/{tenant}/webhooks/{name}/test")]
async fn test_webhook(control: Data<Control>, access: Access<Editor>, Name(name): Name) -> Result<Json<Delivery>> {
    let (id, format) = find(&control.db, access.tenant.id, &name).await?;
    let message = Message {
        event: Event::Test,
        public_url: &control.settings.public_url,
        tenant: &access.tenant.slug,
        alert: None,
    };
    let parcel = delivery::queue(&control.db, id, format, &message).await?;
    parcel.attempt(&control.db, control.limiter()).await?.map(Json).ok_or_else(|| missing(&name))
}

/// List a webhook's deliveries, newest first
#[utoipa::path(tag = "Alerts", params(PageQuery), responses((status = 200, body = Page<Delivery>)))]
#[get("/tenants/{tenant}/webhooks/{name}/deliveries")]
async fn list_deliveries(
    control: Data<Control>,
    access: Access<Viewer>,
    Name(name): Name,
    paging: Paging,
) -> Result<Json<Page<Delivery>>> {
    let (id, _) = find(&control.db, access.tenant.id, &name).await?;
    let query = sqlx::query_as(
        "SELECT * FROM deliveries WHERE webhook_id = $1 AND coalesce(id < $2, true) ORDER BY id DESC LIMIT $3",
    );
    let deliveries = query.bind(id).bind(paging.number()?).bind(paging.rows()).fetch_all(&control.db).await?;
    Ok(paging.page(deliveries, |delivery: &Delivery| delivery.id))
}

async fn find(db: impl PgExecutor<'_>, tenant: i64, name: &str) -> Result<(i64, WebhookFormat)> {
    let query =
        sqlx::query_as("SELECT id, format FROM webhooks WHERE tenant_id = $1 AND name = $2").bind(tenant).bind(name);
    query.fetch_optional(db).await?.ok_or_else(|| missing(name))
}

fn missing(name: &str) -> Error {
    Error::not_found(format_args!("webhook `{name}`"))
}
