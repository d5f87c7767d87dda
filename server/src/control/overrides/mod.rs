//! Exceptions for one user or network.

mod reach;
mod store;

pub(super) use reach::flag;
pub(super) use store::{naming, unchanged_since, write};

use super::Control;
use crate::http::{
    Access, Body, Editor, Error, Name, Paging, Preconditions, Result, Search, Support, Viewer, content_tag,
};
use actix_web::{
    HttpResponse, delete, get,
    http::header,
    patch, put,
    web::{Data, Json},
};
use api::{MAX_OVERRIDE_BATCH, Override, OverrideBatch, OverrideRequest, Page, PageQuery, SearchQuery};
use policy::{Policy, Problem};
use sqlx::PgConnection;
use store::Row;
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    config
        .service(list_overrides)
        .service(put_overrides)
        .service(get_override)
        .service(put_override)
        .service(delete_override);
}

fn missing(id: &str) -> Error {
    Error::not_found(format_args!("override `{id}`"))
}

/// What going from one policy to another would do to the overrides.
pub(super) async fn warnings(db: &mut PgConnection, tenant: i64, old: &Policy, new: &Policy) -> Result<Vec<Problem>> {
    Ok([store::orphans(db, tenant, old, new).await?, reach::newly_cut(db, tenant, old, new).await?].concat())
}

/// The tag is of what is stored, so an edit of the policy does not change it.
async fn tagged(control: &Control, tenant: i64, mut entry: Override) -> Result<HttpResponse> {
    let tag = content_tag(&entry);
    flag(&control.db, tenant, std::slice::from_mut(&mut entry)).await?;
    Ok(HttpResponse::Ok().insert_header((header::ETAG, tag)).json(entry))
}

/// List overrides
///
/// `q` searches their ids, subjects, rules, reasons and owners.
#[utoipa::path(tag = "Overrides", params(PageQuery, SearchQuery), responses((status = 200, body = Page<Override>)))]
#[get("/tenants/{tenant}/overrides")]
async fn list_overrides(
    control: Data<Control>,
    access: Access<Viewer>,
    paging: Paging,
    search: Search,
) -> Result<Json<Page<Override>>> {
    let query = sqlx::query_as(
        "SELECT * FROM overrides WHERE tenant_id = $1 AND id > coalesce($2, '')
            AND ($3::text IS NULL OR concat_ws(' ', id, subject, rule, reason, owner) ILIKE $3)
         ORDER BY id LIMIT $4",
    );
    let rows: Vec<Row> = query
        .bind(access.tenant.id)
        .bind(&paging.cursor)
        .bind(search.0)
        .bind(paging.rows())
        .fetch_all(&control.db)
        .await?;
    let mut entries = Vec::from_iter(rows.into_iter().map(Override::from));
    flag(&control.db, access.tenant.id, &mut entries).await?;
    Ok(paging.page(entries, |entry| entry.id.clone()))
}

/// Get an override
#[utoipa::path(tag = "Overrides", responses((status = 200, body = Override)))]
#[get("/tenants/{tenant}/overrides/{override_id}")]
async fn get_override(control: Data<Control>, access: Access<Viewer>, Name(id): Name) -> Result<HttpResponse> {
    let entry = store::find(&control.db, access.tenant.id, &[&id]).await?.pop().ok_or_else(|| missing(&id))?;
    tagged(&control, access.tenant.id, entry).await
}

/// Create or replace an override
///
/// A user's overrides beat those of networks, and a longer prefix a shorter; for one subject, an
/// override for a named rule beats one for all rules. Support staff may write only overrides that
/// expire within 90 days.
#[utoipa::path(tag = "Overrides", request_body = OverrideRequest, responses((status = 200, body = Override)))]
#[put("/tenants/{tenant}/overrides/{override_id}")]
async fn put_override(
    control: Data<Control>,
    access: Access<Support>,
    Name(id): Name,
    conditions: Preconditions,
    body: Body,
) -> Result<HttpResponse> {
    let request: OverrideRequest = body.json().await?;
    let stored = control.change(&access, async |change| {
        let old = store::find(&mut *change.tx, access.tenant.id, &[&id]).await?;
        conditions.check("this override", &old.iter().map(content_tag).collect::<Vec<_>>())?;
        write(change, access.role, [(id.clone(), request)].into(), |_| String::new()).await?;
        store::find(&mut *change.tx, access.tenant.id, &[&id]).await?.pop().ok_or_else(|| missing(&id))
    });
    tagged(&control, access.tenant.id, stored.await?).await
}

/// Create or replace many overrides
///
/// All are written, or none.
#[utoipa::path(tag = "Overrides", request_body = OverrideBatch, responses((status = 204)))]
#[patch("/tenants/{tenant}/overrides")]
async fn put_overrides(control: Data<Control>, access: Access<Editor>, body: Body) -> Result<HttpResponse> {
    let OverrideBatch { overrides } = body.large_json().await?;
    if overrides.len() > MAX_OVERRIDE_BATCH {
        return Err(Error::field(
            "/overrides",
            format!("must have at most {MAX_OVERRIDE_BATCH} entries; send the rest in another call"),
        ));
    }
    let pointer = |id: &str| policy::read::pointer_to("/overrides", id);
    control.change(&access, async |change| write(change, access.role, overrides, pointer).await).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Delete an override
#[utoipa::path(tag = "Overrides", responses((status = 204)))]
#[delete("/tenants/{tenant}/overrides/{override_id}")]
async fn delete_override(
    control: Data<Control>,
    access: Access<Support>,
    Name(id): Name,
    conditions: Preconditions,
) -> Result<HttpResponse> {
    let deleted = control.change(&access, async |change| {
        let old = store::find(&mut *change.tx, access.tenant.id, &[&id]).await?.pop().ok_or_else(|| missing(&id))?;
        conditions.check("this override", &[content_tag(&old)])?;
        store::delete(change, access.role, &old).await
    });
    deleted.await.map(|()| HttpResponse::NoContent().finish())
}
