//! One list's imported entries in Postgres.

use crate::{
    control::{Control, reconciler::Part},
    http::{Actor, Error, LOST_LINE_BREAKS, Paging, Result, TenantRef},
};
use actix_web::web::{self, Bytes, block};
use analysis::lists::{self, NotAList};
use api::{ListContents, ListStatus, Page};
use limiter::snapshot::PackedImport;
use policy::review::number_in_words;
use sqlx::{PgConnection, PgPool, types::Json};
use tokio::sync::Semaphore;

/// Over all of a tenant's lists, since every limiter holds them in memory. Shared lists do not count.
const MAX_TENANT_ENTRIES: u64 = 5_000_000;
/// A longer one is taken to have swallowed other lines.
const MAX_LONE_COMMENT_BYTES: usize = 200;

/// A tenant's list, or a shared one.
#[derive(sqlx::FromRow)]
pub struct Target {
    pub(super) id: i64,
    #[sqlx(skip)]
    pub(super) tenant: Option<TenantRef>,
    pub(super) hash: Option<String>,
    pub(super) imported_from: Option<String>,
    #[sqlx(flatten)]
    pub(super) status: ListStatus,
}

/// A file that has been read.
pub(super) struct Parsed {
    pub contents: ListContents,
    pub packed: PackedImport,
}

impl Parsed {
    pub async fn of(file: Bytes) -> Result<Result<Self, NotAList>> {
        // Reading a large file takes a core, and several times its size in memory.
        static TURNS: Semaphore = Semaphore::const_new(2);
        let _turn = TURNS.acquire().await;
        let pack =
            |import: lists::Import| Self { packed: PackedImport::new(&import.members), contents: import.contents };
        Ok(block(move || lists::read(file).map(pack)).await?)
    }
}

/// A tenant's lists, or the shared ones.
pub(super) async fn page(db: &PgPool, tenant: Option<i64>, paging: &Paging) -> Result<web::Json<Page<ListStatus>>> {
    let query = sqlx::query_as(
        "SELECT * FROM list_status WHERE coalesce(tenant_id, 0) = coalesce($1, 0) AND name > coalesce($2, '') ORDER BY name LIMIT $3",
    );
    let lists = query.bind(tenant).bind(&paging.cursor).bind(paging.rows()).fetch_all(db).await?;
    Ok(paging.page(lists, |list: &ListStatus| list.name.clone()))
}

impl Target {
    pub async fn find(db: &PgPool, tenant: Option<&TenantRef>, name: &str) -> Result<Self> {
        let query = sqlx::query_as(
            "SELECT * FROM list_status WHERE coalesce(tenant_id, 0) = coalesce($1, 0) AND lower(name) = lower($2)",
        );
        let found = query.bind(tenant.map(|tenant| tenant.id)).bind(name).fetch_optional(db).await?;
        let missing = || match tenant {
            Some(_) => Error::not_found(format_args!("list `{name}` in the live policy; add it there first")),
            None => Error::not_found(format_args!("shared list `{name}`")),
        };
        Ok(Self { tenant: tenant.cloned(), ..found.ok_or_else(missing)? })
    }

    pub(super) fn unless_shared(self) -> Result<Self> {
        match &self.status.shared {
            Some(shared) => Err(Error::conflict(format!(
                "This list takes its entries from the shared list `{shared}`, which only an operator can change."
            ))),
            None => Ok(self),
        }
    }

    pub(super) async fn status_now(&self, db: &PgPool) -> Result<ListStatus> {
        Ok(Self::find(db, self.tenant.as_ref(), &self.status.name).await?.status)
    }

    pub async fn upload(&self, control: &Control, actor: &Actor, file: Bytes) -> Result<ListStatus> {
        // While the source fails, a file may stand in for it.
        if self.status.source.is_some() && self.status.error.is_none() {
            return Err(Error::conflict(
                "This list has a `source`, whose next download would replace the file. Import it into a list of its own, or remove the `source` first.",
            ));
        }
        let is_run_together = has_entries_in_comment(&file);
        let stored = match Parsed::of(file).await? {
            Ok(parsed) if is_run_together && parsed.contents.entries == 1 => Err(LOST_LINE_BREAKS.into()),
            Ok(parsed) => self.store(control, actor, parsed, None).await?,
            Err(reason) => Err(reason.to_string()),
        };
        stored.map_err(|reason| Error::field("", format!("The file was not imported: {reason}.")))?;
        self.status_now(&control.db).await
    }

