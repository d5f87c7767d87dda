//! What a request costs the tenant, from which reports work out the cost avoided.

use crate::{
    control::Control,
    http::{Access, Admin, Body, Checks, Error, Result, Viewer},
};
use actix_web::{
    HttpResponse, delete, get, put,
    web::{Data, Json},
};
use api::Price;
use sqlx::PgExecutor;
use utoipa_actix_web::service_config::ServiceConfig;

const MAX_PRICE: f64 = 1_000_000.0;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(get_price).service(set_price).service(delete_price);
}

pub(super) async fn of(db: impl PgExecutor<'_>, tenant: i64) -> Result<Option<Price>> {
    Ok(sqlx::query_as("SELECT * FROM prices WHERE tenant_id = $1").bind(tenant).fetch_optional(db).await?)
}

/// Get the price of a request
///
/// It is null until one is set.
#[utoipa::path(tag = "Reports", responses((status = 200, body = Option<Price>)))]
#[get("/tenants/{tenant}/price")]
async fn get_price(control: Data<Control>, access: Access<Viewer>) -> Result<Json<Option<Price>>> {
    of(&control.db, access.tenant.id).await.map(Json)
}

/// Set the price of a request
///
/// Reports that are made from now on say what the refused requests would have cost.
#[utoipa::path(tag = "Reports", request_body = Price, responses((status = 200, body = Price)))]
#[put("/tenants/{tenant}/price")]
async fn set_price(control: Data<Control>, access: Access<Admin>, body: Body) -> Result<Json<Price>> {
    let Price { per_request, currency } = body.json().await?;
    let (price, mut checks) =
        (Price { per_request, currency: currency.trim().to_ascii_uppercase() }, Checks::default());
    checks.that(
        per_request > 0.0 && per_request <= MAX_PRICE,
        "/per_request",
        format!("must be above 0 and at most {MAX_PRICE}"),
    );
    let is_code = price.currency.len() == 3 && price.currency.bytes().all(|b| b.is_ascii_uppercase());
    checks.that(is_code, "/currency", "must be three letters, such as USD");
    checks.finish()?;
    let set = control.change(&access, async |change| {
        let before = of(&mut *change.tx, access.tenant.id).await?;
        let upsert = sqlx::query("INSERT INTO prices VALUES ($1, $2, $3) ON CONFLICT (tenant_id) DO UPDATE SET per_request = $2, currency = $3");
        upsert.bind(access.tenant.id).bind(per_request).bind(&price.currency).execute(&mut *change.tx).await?;
        let summary = format!("Set the price of a request to {per_request} {}", price.currency);
        change.record("price.set", "price", summary).before(before).after(&price);
        Ok(())
    });
    set.await.map(|()| Json(price))
}

/// Remove the price of a request
#[utoipa::path(tag = "Reports", responses((status = 204)))]
#[delete("/tenants/{tenant}/price")]
async fn delete_price(control: Data<Control>, access: Access<Admin>) -> Result<HttpResponse> {
    let deleted = control.change(&access, async |change| {
        let delete = sqlx::query_as("DELETE FROM prices WHERE tenant_id = $1 RETURNING *").bind(access.tenant.id);
        let before: Price =
            delete.fetch_optional(&mut *change.tx).await?.ok_or_else(|| Error::not_found("price per request"))?;
        change.record("price.delete", "price", "Removed the price of a request").before(before);
        Ok(())
    });
    deleted.await.map(|()| HttpResponse::NoContent().finish())
}
