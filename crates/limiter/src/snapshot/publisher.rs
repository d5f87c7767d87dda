//! The control plane's side of snapshots.

use super::format::{self, HEAD, Head, Manifest, Part};
use crate::store::{Link, StoreError, keys};
use policy::Micros;
use redis::{Cmd, Script};
use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

static PUBLISH: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("publish.lua")));

#[derive(Clone, Debug)]
pub struct Publisher(Arc<Link>);

/// What Redis holds for a tenant. Read it before reading Postgres: [`Publisher::publish`] fails if
/// it has changed since, so an older state can never replace a newer one.
#[derive(Debug)]
pub struct Standing {
    /// Absent if the snapshot is missing or damaged.
    pub published: Option<(Head, Manifest)>,
    head_as_read: Vec<u8>,
    redis_now: Micros,
}

pub struct Publication<'a> {
    pub revision: &'a str,
    /// Postgres's time when it was read.
    pub read_at: Micros,
    pub manifest: &'a Manifest,
    /// Those of the manifest's parts that were built anew.
    pub parts: &'a [Part],
}

impl Publisher {
    pub fn new(link: Arc<Link>) -> Self {
        Self(link)
    }

    /// Every tenant that Redis lists, with the head of its snapshot if limiters can find that.
    pub async fn survey(&self) -> Result<HashMap<String, Option<Head>>, StoreError> {
        let mut index = read_index(&self.0).await?;
        index.remove(keys::INDEX_COMPLETE);
        let mut pipeline = redis::pipe();
        for slug in index.keys() {
            pipeline.hget(keys::snapshot(slug), HEAD);
        }
        let heads: Vec<Option<Vec<u8>>> =
            if index.is_empty() { Vec::new() } else { self.0.pipeline(&pipeline).await? };
        let listed = |((slug, stamp), head): ((String, Micros), Option<Vec<u8>>)| {
            (slug, head.as_deref().and_then(read_head).filter(|head| head.stamp == stamp))
        };
        Ok(index.into_iter().zip(heads).map(listed).collect())
    }

    /// Tells limiters that a tenant which the index does not list does not exist.
    pub async fn mark_complete(&self) -> Result<(), StoreError> {
        self.0.insist("HSETNX", keys::INDEX, &[keys::INDEX_COMPLETE, "0"]).await
    }

    pub async fn standing(&self, slug: &str) -> Result<Standing, StoreError> {
        let key = keys::snapshot(slug);
        let (head_as_read, redis_now): (Option<Vec<u8>>, _) =
            (self.0.command(&Cmd::hget(&key, HEAD)).await?, self.0.time().await?);
        let mut published = None;
        if let Some(head) = head_as_read.as_deref().and_then(read_head) {
            let bytes: Option<Vec<u8>> = self.0.command(&Cmd::hget(&key, &head.manifest)).await?;
            published = format::decode(bytes.as_deref(), &head.manifest).ok().map(|manifest| (head, manifest));
        }
        Ok(Standing { published, head_as_read: head_as_read.unwrap_or_default(), redis_now })
    }

    /// The new head, or `None` if the standing is out of date and must be read again.
    pub async fn publish(
        &self,
        slug: &str,
        standing: &Standing,
        publication: Publication<'_>,
    ) -> Result<Option<Head>, StoreError> {
        let Publication { revision, read_at, manifest, parts } = publication;
        let (stamp, held) =
            standing.published.as_ref().map_or((0, &[][..]), |(head, manifest)| (head.stamp, &manifest.parts));
        let encoded = format::encode(&"manifest", manifest);
        let stamp = (stamp + 1).max(read_at).max(standing.redis_now);
        let head = Head { stamp, revision: revision.into(), manifest: format::hash(&encoded) };

        let mut call = PUBLISH.key(keys::snapshot(slug));
        call.arg(&standing.head_as_read).arg(head.to_string()).arg(&head.manifest).arg(encoded);
        for wanted in &manifest.parts {
            let built = parts.iter().find(|part| part.reference.hash == wanted.hash);
            let unsent = built.filter(|_| !held.iter().any(|part| part.hash == wanted.hash));
            call.arg(&wanted.hash).arg(unsent.map_or(&[][..], |part| &part.bytes));
        }
        Ok(self.0.script::<bool>(&call).await?.then_some(head))
    }

    /// Points limiters to a snapshot. Returns how many were listening.
    pub async fn announce(&self, slug: &str, head: &Head) -> Result<usize, StoreError> {
        self.0.insist("HSET", keys::INDEX, &[slug, &head.stamp.to_string()]).await?;
        self.0.command(&Cmd::publish(keys::changes(self.0.database()), slug)).await
    }
}

pub(super) fn read_head(bytes: &[u8]) -> Option<Head> {
    str::from_utf8(bytes).ok()?.parse().ok()
}

/// A stamp that cannot be read is 0, which no snapshot has, so it gets published again.
pub(super) async fn read_index(link: &Link) -> Result<HashMap<String, Micros>, StoreError> {
    let index: HashMap<String, Vec<u8>> = link.command(&Cmd::hgetall(keys::INDEX)).await?;
    Ok(index.into_iter().map(|(slug, stamp)| (slug, String::from_utf8_lossy(&stamp).parse().unwrap_or(0))).collect())
}
