//! Lists that the operator keeps for all tenants. A policy takes one up with `shared: NAME`.

use super::{
    UPLOADS,
    refresh::Occasion,
    store::{self, Target},
};
use crate::{
    control::Control,
    http::{Actor, Body, Checks, Error, Name, Operator, Paging, Query, Result},
};
use actix_web::{
    HttpResponse, delete, get, post, put,
    web::{Data, Json},
};
use api::{ListStatus, Page, PageQuery, RefreshQuery, SharedListRequest};
use policy::checked_name;
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(list_shared_lists).service(put_shared_list).service(delete_shared_list);
    config.service(import_shared_list).service(refresh_shared_list);
}

/// List the shared lists
#[utoipa::path(tag = "Imported lists", params(PageQuery), responses((status = 200, body = Page<ListStatus>)))]
#[get("/shared-lists")]
async fn list_shared_lists(control: Data<Control>, actor: Actor, paging: Paging) -> Result<Json<Page<ListStatus>>> {
    let mut page = store::page(&control.db, None, &paging).await?;
    // A paid feed's URL holds its key.
    for list in page.items.iter_mut().filter(|_| !actor.operator) {
        (list.source, list.imported_by) = (None, None);
    }
    Ok(page)
}

/// Create or change a shared list
#[utoipa::path(tag = "Imported lists", request_body = SharedListRequest, responses((status = 200, body = ListStatus)))]
#[put("/shared-lists/{name}")]
async fn put_shared_list(
    control: Data<Control>,
    Operator(actor): Operator,
    Name(name): Name,
    body: Body,
) -> Result<Json<ListStatus>> {
    let (SharedListRequest { description, source }, mut checks) = (body.json().await?, Checks::default());
    checks.passes("", checked_name(&name).map_err(|detail| format!("the name {detail}")));
    let description = checks.remark("/description", description.as_deref());
    let source = checks.remark("/source", source.as_deref());
    checks.passes("/source", source.as_deref().map(|url| control.checked_url(url)).transpose());
    checks.finish()?;
    let stored = control.change_as(&actor, async |change| {
        let put = sqlx::query(
            "INSERT INTO lists AS old (name, description, source, next_check_at) VALUES ($1, $2, $3, CASE WHEN $3 IS NOT NULL THEN now() END)
             ON CONFLICT (coalesce(tenant_id, 0), lower(name)) DO UPDATE SET description = $2, source = $3,
                next_check_at = CASE WHEN old.source = $3 THEN old.next_check_at ELSE excluded.next_check_at END,
                error = CASE WHEN old.source = $3 THEN old.error END",
        );
        put.bind(&name).bind(description).bind(source).execute(&mut *change.tx).await?;
        change.record("list.share", &name, format!("Saved the shared list {name}"));
        Ok(())
    });
    stored.await?;
    Ok(Json(Target::find(&control.db, None, &name).await?.status))
}

/// Delete a shared list
///
/// It is refused while a tenant's policy uses the list.
#[utoipa::path(tag = "Imported lists", responses((status = 204)))]
#[delete("/shared-lists/{name}")]
async fn delete_shared_list(
    control: Data<Control>,
    Operator(actor): Operator,
    Name(name): Name,
) -> Result<HttpResponse> {
    let list = Target::find(&control.db, None, &name).await?;
    let deleted = control.change_as(&actor, async |change| {
        sqlx::query("SELECT FROM lists WHERE id = $1 FOR UPDATE").bind(list.id).execute(&mut *change.tx).await?;
        let users = sqlx::query_scalar(
            "SELECT DISTINCT slug FROM lists JOIN tenants ON tenants.id = tenant_id WHERE shared_id = $1 ORDER BY slug LIMIT 10",
        );
        let users: Vec<String> = users.bind(list.id).fetch_all(&mut *change.tx).await?;
        if !users.is_empty() {
            return Err(Error::conflict(format!("Tenants still use this list, among them: {}.", users.join(", "))));
        }
        sqlx::query("DELETE FROM lists WHERE id = $1").bind(list.id).execute(&mut *change.tx).await?;
        change.record("list.unshare", &name, format!("Deleted the shared list {name}"));
        Ok(HttpResponse::NoContent().finish())
    });
    deleted.await
}

/// Import a file into a shared list
///
/// The tenants that use it follow within moments.
#[utoipa::path(tag = "Imported lists", request_body(content = String, content_type = "text/plain"), responses((status = 200, body = ListStatus)))]
#[put("/shared-lists/{name}/import")]
async fn import_shared_list(
    control: Data<Control>,
    Operator(actor): Operator,
    Name(name): Name,
    body: Body,
) -> Result<Json<ListStatus>> {
    let list = Target::find(&control.db, None, &name).await?;
    let (file, _place) = UPLOADS.receive(None, body).await?;
    list.upload(&control, &actor, file).await.map(Json)
}

/// Refresh a shared list from its source now
#[utoipa::path(tag = "Imported lists", params(RefreshQuery), responses((status = 200, body = ListStatus)))]
#[post("/shared-lists/{name}/refresh")]
async fn refresh_shared_list(
    control: Data<Control>,
    Operator(actor): Operator,
    Name(name): Name,
    asked: Query<RefreshQuery>,
) -> Result<Json<ListStatus>> {
    Target::find(&control.db, None, &name)
        .await?
        .refresh(&control, &actor, Occasion::ByHand { force: asked.force == Some(true) })
        .await
        .map(Json)
}
