//! Access logs, loaded as the tenant's history.

use crate::{
    control::{
        Control,
        change::Change,
        time,
        traffic::{self, Recorder},
    },
    http::{Access, Body, Checks, Editor, Error, Paging, Query, Result, TenantRef, Viewer},
};
use actix_web::{
    get, post,
    web::{Data, Json, block},
};
use analysis::logs::{FieldName, Fingerprint, Log, LogError, Source};
use api::{Import, ImportQuery, LogSummary, MAX_LOG_BYTES, Page, PageQuery};
use chrono::Utc;
use policy::{Micros, Rules, engine::Context, review::count_in_words};
use sqlx::types;
use std::time::Duration;
use tokio::sync::{Mutex, Semaphore};
use utoipa_actix_web::service_config::ServiceConfig;

/// Each holds its log in memory, and a connection for as long as it takes.
static IMPORTS: Semaphore = Semaphore::const_new(4);
/// By tenant, so that one tenant's slow uploads take only one of those places.
static TURNS: [Mutex<()>; 256] = [const { Mutex::const_new(()) }; 256];
const UPLOAD_TIME: Duration = Duration::from_secs(600);

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(import_log).service(list_imports);
}

/// Import an access log
///
/// The body is the file, gzipped or not, of at most 256 MiB. Its requests count as allowed; those that the live
/// policy would have refused count as refused in shadow mode too. Lines that an earlier import had are passed over.
#[utoipa::path(
    tag = "Tuning",
    params(ImportQuery),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, body = Import)),
)]
#[post("/tenants/{tenant}/imports")]
async fn import_log(
    control: Data<Control>,
    access: Access<Editor>,
    asked: Query<ImportQuery>,
    body: Body,
) -> Result<Json<Import>> {
    let mut checks = Checks::default();
    let name = checks.name("/name", asked.name.as_deref().unwrap_or("the log"));
    let fields = asked.fields.iter().flat_map(|fields| fields.split(',')).filter(|field| !field.trim().is_empty());
    let fields: Vec<FieldName> = fields.filter_map(|field| checks.passes("/fields", field.parse())).collect();
    checks.finish()?;

    let _turn = TURNS[access.tenant.id as usize % TURNS.len()].lock().await;
    let _place = IMPORTS.acquire().await.map_err(Error::internal)?;
    let upload = tokio::time::timeout(UPLOAD_TIME, body.bytes(MAX_LOG_BYTES)).await;
    let bytes =
        upload.map_err(|_| Error::bad_request("The upload took over ten minutes. Gzip the log, or split it."))??;
    let source = Source::Bytes { name, bytes };
    let live = control.live_tenant(&access.tenant.slug).await?;
    // Nobody was refused by these rules, so they judge the log in shadow mode.
    let rules = Rules::in_context(
        live.rules.policy().clone(),
        Context { shadow_until: Micros::MAX, ..live.rules.context().clone() },
    );
    let import = control
        .change_as(&access.actor, async |change| load(change, &access.tenant, source, fields, rules).await)
        .await?;
    traffic::roll_up(&control.db).await?;
    Ok(Json(import))
}

async fn load(
    change: &mut Change<'_>,
    tenant: &TenantRef,
    source: Source,
    fields: Vec<FieldName>,
    rules: Rules,
) -> Result<Import> {
    // Two uploads of one file must not both find it new. Other edits of the tenant need not wait.
    sqlx::query("SELECT pg_advisory_xact_lock(hashtext('tidegate import ' || $1))")
        .bind(&tenant.slug)
        .execute(&mut *change.tx)
        .await?;
    let known =
        sqlx::query_as("SELECT unnest(lines), unnest(hashes) FROM imports WHERE tenant_id = $1").bind(tenant.id);
    let known: Vec<(i64, [u8; 32])> = known.fetch_all(&mut *change.tx).await?;
    let known: Vec<_> = known.into_iter().map(|(lines, hash)| Fingerprint { lines: lines as u64, hash }).collect();
    let log = source.clone();
    let (fingerprints, known_lines) = block(move || Fingerprint::of(&log, &known)).await?.map_err(unreadable)?;

    let import = Import {
        id: 0,
        name: source.name(),
        created_by: change.actor.name.clone(),
        created_at: Utc::now(),
        from: None,
        to: None,
        known_lines,
        out_of_range: 0,
        summary: LogSummary::default(),
    };
    let read = move |rules: &Rules, recorder: &mut Recorder| {
        record(Log::open(vec![source], &fields, rules)?.without_first(known_lines), recorder, import)
    };
    let import = traffic::backfill(&mut change.tx, tenant.id, rules, read).await?.map_err(unreadable)?;

    change.enter(tenant).await?;
    let kept = Import { summary: LogSummary { first_skipped: Vec::new(), ..import.summary }, ..import.clone() };
    let insert = sqlx::query_scalar(
        "INSERT INTO imports (tenant_id, lines, hashes, outcome) VALUES ($1, $2, $3, $4) RETURNING id",
    );
    let (lines, hashes): (Vec<_>, Vec<_>) = fingerprints.iter().map(|own| (own.lines as i64, own.hash)).unzip();
    let insert = insert.bind(tenant.id).bind(lines).bind(hashes).bind(types::Json(kept));
    let id = insert.fetch_one(&mut *change.tx).await?;
    let added = count_in_words(import.summary.requests - import.out_of_range, "request");
    change.record("log.import", &import.name, format!("Imported {added} from {}", import.name));
    Ok(Import { id, ..import })
}

fn record(log: Log, recorder: &mut Recorder, mut import: Import) -> Result<Import, LogError> {
    let range = recorder.range();
    import.summary = log.for_each(|sample| {
        if range.contains(&sample.at) {
            (import.from, import.to) = (import.from.or(Some(time(sample.at))), Some(time(sample.at)));
            recorder.record(sample);
        } else {
            import.out_of_range += 1;
        }
    })?;
    Ok(import)
}

fn unreadable(error: LogError) -> Error {
    Error::field("", error.to_string())
}

/// List imported logs, newest first
#[utoipa::path(tag = "Tuning", params(PageQuery), responses((status = 200, body = Page<Import>)))]
#[get("/tenants/{tenant}/imports")]
async fn list_imports(control: Data<Control>, access: Access<Viewer>, paging: Paging) -> Result<Json<Page<Import>>> {
    let query = sqlx::query_as(
        "SELECT id, outcome FROM imports WHERE tenant_id = $1 AND coalesce(id < $2, true) ORDER BY id DESC LIMIT $3",
    );
    let rows: Vec<(i64, types::Json<Import>)> =
        query.bind(access.tenant.id).bind(paging.number()?).bind(paging.rows()).fetch_all(&control.db).await?;
    Ok(paging.page(rows.into_iter().map(|(id, import)| Import { id, ..import.0 }).collect(), |import| import.id))
}
