//! Values that a policy refers to by name. They can be written and never read back.

use super::{Control, policies, reconciler::Part};
use crate::http::{Access, Body, Checks, Editor, Error, Name, Paging, Result, TenantRef, Viewer};
use actix_web::{
    HttpResponse, delete, get, put,
    web::{Data, Json},
};
use api::{Page, PageQuery, Secret, SecretValue};
use limiter::{
    Keyring,
    snapshot::{Salt, secret_context},
};
use policy::checked_name;
use sqlx::PgConnection;
use std::collections::HashMap;
use utoipa_actix_web::service_config::ServiceConfig;

const MAX_SECRETS: i64 = 100;
const MAX_VALUE_BYTES: usize = 8_192;
/// RFC 7518 wants an HMAC key as long as the hash. A shorter one can be guessed from a single token.
pub(super) const MIN_JWT_BYTES: usize = 32;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(list_secrets).service(put_secret).service(delete_secret);
}

/// List the names of secrets
#[utoipa::path(tag = "Keys and secrets", params(PageQuery), responses((status = 200, body = Page<Secret>)))]
#[get("/tenants/{tenant}/secrets")]
async fn list_secrets(control: Data<Control>, access: Access<Viewer>, paging: Paging) -> Result<Json<Page<Secret>>> {
    let query = sqlx::query_as(
        "SELECT name, updated_at, updated_by FROM secrets WHERE tenant_id = $1 AND name > coalesce($2, '') ORDER BY name LIMIT $3",
    );
    let secrets = query.bind(access.tenant.id).bind(&paging.cursor).bind(paging.rows()).fetch_all(&control.db).await?;
    Ok(paging.page(secrets, |secret: &Secret| secret.name.clone()))
}

/// Store a secret
///
/// It is encrypted in Postgres and in Redis. One that verifies tokens must be at least 32 bytes long.
#[utoipa::path(tag = "Keys and secrets", request_body = SecretValue, responses((status = 204)))]
#[put("/tenants/{tenant}/secrets/{name}")]
async fn put_secret(
    control: Data<Control>,
    access: Access<Editor>,
    Name(name): Name,
    body: Body,
) -> Result<HttpResponse> {
    let SecretValue { value } = body.json().await?;
    let mut checks = Checks::default();
    checks.passes("", checked_name(&name).map_err(|detail| format!("the name {detail}")));
    checks.that(
        (1..=MAX_VALUE_BYTES).contains(&value.len()),
        "/value",
        format!("must be 1 to {MAX_VALUE_BYTES} bytes long"),
    );
    checks.finish()?;
    let stored = control.change(&access, async |change| {
        let (_, policy) = policies::live(&mut change.tx, access.tenant.id).await?;
        if value.len() < MIN_JWT_BYTES && policy.jwt.iter().any(|issuer| issuer.secret.as_ref() == Some(&name)) {
            let detail =
                format!("must be at least {MIN_JWT_BYTES} bytes long, since the policy verifies tokens with it");
            return Err(Error::field("/value", detail));
        }
        let sealed = control.keyring.seal(&secret_context(&access.tenant.salt, &name), value.into_bytes());
        let stored = sqlx::query(
            "INSERT INTO secrets (tenant_id, name, sealed, updated_by) SELECT $1, $2, $3, $4
             WHERE (SELECT count(*) FROM secrets WHERE tenant_id = $1 AND name <> $2) < $5
             ON CONFLICT (tenant_id, name) DO UPDATE SET sealed = $3, updated_by = $4, updated_at = now()",
        );
        let stored = stored
            .bind(access.tenant.id)
            .bind(&name)
            .bind(sealed)
            .bind(&access.actor.name)
            .bind(MAX_SECRETS)
            .execute(&mut *change.tx)
            .await?;
        if stored.rows_affected() == 0 {
            return Err(Error::conflict(format!("A tenant may have {MAX_SECRETS} secrets. Delete one first.")));
        }
        change.record("secret.put", &name, format!("Stored the secret {name}")).ships(Part::Secrets);
        Ok(HttpResponse::NoContent().finish())
    });
    stored.await
}

/// Delete a secret
#[utoipa::path(tag = "Keys and secrets", responses((status = 204)))]
#[delete("/tenants/{tenant}/secrets/{name}")]
async fn delete_secret(control: Data<Control>, access: Access<Editor>, Name(name): Name) -> Result<HttpResponse> {
    let deleted = control.change(&access, async |change| {
        let (_, policy) = policies::live(&mut change.tx, access.tenant.id).await?;
        if policy.secrets().any(|used| used == name) {
            return Err(Error::conflict(format!("The policy uses `{name}`. Change that first.")));
        }
        let delete = sqlx::query("DELETE FROM secrets WHERE tenant_id = $1 AND name = $2 RETURNING 1")
            .bind(access.tenant.id)
            .bind(&name);
        delete
            .fetch_optional(&mut *change.tx)
            .await?
            .ok_or_else(|| Error::not_found(format_args!("secret `{name}`")))?;
        change.record("secret.delete", &name, format!("Deleted the secret {name}")).ships(Part::Secrets);
        Ok(HttpResponse::NoContent().finish())
    });
    deleted.await
}

/// For the control plane's own use, and never for an answer.
pub(super) async fn value(control: &Control, tenant: &TenantRef, name: &str) -> Result<Option<String>> {
    let query = sqlx::query_scalar("SELECT sealed FROM secrets WHERE tenant_id = $1 AND name = $2");
    let sealed: Option<Vec<u8>> = query.bind(tenant.id).bind(name).fetch_optional(&control.db).await?;
    let plain = sealed.and_then(|sealed| control.keyring.open(&secret_context(&tenant.salt, name), &sealed));
    Ok(plain.and_then(|plain| String::from_utf8(plain).ok()))
}

/// How many bytes each of a tenant's secrets has, by name.
pub(super) async fn lengths(db: &mut PgConnection, keyring: &Keyring, tenant: i64) -> Result<HashMap<String, usize>> {
    let query =
        sqlx::query_as("SELECT salt, secrets.name, sealed FROM secrets JOIN tenants ON id = tenant_id WHERE id = $1");
    let measure = |(salt, name, sealed): (Salt, String, Vec<u8>)| {
        let length = keyring.open(&secret_context(&salt, &name), &sealed)?.len();
        Some((name, length))
    };
    Ok(query.bind(tenant).fetch_all(db).await?.into_iter().filter_map(measure).collect())
}

/// Seals every tenant's secrets anew, with the keyring's current secret.
pub(super) async fn reseal(db: &mut PgConnection, keyring: &Keyring) -> Result<()> {
    let query = sqlx::query_as("SELECT id, salt, secrets.name, sealed FROM secrets JOIN tenants ON id = tenant_id");
    let secrets: Vec<(i64, Salt, String, Vec<u8>)> = query.fetch_all(&mut *db).await?;
    for (tenant, salt, name, sealed) in secrets {
        let context = secret_context(&salt, &name);
        let plain = keyring
            .open(&context, &sealed)
            .ok_or_else(|| Error::internal(format_args!("cannot open the secret {name} of tenant {tenant}")))?;
        let update = sqlx::query("UPDATE secrets SET sealed = $3 WHERE tenant_id = $1 AND name = $2");
        update.bind(tenant).bind(&name).bind(keyring.seal(&context, plain)).execute(&mut *db).await?;
    }
    Ok(())
}
