//! Access logs, loaded as the tenant's history.
//!
//! No request may count twice. A file that was read before is known by its fingerprint, and a minute
//! that limiters have reported is theirs. An excerpt cannot be told from another server's log, so
//! where two logs cover the same time the uploader must say which it is.

mod covered;

use crate::{
    control::{
        Control,
        change::Change,
        take_turn, time,
        traffic::{self, LiveMinutes, Recorder},
    },
    http::{Access, Body, Checks, Editor, Error, Paging, Query, Result, Uploads, Viewer},
};
use actix_web::{
    get, post,
    web::{Data, Json, block},
};
use analysis::logs::{FieldName, Fingerprint, Log, LogError, Source};
use api::{Import, ImportQuery, LogSummary, MAX_LOG_BYTES, Overlap, Page, PageQuery};
use chrono::Utc;
use covered::Covered;
use policy::{Micros, Rules, engine::Context, review::count_in_words};
use sqlx::types;
use utoipa_actix_web::service_config::ServiceConfig;

const MINUTE: Micros = 60 * policy::SECOND;

static UPLOADS: Uploads = Uploads::of_at_most(MAX_LOG_BYTES);

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(import_log).service(list_imports);
}

/// Import an access log
///
/// The body is the file, gzipped or not, of at most 256 MiB. Its requests count as allowed; those that the live
/// policy would have refused count as refused in shadow mode too. What an earlier import of the file had is passed
/// over, and so are minutes for which a limiter has reported. A log that covers some of the time of another is a
/// 409, unless `overlap` says what to do.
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

    let (bytes, _place) = UPLOADS.receive(Some(access.tenant.id), body).await?;
    let live = control.live_tenant(&access.tenant.slug).await?;
    // Nobody was refused by these rules, so they judge the log in shadow mode.
    let rules = Rules::in_context(
        live.rules.policy().clone(),
        Context { shadow_until: Micros::MAX, ..live.rules.context().clone() },
    );
    let import = control.change_as(&access.actor, async |change| {
        // Edits need not wait for an import. An erasure does, and holds the tenant's turn meanwhile.
        change.file_under(&access.tenant);
        access.confirm(&mut change.tx).await?;
        load(change, Source::Bytes { name, bytes }, fields, asked.overlap, rules).await
    });
    let import = import.await?;
    traffic::roll_up(&control.db).await?;
    Ok(Json(import))
}

#[derive(sqlx::FromRow)]
struct Earlier {
    name: String,
    lines: Vec<i64>,
    hashes: Vec<[u8; 32]>,
    #[sqlx(json)]
    covers: Covered,
}

impl Earlier {
    fn fingerprints(&self) -> impl Iterator<Item = Fingerprint> {
        self.lines.iter().zip(&self.hashes).map(|(lines, hash)| Fingerprint { lines: *lines as u64, hash: *hash })
    }

    fn refuse_overlap(&self, new: &Covered) -> Result<()> {
        let Some((from, to)) = new.shared_with(&self.covers) else { return Ok(()) };
        let [from, to] = [from, to].map(|end| time(end).format("%Y-%m-%d %H:%M:%S"));
        Err(Error::conflict(format!(
            "Nothing was imported, because {} already covers some of {from} to {to} UTC. If this log holds other requests, \
             as another server's does, choose the overlap `add`. If it repeats them, choose `skip`. The command line has `--overlap`.",
            self.name
        )))
    }
}

async fn load(
    change: &mut Change<'_>,
    source: Source,
    fields: Vec<FieldName>,
    overlap: Option<Overlap>,
    rules: Rules,
) -> Result<Import> {
    let tenant = change.tenant().id;
    // Two uploads of one file must not both find it new.
    take_turn(&mut change.tx, &format!("imports {tenant}")).await?;
    let earlier = sqlx::query_as("SELECT outcome ->> 'name' AS name, * FROM imports WHERE tenant_id = $1 ORDER BY id");
    let mut earlier: Vec<Earlier> = earlier.bind(tenant).fetch_all(&mut *change.tx).await?;
    let (log, known) = (source.clone(), Vec::from_iter(earlier.iter().flat_map(Earlier::fingerprints)));
    let (fingerprints, beginning) = block(move || Fingerprint::of(&log, &known)).await?.map_err(unreadable)?;
    // What a file has gained is new, even where its lines are a little out of order.
    earlier.retain(|import| import.fingerprints().all(|own| Some(own) != beginning));
    let known_lines = beginning.map_or(0, |known| known.lines);

    let covers_if = |chosen| earlier.iter().filter(move |_| overlap == Some(chosen)).map(|import| &import.covers);
    let counted = Counted {
        live: LiveMinutes::of(&mut change.tx, tenant).await?,
        skipped: Covered::union(covers_if(Overlap::Skip)),
        alongside: covers_if(Overlap::Add).cloned().collect(),
    };
    let name = source.name();
    let read = move |rules: &Rules, recorder: &mut Recorder| {
        counted.record_the_rest(Log::open(vec![source], &fields, rules)?.without_first(known_lines), recorder)
    };
    let (figures, covers) = traffic::backfill(&mut change.tx, tenant, rules, read).await?.map_err(unreadable)?;
    if overlap.is_none() {
        earlier.iter().try_for_each(|import| import.refuse_overlap(&covers))?;
    }

    let import = Import { name, created_by: change.actor.name.clone(), created_at: Utc::now(), known_lines, ..figures };
    let kept = Import { summary: LogSummary { first_skipped: Vec::new(), ..import.summary }, ..import.clone() };
    let insert = sqlx::query_scalar(
        "INSERT INTO imports (tenant_id, lines, hashes, covers, outcome) VALUES ($1, $2, $3, $4, $5) RETURNING id",
    );
    // A log that was skipped whole can still be added.
    let remembered = fingerprints.iter().filter(|_| import.added() > 0 || import.overlapping == 0);
    let (lines, hashes): (Vec<_>, Vec<_>) = remembered.map(|own| (own.lines as i64, own.hash)).unzip();
    let insert = insert.bind(tenant).bind(lines).bind(hashes).bind(types::Json(covers)).bind(types::Json(kept));
    let id = insert.fetch_one(&mut *change.tx).await?;
    let added = count_in_words(import.added(), "request");
    change.record("log.import", &import.name, format!("Imported {added} from {}", import.name));
    Ok(Import { id, ..import })
}

/// The times whose requests have been counted already.
struct Counted {
    live: LiveMinutes,
    skipped: Covered,
    /// Those of other servers' logs.
    alongside: Vec<Covered>,
}

impl Counted {
    fn record_the_rest(&self, log: Log, recorder: &mut Recorder) -> Result<(Import, Covered), LogError> {
        let (range, mut import, mut covers) = (recorder.range(), Import::default(), Covered::default());
        let mut minute = None;
        import.summary = log.for_each(|sample| {
            if !range.contains(&sample.at) {
                import.out_of_range += 1;
            } else if self.live.contains(sample.at) {
                import.seen_by_limiters += 1;
            } else if self.skipped.contains(sample.at) {
                import.overlapping += 1;
            } else {
                covers.add(sample.at);
                recorder.record(sample);
                if minute.replace(sample.at / MINUTE) != minute {
                    recorder.note_servers(1 + self.alongside.iter().filter(|other| other.contains(sample.at)).count());
                }
            }
        })?;
        (import.from, import.to) = covers.ends().map(|(first, last)| (time(first), time(last))).unzip();
        Ok((import, covers))
    }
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
