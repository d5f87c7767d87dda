//! Access logs, loaded as the tenant's history.

mod covered;
mod earlier;
mod load;
mod suggest;
mod upload;
mod uses;

use crate::{
    control::{
        Control,
        traffic::{self, removal},
    },
    http::{Access, Body, Editor, Error, Id, Paging, Query, Result, Viewer},
};
use actix_web::{
    HttpResponse, delete, get, post,
    web::{Data, Json},
};
use api::{Import, ImportQuery, LogQuery, Page, PageQuery};
use earlier::Earlier;
use load::load;
use policy::{Micros, Rules, engine::Context, review::count_in_words};
use sqlx::types;
use upload::Upload;
use uses::with_uses;
use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(import_log).service(list_imports).service(delete_import).service(suggest::suggest_policy);
}

/// Import an access log
///
/// The body is the file, gzipped or not, of at most 256 MiB. Its requests count as allowed; those that the live
/// policy would have refused count as refused in shadow mode too. What an earlier import of the file had is passed
/// over unless `redo` is given, and so are minutes for which a limiter has reported. A log that covers some of the
/// time of another is a 409, unless `overlap` says what to do.
#[utoipa::path(
    tag = "Tuning",
    params(LogQuery, ImportQuery),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, body = Import)),
)]
#[post("/tenants/{tenant}/imports")]
async fn import_log(
    control: Data<Control>,
    access: Access<Editor>,
    reading: Query<LogQuery>,
    asked: Query<ImportQuery>,
    body: Body,
) -> Result<Json<Import>> {
    let (upload, _place) = Upload::receive(access.tenant.id, &reading, body).await?;
    let (tenant, live) = (access.tenant.id, control.live_tenant(&access.tenant.slug).await?);
    let policy = live.rules.policy();
    // Nobody was refused by these rules, so they judge the log in shadow mode.
    let rules =
        Rules::in_context(policy.clone(), Context { shadow_until: Micros::MAX, ..live.rules.context().clone() });
    if asked.dry_run == Some(true) {
        let mut tx = control.db.begin().await?;
        let import = load(&mut tx, tenant, &access.actor.name, upload, &asked, rules).await?;
        tx.rollback().await?;
        return Ok(Json(with_uses(Import { id: 0, ..import }, 0)));
    }

    let import = control.change_as(&access.actor, async |change| {
        // Edits need not wait for an import. An erasure does, and holds the tenant's turn meanwhile.
        change.file_under(&access.tenant);
        access.confirm(&mut change.tx).await?;
        let import = load(&mut change.tx, tenant, &access.actor.name, upload, &asked, rules).await?;
        for name in &import.replaced {
            change.record("log.delete", name, format!("Deleted the import of {name}, to redo it"));
        }
        let added = count_in_words(import.added(), "request");
        change.record("log.import", &import.name, format!("Imported {added} from {}", import.name));
        Ok(import)
    });
    let import = import.await?;
    if import.replaced.is_empty() {
        traffic::roll_up(&control.db).await?;
    } else {
        removal::settle_counts(&control.db, tenant).await?;
    }
    Ok(Json(with_uses(import, 0)))
}

/// List imported logs, newest first
#[utoipa::path(tag = "Tuning", params(PageQuery), responses((status = 200, body = Page<Import>)))]
#[get("/tenants/{tenant}/imports")]
async fn list_imports(control: Data<Control>, access: Access<Viewer>, paging: Paging) -> Result<Json<Page<Import>>> {
    let query = sqlx::query_as(
        "SELECT id, outcome, cardinality(lost_days) FROM imports
         WHERE tenant_id = $1 AND coalesce(id < $2, true) ORDER BY id DESC LIMIT $3",
    );
    let rows: Vec<(i64, types::Json<Import>, i32)> =
        query.bind(access.tenant.id).bind(paging.number()?).bind(paging.rows()).fetch_all(&control.db).await?;
    let imports = rows.into_iter().map(|(id, kept, lost)| with_uses(Import { id, ..kept.0 }, lost as usize));
    Ok(paging.page(imports.collect(), |import| import.id))
}

/// Delete an imported log
///
/// Its counts, samples and demand go, and the file can be imported again. On a day that is older than the samples,
/// other imports lose their demand with it until they are redone, and a limiter's demand stays as it is.
#[utoipa::path(tag = "Tuning", responses((status = 204)))]
#[delete("/tenants/{tenant}/imports/{id}")]
async fn delete_import(control: Data<Control>, access: Access<Editor>, Id(id): Id) -> Result<HttpResponse> {
    let tenant = access.tenant.id;
    let deleted = control.change_as(&access.actor, async |change| {
        change.file_under(&access.tenant);
        access.confirm(&mut change.tx).await?;
        let mut imports = Earlier::all(&mut change.tx, tenant).await?;
        let place = imports.iter().position(|import| import.id == id).ok_or(Error::not_found("such import"))?;
        let import = imports.remove(place);
        import.delete(&mut change.tx, tenant, &imports).await?;
        change.record("log.delete", &import.name, format!("Deleted the import of {}", import.name));
        Ok(())
    });
    deleted.await?;
    removal::settle_counts(&control.db, tenant).await?;
    Ok(HttpResponse::NoContent().finish())
}
