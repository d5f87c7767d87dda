//! Entries that lists get from files and feeds. They are kept outside the policy, so that editing
//! it never moves them.

mod feeds;
mod refresh;
mod shared;
mod shipping;
mod store;
mod with_policy;

pub use refresh::refresh_due;
pub(super) use shipping::ship;
pub use shipping::tidy;
pub(super) use store::Target;
pub(super) use with_policy::{follow_policy, imports_for, rules_for, shared_names};

use super::{Control, reconciler::Part};
use crate::http::{Access, Body, Editor, Name, Paging, Query, Result, Uploads, Viewer};
use actix_web::{
    HttpResponse, delete, get, post, put,
    web::{Data, Json},
};
use api::{ListStatus, MAX_LIST_BYTES, Page, PageQuery, RefreshQuery};
use refresh::Occasion;
use utoipa_actix_web::service_config::ServiceConfig;

static UPLOADS: Uploads = Uploads::of_at_most(MAX_LIST_BYTES);

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(list_statuses).service(get_import).service(put_import).service(delete_import).service(refresh_list);
    config.configure(shared::routes);
}

/// List what each list has imported
#[utoipa::path(tag = "Imported lists", params(PageQuery), responses((status = 200, body = Page<ListStatus>)))]
#[get("/tenants/{tenant}/list-status")]
async fn list_statuses(
    control: Data<Control>,
    access: Access<Viewer>,
    paging: Paging,
) -> Result<Json<Page<ListStatus>>> {
    store::page(&control.db, Some(access.tenant.id), &paging).await
}

/// Get what a list has imported
#[utoipa::path(tag = "Imported lists", responses((status = 200, body = ListStatus)))]
#[get("/tenants/{tenant}/lists/{name}/import")]
async fn get_import(control: Data<Control>, access: Access<Viewer>, Name(name): Name) -> Result<Json<ListStatus>> {
    Ok(Json(Target::find(&control.db, Some(&access.tenant), &name).await?.status))
}

/// Import a file into a list
///
/// The body is the file as it is published or saved. It replaces the list's last import.
#[utoipa::path(tag = "Imported lists", request_body(content = String, content_type = "text/plain"), responses((status = 200, body = ListStatus)))]
#[put("/tenants/{tenant}/lists/{name}/import")]
async fn put_import(
    control: Data<Control>,
    access: Access<Editor>,
    Name(name): Name,
    body: Body,
) -> Result<Json<ListStatus>> {
    let list = Target::find(&control.db, Some(&access.tenant), &name).await?.unless_shared()?;
    let (file, _place) = UPLOADS.receive(Some(access.tenant.id), body).await?;
    list.upload(&control, &access.actor, file).await.map(Json)
}

/// Remove a list's imported entries
///
/// The entries in the policy stay. A list with a source fills again at its next refresh.
#[utoipa::path(tag = "Imported lists", responses((status = 204)))]
#[delete("/tenants/{tenant}/lists/{name}/import")]
async fn delete_import(control: Data<Control>, access: Access<Editor>, Name(name): Name) -> Result<HttpResponse> {
    let list = Target::find(&control.db, Some(&access.tenant), &name).await?.unless_shared()?;
    let cleared = control.change(&access, async |change| {
        let clear = sqlx::query(
            "UPDATE lists SET data = NULL, hash = NULL, contents = NULL, imported_at = NULL, imported_by = NULL, imported_from = NULL
             WHERE id = $1 AND hash IS NOT NULL",
        );
        if clear.bind(list.id).execute(&mut *change.tx).await?.rows_affected() > 0 {
            let name = &list.status.name;
            change.record("list.clear", name, format!("Removed the entries imported into list {name}")).ships(Part::Settings);
        } else {
            change.repeats();
        }
        Ok(HttpResponse::NoContent().finish())
    });
    cleared.await
}

/// Refresh a list from its source now
///
/// If that fails, `error` says why, and the entries stay as they were. Spamhaus is asked once an hour at most,
/// so there it takes this hour's download.
#[utoipa::path(tag = "Imported lists", params(RefreshQuery), responses((status = 200, body = ListStatus)))]
#[post("/tenants/{tenant}/lists/{name}/refresh")]
async fn refresh_list(
    control: Data<Control>,
    access: Access<Editor>,
    Name(name): Name,
    asked: Query<RefreshQuery>,
) -> Result<Json<ListStatus>> {
    let list = Target::find(&control.db, Some(&access.tenant), &name).await?.unless_shared()?;
    list.refresh(&control, &access.actor, Occasion::ByHand { force: asked.force == Some(true) }).await.map(Json)
}
