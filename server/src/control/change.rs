//! The one way to change anything: the edit and its audit entries in one transaction, then Redis.

use super::{Control, reconciler::Part};
use crate::http::{Actor, Effect, Error, Result, Standing, TenantRef, request_id};
use serde::Serialize;
use serde_json::{Map, Value, json};
use sqlx::{PgPool, Postgres, Transaction, types::Json};

/// Apps choose their users' ids, and Postgres cannot index a text of any length.
const MAX_SUBJECT_CHARS: usize = 500;

/// An edit in progress.
pub struct Change<'a> {
    pub tx: Transaction<'static, Postgres>,
    pub actor: &'a Actor,
    /// Absent for a change to users.
    tenant: Option<TenantRef>,
    entries: Vec<Entry>,
    repeats: bool,
}

/// What the audit log is to say of one thing that changed. It must hold no secret.
#[derive(Default, Serialize)]
pub struct Entry {
    action: &'static str,
    target: String,
    summary: String,
    subject: Option<String>,
    before: Option<Value>,
    after: Option<Value>,
    #[serde(skip)]
    parts: Vec<Part>,
}

impl Entry {
    pub fn before(&mut self, state: impl Serialize) -> &mut Self {
        self.before = Some(json!(state));
        self
    }

    pub fn after(&mut self, state: impl Serialize) -> &mut Self {
        self.after = Some(json!(state));
        self
    }

    /// An end user or network. It is stored apart, so that it can be erased.
    pub fn about(&mut self, subject: impl ToString) -> &mut Self {
        self.subject = Some(subject.to_string().chars().take(MAX_SUBJECT_CHARS).collect());
        self
    }

    /// Limiters must learn of this, through that part of the tenant's snapshot.
    pub fn ships(&mut self, part: Part) -> &mut Self {
        self.parts.push(part);
        self
    }
}

impl Control {
    /// Edits one tenant. Edits of a tenant take turns, so each sees what the one before has left.
    pub async fn change<T>(&self, standing: &Standing, edit: impl AsyncFnOnce(&mut Change) -> Result<T>) -> Result<T> {
        let mut change = Change::begin(&self.db, &standing.actor).await?;
        change.enter(&standing.tenant).await?;
        standing.confirm(&mut change.tx).await?;
        self.make(change, edit).await
    }

    /// Makes an edit that belongs to no tenant, or that finds its tenant on the way.
    pub async fn change_as<T>(&self, actor: &Actor, edit: impl AsyncFnOnce(&mut Change) -> Result<T>) -> Result<T> {
        let mut change = Change::begin(&self.db, actor).await?;
        actor.confirm(&mut change.tx).await?;
        self.make(change, edit).await
    }

    async fn make<T>(&self, mut change: Change<'_>, edit: impl AsyncFnOnce(&mut Change) -> Result<T>) -> Result<T> {
        let result = edit(&mut change).await?;
        if let Some(slug) = change.commit().await? {
            self.reconciler.roll_out(slug).await.note();
        }
        Ok(result)
    }
}

impl<'a> Change<'a> {
    pub(super) async fn begin(db: &PgPool, actor: &'a Actor) -> Result<Self> {
        Ok(Self { tx: db.begin().await?, actor, tenant: None, entries: Vec::new(), repeats: false })
    }

    /// Waits for the tenant's turn, and files what is recorded under it.
    pub async fn enter(&mut self, tenant: &TenantRef) -> Result<()> {
        let locked = sqlx::query("SELECT FROM tenants WHERE id = $1 FOR NO KEY UPDATE")
            .bind(tenant.id)
            .fetch_optional(&mut *self.tx)
            .await?;
        self.file_under(tenant);
        locked.map(drop).ok_or_else(|| Error::not_found(format_args!("tenant `{}`", tenant.slug)))
    }

    /// [`Self::enter`] without the turn, for a change that nobody else's depends on.
    pub fn file_under(&mut self, tenant: &TenantRef) {
        self.tenant = Some(tenant.clone());
    }

    pub fn tenant(&self) -> &TenantRef {
        self.tenant.as_ref().expect("the change has entered a tenant")
    }

    pub fn record(&mut self, action: &'static str, target: impl ToString, summary: impl Into<String>) -> &mut Entry {
        self.entries.push(Entry { action, target: target.to_string(), summary: summary.into(), ..Entry::default() });
        self.entries.last_mut().expect("one was just added")
    }

    /// What was asked for is so already. Limiters may still lack it, which the answer must say as the first one did.
    pub fn repeats(&mut self) {
        self.repeats = true;
    }

    /// Returns the tenant's slug if its snapshot must be published.
    pub(super) async fn commit(mut self) -> Result<Option<String>> {
        let (tenant_id, slug) = self.tenant.map(|tenant| (tenant.id, tenant.slug)).unzip();
        if !self.entries.is_empty() {
            sqlx::query(
                "WITH entries AS (
                    SELECT * FROM ROWS FROM (
                        jsonb_to_recordset($1) AS (action text, target text, summary text, subject text, before jsonb, after jsonb)
                    ) WITH ORDINALITY),
                 named AS (
                    INSERT INTO subjects (tenant_id, name) SELECT DISTINCT $2, subject FROM entries WHERE subject IS NOT NULL
                    ON CONFLICT (tenant_id, name) DO UPDATE SET name = excluded.name RETURNING id, name)
                 INSERT INTO audit (tenant_id, tenant, actor, request_id, action, target, summary, subject_id, before, after)
                 SELECT $2, $3, $4, $5, action, target, summary, named.id, before, after
                 FROM entries LEFT JOIN named ON name = subject ORDER BY ordinality",
            )
            .bind(Json(&self.entries))
            .bind(tenant_id)
            .bind(&slug)
            .bind(&self.actor.name)
            .bind(request_id())
            .execute(&mut *self.tx)
            .await?;
        }
        let revision = format!("{:032x}", rand::random::<u128>());
        let parts: Map<_, _> = self
            .entries
            .iter()
            .flat_map(|entry| &entry.parts)
            .map(|part| (part.to_string(), json!(revision)))
            .collect();
        if !parts.is_empty() {
            let update =
                sqlx::query("UPDATE tenants SET revision = $2, part_revisions = part_revisions || $3 WHERE id = $1");
            update.bind(tenant_id).bind(&revision).bind(Json(&parts)).execute(&mut *self.tx).await?;
        }
        Effect::Begun.note();
        self.tx.commit().await?;
        Effect::Saved.note();
        Ok(slug.filter(|_| self.repeats || !parts.is_empty()))
    }
}
