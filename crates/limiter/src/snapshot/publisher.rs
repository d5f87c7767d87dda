//! The control plane's side of snapshots.

use super::format::{self, HEAD, Head, Manifest, Part};
use crate::store::{Link, StoreError, keys};
use futures_util::{StreamExt, future::join, stream};
use policy::Micros;
use redis::{Cmd, Script};
use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

static PUBLISH: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("publish.lua")));

const LOOKS_AT_ONCE: usize = 256;

#[derive(Clone, Debug)]
pub struct Publisher(pub(super) Arc<Link>);

/// What Redis holds for a tenant. Read it before reading Postgres: [`Publisher::publish`] fails if
/// it has changed since, so an older state can never replace a newer one.
#[derive(Debug)]
pub struct Standing {
    /// Absent if the snapshot is missing or damaged.
    pub published: Option<(Head, Manifest)>,
    head_as_read: Vec<u8>,
    redis_now: Micros,
}

impl Standing {
    /// Redis has nothing of the tenant: it is new, or was lost.
    pub fn is_blank(&self) -> bool {
        self.head_as_read.is_empty()
    }

    /// Also that of a snapshot that was withdrawn.
    fn stamp(&self) -> Micros {
        let head = String::from_utf8_lossy(&self.head_as_read);
        head.split(' ').next().and_then(|stamp| stamp.parse().ok()).filter(|stamp| *stamp < 1 << 53).unwrap_or(0)
    }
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
        // A shard that fails makes its tenants look unpublished, and hides no other's.
        let look = async |(slug, stamp): (String, Micros)| {
            let head: Option<Vec<u8>> =
                self.0.command(&Cmd::hget(keys::snapshot(&slug), HEAD)).await.unwrap_or_default();
            (slug, head.as_deref().and_then(read_head).filter(|head| head.stamp == stamp))
        };
        Ok(stream::iter(index).map(look).buffer_unordered(LOOKS_AT_ONCE).collect().await)
    }

    /// Tells limiters that a tenant which the index does not list does not exist.
    pub async fn mark_complete(&self) -> Result<(), StoreError> {
        self.0.write_even_if_full("HSETNX", keys::INDEX, &[keys::INDEX_COMPLETE, "0"]).await
    }

    pub async fn standing(&self, slug: &str) -> Result<Standing, StoreError> {
        let key = keys::snapshot(slug);
        let (head_as_read, redis_now): (Option<Vec<u8>>, _) =
            (self.0.command(&Cmd::hget(&key, HEAD)).await?, self.0.time_near(&key).await?);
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
        let held = standing.published.as_ref().map_or(&[][..], |(_, manifest)| &manifest.parts);
        let encoded = format::encode(&"manifest", manifest);
        let stamp = (standing.stamp() + 1).max(read_at).max(standing.redis_now);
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
        let (key, stamp) = (keys::snapshot(slug), head.stamp.to_string());
        let notice = Cmd::publish(keys::changes(self.0.database()), format!("{slug} {stamp}"));
        // At once, since in a cluster the index may be on a shard that is down.
        let (listed, listeners) =
            join(self.0.write_even_if_full("HSET", keys::INDEX, &[slug, &stamp]), self.0.command_near(&key, &notice))
                .await;
        listed.and(listeners)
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
