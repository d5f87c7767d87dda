//! A working copy's dealings with the server. Every write names what it was based on, so that
//! someone else's work becomes a [`Conflict`] and is never overwritten.

use api::{
    Draft, DraftChange, NewDraft, Publish, PublishQuery, Rebase, Side, VersionQuery, VersionSummary, endpoints::*,
};
use leptos::prelude::*;
use serde_json::json;

use super::{Workspace, conflict::Conflict, workspace::Base};
use crate::{
    client::{Call, Failure},
    shell::Tenant,
    ui::toast,
};

const GONE: u16 = 404;
const CONFLICT: u16 = 409;
const STALE: u16 = 412;

pub async fn live_policy(tenant: Tenant) -> Result<Base, Failure> {
    let (policy, etag) = Call::new(GetPolicy::url(tenant)).with_etag().await?;
    // A proxy that compresses may have made the tag weak, or added to it.
    let tag = etag.unwrap_or_default();
    let version = tag.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok()).unwrap_or_default();
    Ok(Base { version, policy: policy.into() })
}

pub(super) async fn base_of(tenant: Tenant, draft: &Draft) -> Result<Base, Failure> {
    let version = draft.summary.base_version;
    let base = Call::new(GetVersion::url(tenant, version)).await?;
    Ok(Base { version, policy: base.policy.into() })
}

/// The version that a draft was published as.
pub async fn published_as(tenant: Tenant, draft: i64) -> Result<Option<VersionSummary>, Failure> {
    Ok(Call::new(ListVersions::url(tenant).query(&VersionQuery { draft: Some(draft) })).await?.items.pop())
}

impl Workspace {
    /// Catches up with the live policy, unless there is work in hand.
    pub(super) async fn refresh(self, tenant: Tenant) -> Result<(), Failure> {
        if untrack(|| self.draft.read().is_none() && !self.has_unsaved_work()) {
            self.start(live_policy(tenant).await?, None);
        }
        Ok(())
    }

    pub async fn open_draft(self, tenant: Tenant, draft: Draft) -> Result<(), Failure> {
        self.start(base_of(tenant, &draft).await?, Some(draft));
        Ok(())
    }

    /// Keeps the working copy, but no longer as this draft, which is gone.
    pub fn detach_draft(self, id: i64) {
        self.draft.update(|draft| drop(draft.take_if(|draft| draft.summary.id == id)));
    }

    fn draft_id(self) -> Option<i64> {
        self.draft.read_untracked().as_ref().map(|draft| draft.summary.id)
    }

    /// Whether someone has deleted the open draft. The working copy is then unsaved work.
    pub(super) async fn notice_deletion(self, tenant: Tenant) -> Result<bool, Failure> {
        let Some(id) = self.draft_id() else { return Ok(false) };
        match Call::new(GetDraft::url(tenant, id)).await {
            Err(failure) if failure.status == GONE => {}
            found => return found.map(|_| false),
        }
        let is_deleted = published_as(tenant, id).await?.is_none() && self.draft_id() == Some(id);
        if is_deleted {
            self.deleted_draft.set(self.draft.get_untracked().map(|draft| draft.summary.title));
            self.detach_draft(id);
        }
        Ok(is_deleted)
    }

    /// What has been published since the working copy was made.
    pub(super) async fn news(self, tenant: Tenant) -> Result<Conflict, Failure> {
        let published = if let Some(id) = self.draft_id() { published_as(tenant, id).await? } else { None };
        let live = live_policy(tenant).await?;
        Ok(match published {
            Some(version) => Conflict::DraftPublished { by: version.author, live },
            None => Conflict::Live(live),
        })
    }

    /// Saves to the open draft, or else to a new one. `None` means that a conflict has been raised.
    pub(super) async fn save(self, tenant: Tenant, title: Option<String>) -> Result<Option<Draft>, Failure> {
        let policy = json!(self.policy_now());
        let base_version = Some(self.base.read_untracked().version);
        let create = |title| {
            Call::json(CreateDraft::url(tenant), &NewDraft { title, policy: Some(policy.clone()), base_version })
        };
        let saved = match self.draft.get_untracked() {
            None => create(title).await?,
            Some(open) => {
                let id = open.summary.id;
                let change = DraftChange { revision: open.summary.revision, title, policy: policy.clone() };
                match Call::json(SaveDraft::url(tenant, id), &change).await {
                    Err(failure) if failure.status == GONE => match self.news(tenant).await? {
                        published @ Conflict::DraftPublished { .. } => {
                            self.conflict.set(Some(published));
                            return Ok(None);
                        }
                        // Someone has deleted it, which is no reason to lose this work.
                        _ => create(change.title.or(Some(open.summary.title))).await?,
                    },
                    Err(failure) if failure.status == CONFLICT => {
                        let theirs = Call::new(GetDraft::url(tenant, id)).await?;
                        self.conflict.set(Some(Conflict::Draft(Box::new(theirs))));
                        return Ok(None);
                    }
                    saved => saved?,
                }
            }
        };
        self.draft.set(Some(saved.clone()));
        self.deleted_draft.set(None);
        Ok(Some(saved))
    }

    pub(super) async fn publish(self, tenant: Tenant, comment: Option<String>) -> Result<(), Failure> {
        let policy = self.policy_now();
        self.comment.set_value(comment.clone());
        let call = if self.draft.read_untracked().is_some() {
            let Some(draft) = self.save(tenant, None).await? else { return Ok(()) };
            Call::json(
                PublishDraft::url(tenant, draft.summary.id),
                &Publish { revision: draft.summary.revision, comment },
            )
        } else {
            let url = PutPolicy::url(tenant).query(&PublishQuery { comment });
            Call::json(url, &policy).if_match(format!("\"{}\"", self.base.read_untracked().version))
        };
        match call.await {
            Ok(published) => {
                toast(format!("Version {} is live.", published.version));
                self.comment.set_value(None);
                self.start(Base { version: published.version, policy }, None);
            }
            Err(failure) if matches!(failure.status, CONFLICT | STALE) => {
                let live = live_policy(tenant).await?;
                if live.version == self.base.read_untracked().version {
                    return Err(failure);
                }
                self.conflict.set(Some(Conflict::Live(live)));
            }
            Err(failure) => return Err(failure),
        }
        tenant.remote.reload();
        Ok(())
    }

    /// Moves the open draft onto the live version, which only the server can do.
    pub(super) async fn rebase_draft(self, tenant: Tenant, prefer: Option<Side>) -> Result<(), Failure> {
        let Some(draft) = self.save(tenant, None).await? else { return Ok(()) };
        let rebase = Rebase { revision: draft.summary.revision, prefer };
        self.open_draft(tenant, Call::json(RebaseDraft::url(tenant, draft.summary.id), &rebase).await?).await
    }
}
