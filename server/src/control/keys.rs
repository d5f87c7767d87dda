//! A tenant's API keys.

use super::{Control, change::Entry, people, random_token, reconciler::Part};
use crate::http::{Access, Actor, Admin, Body, Checks, Error, Id, Paging, Result, Standing, Viewer};
use actix_web::{
    HttpResponse, delete, get, post,
    web::{Data, Json},
};
use api::{CreatedKey, Key, NewKey, Page, PageQuery, Role};
use limiter::hash_key;
use utoipa_actix_web::service_config::ServiceConfig;

const MAX_LIVE_KEYS: i64 = 1_000;
/// `tg_` and six characters: enough to tell keys apart, and no help in guessing the rest.
const PREFIX_CHARS: usize = 9;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(list_keys).service(create_key).service(revoke_key);
}

/// List keys, newest first
#[utoipa::path(tag = "Keys and secrets", params(PageQuery), responses((status = 200, body = Page<Key>)))]
#[get("/tenants/{tenant}/keys")]
async fn list_keys(control: Data<Control>, access: Access<Viewer>, paging: Paging) -> Result<Json<Page<Key>>> {
    let query = sqlx::query_as(
        "SELECT *, expires_soon(keys) FROM keys WHERE tenant_id = $1 AND coalesce(id < $2, true) ORDER BY id DESC LIMIT $3",
    );
    let keys = query.bind(access.tenant.id).bind(paging.number()?).bind(paging.rows()).fetch_all(&control.db).await?;
    Ok(paging.page(keys, |key: &Key| key.id))
}

/// Create a key
///
/// The answer holds the key itself, which is never shown again.
#[utoipa::path(tag = "Keys and secrets", request_body = NewKey, responses((status = 201, body = CreatedKey)))]
#[post("/tenants/{tenant}/keys")]
async fn create_key(control: Data<Control>, access: Access<Admin>, body: Body) -> Result<HttpResponse> {
    Ok(HttpResponse::Created().json(create(&control, &access, body.json().await?).await?))
}

async fn create(control: &Control, standing: &Standing, new: NewKey) -> Result<CreatedKey> {
    let mut checks = Checks::default();
    let name = checks.name("/name", &new.name);
    checks.future("/expires_at", new.expires_at);
    checks.finish()?;
    let key = format!("tg_{}", random_token());
    let created = control.change(standing, async |change| {
        let details: Option<Key> = sqlx::query_as(
            "INSERT INTO keys (tenant_id, name, role, prefix, hash, created_by, expires_at) SELECT $1, $2, $3, $4, $5, $6, $7
             WHERE (SELECT count(*) FROM keys WHERE tenant_id = $1 AND is_live(keys)) < $8 RETURNING *, expires_soon(keys)",
        )
        .bind(standing.tenant.id)
        .bind(&name)
        .bind(new.role)
        .bind(&key[..PREFIX_CHARS])
        .bind(hash_key(&key))
        .bind(&standing.actor.name)
        .bind(new.expires_at)
        .bind(MAX_LIVE_KEYS)
        .fetch_optional(&mut *change.tx)
        .await?;
        let details = details.ok_or_else(|| Error::conflict(format!("A tenant may have {MAX_LIVE_KEYS} working keys. Revoke one first.")))?;
        let entry = change.record("key.create", &name, format!("Created the {} key {name}", new.role.as_str()));
        ship_if_checking(entry.after(&details), &details);
        Ok(details)
    });
    Ok(CreatedKey { details: created.await?, key })
}

/// Revoke a key
///
/// It stays in the list, and stops working at once, as do the invitations that were made with it. A 202 says
/// that limiters still take it, until Redis is back.
#[utoipa::path(tag = "Keys and secrets", responses((status = 204)))]
#[delete("/tenants/{tenant}/keys/{id}")]
async fn revoke_key(control: Data<Control>, access: Access<Admin>, Id(id): Id) -> Result<HttpResponse> {
    let revoked = control.change(&access, async |change| {
        let query = sqlx::query_as("SELECT *, expires_soon(keys) FROM keys WHERE tenant_id = $1 AND id = $2")
            .bind(access.tenant.id)
            .bind(id);
        let key: Key = query.fetch_optional(&mut *change.tx).await?.ok_or(Error::not_found("such key"))?;
        if key.revoked_at.is_none() {
            let update =
                sqlx::query_as("UPDATE keys SET revoked_at = now() WHERE id = $1 RETURNING *, expires_soon(keys)")
                    .bind(key.id);
            let revoked: Key = update.fetch_one(&mut *change.tx).await?;
            people::void_links_by(change, &Actor::name_of_key(&key.name, &key.prefix)).await?;
            let entry =
                change.record("key.revoke", &key.name, format!("Revoked the {} key {}", key.role.as_str(), key.name));
            ship_if_checking(entry.before(&key).after(revoked), &key);
        } else if key.role == Role::Check {
            change.repeats();
        }
        Ok(HttpResponse::NoContent().finish())
    });
    revoked.await
}

/// Limiters know no other keys, so a change to those is in force once it is saved.
fn ship_if_checking(entry: &mut Entry, key: &Key) {
    if key.role == Role::Check {
        entry.ships(Part::Keys);
    }
}

/// Notes that limiters have seen these keys.
pub(super) async fn mark_used(db: &mut sqlx::PgConnection, keys: Vec<i64>) -> Result<()> {
    let used = sqlx::query(
        "UPDATE keys SET last_used_at = now() WHERE id = ANY($1) AND coalesce(last_used_at < now() - interval '1 minute', true)",
    );
    used.bind(keys).execute(db).await?;
    Ok(())
}