    /// Puts the entries in force, or says why not. A download is taken only while its source is still the list's.
    pub(super) async fn store(
        &self,
        control: &Control,
        actor: &Actor,
        Parsed { contents, packed }: Parsed,
        source: Option<&str>,
    ) -> Result<Result<(), String>> {
        let stored = control.change_as(actor, async |change| {
            if let Some(tenant) = &self.tenant {
                change.enter(tenant).await?;
                if entries_of_others(&mut change.tx, tenant.id, self.id).await? + contents.entries > MAX_TENANT_ENTRIES {
                    let most = number_in_words(MAX_TENANT_ENTRIES);
                    return Ok(Err(format!("a tenant's lists may import {most} entries in all")));
                }
            }
            // The lock also waits for a tenant that is just beginning to use a shared list.
            let lock = sqlx::query(
                "SELECT FROM lists WHERE id = $1 AND left_at IS NULL AND shared_id IS NULL AND ($2::text IS NULL OR source = $2) FOR UPDATE",
            );
            if lock.bind(self.id).bind(source).fetch_optional(&mut *change.tx).await?.is_none() {
                return Ok(Err("the list was changed meanwhile".into()));
            }
            let update = sqlx::query(
                "WITH users AS (UPDATE tenants SET revision = gen_random_uuid() WHERE id IN (SELECT tenant_id FROM lists WHERE shared_id = $1))
                 UPDATE lists SET data = $2, hash = $3, contents = $4, imported_at = now(), imported_by = $5, imported_from = $6 WHERE id = $1",
            );
            let update = update.bind(self.id).bind(&packed.bytes).bind(&packed.hash).bind(Json(&contents));
            update.bind(&actor.name).bind(source).execute(&mut *change.tx).await?;
            if let Some(tenant) = &self.tenant {
                make_room(&mut change.tx, tenant.id).await?;
            }

            let (name, count) = (&self.status.name, number_in_words(contents.entries));
            let (action, verb) = if source.is_some() { ("list.refresh", "Refreshed") } else { ("list.import", "Imported") };
            let kind = if self.tenant.is_some() { "list" } else { "shared list" };
            let entries = |contents: &ListContents| serde_json::json!({"entries": contents.entries});
            let entry = change.record(action, name, format!("{verb} {kind} {name}, whose entries now number {count}"));
            entry.before(self.status.contents.as_ref().map(entries)).after(entries(&contents)).ships(Part::Settings);
            Ok(Ok(()))
        });
        let stored = stored.await?;
        let users = sqlx::query("SELECT FROM lists WHERE shared_id = $1 LIMIT 1").bind(self.id);
        if stored.is_ok() && users.fetch_optional(&control.db).await?.is_some() {
            control.reconciler.roll_out_all().await.note();
        }
        Ok(stored)
    }
}

/// In a list that has lost its line breaks, a comment after the first entry takes in all the others.
fn has_entries_in_comment(file: &[u8]) -> bool {
    let needs_lines = |text: &str| !text.trim_start_matches(['\u{feff}', ' ']).starts_with(['{', '[']);
    let line = str::from_utf8(file).ok().filter(|text| needs_lines(text) && !text.contains(['\n', '\r']));
    let Some((_, comment)) = line.and_then(|line| line.split_once(['#', ';'])) else { return false };
    let mut numbers = comment.split(|c: char| !c.is_ascii_digit() && c != '.');
    comment.len() > MAX_LONE_COMMENT_BYTES
        || numbers.any(|number| number.split('.').filter(|part| !part.is_empty()).count() >= 4)
        || ["::", "user:"].iter().any(|sign| comment.contains(sign))
}

async fn entries_of_others(db: &mut PgConnection, tenant: i64, list: i64) -> Result<u64> {
    let query = sqlx::query_scalar::<_, i64>(
        "SELECT coalesce(sum((contents ->> 'entries')::bigint), 0)::bigint FROM lists WHERE tenant_id = $1 AND id <> $2 AND left_at IS NULL",
    );
    Ok(query.bind(tenant).bind(list).fetch_one(db).await? as u64)
}

/// Forgets the lists that left the policy longest ago, until the rest could all return within the tenant's allowance.
async fn make_room(db: &mut PgConnection, tenant: i64) -> Result<()> {
    let delete = sqlx::query(
        "DELETE FROM lists USING (
            SELECT id, sum((contents ->> 'entries')::bigint) OVER (ORDER BY left_at DESC NULLS FIRST, id) AS so_far
            FROM lists WHERE tenant_id = $1) AS held
         WHERE lists.id = held.id AND left_at IS NOT NULL AND so_far > $2",
    );
    delete.bind(tenant).bind(MAX_TENANT_ENTRIES as i64).execute(db).await?;
    Ok(())
}
