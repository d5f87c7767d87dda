//! The list of all tenants with their snapshots' stamps, and the log that spares its readers all but what changed.

use super::Head;
use crate::store::{Link, StoreError, keys};
use policy::Micros;
use redis::{Cmd, Script};
use std::{
    cmp::Reverse,
    collections::HashMap,
    sync::{Arc, LazyLock},
};

static LIST: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("list.lua")));

/// No snapshot has this stamp. It asks the control plane to publish the tenant again.
const WANTED: Micros = 0;
/// Keeps one call short, since Redis serves nobody else meanwhile.
const WRITES_PER_CALL: usize = 250;

type Stamps = HashMap<String, Vec<u8>>;

#[derive(Clone, Debug)]
pub struct Index(Arc<Link>);

/// How far a reader has come.
#[derive(Clone, Debug)]
pub struct Cursor {
    entry: String,
    was_complete: bool,
}

#[derive(Debug)]
pub struct Listing {
    /// By slug.
    pub stamps: HashMap<String, Micros>,
    /// These are all tenants, not just those that have changed.
    pub is_whole: bool,
    /// A tenant that the index does not list does not exist.
    pub is_complete: bool,
    /// Absent while there is no log.
    pub cursor: Option<Cursor>,
}

impl Listing {
    fn new(mut stamps: Stamps, is_whole: bool, is_complete: bool, last_entry: Option<String>) -> Self {
        stamps.remove(keys::INDEX_COMPLETE);
        let read = |(slug, stamp): (String, Vec<u8>)| (slug, String::from_utf8_lossy(&stamp).parse().unwrap_or(WANTED));
        let cursor = last_entry.map(|entry| Cursor { entry, was_complete: is_complete });
        Self { stamps: stamps.into_iter().map(read).collect(), is_whole, is_complete, cursor }
    }

    /// The tenants that were published last.
    pub fn latest(&self, most: usize) -> impl Iterator<Item = &String> {
        let mut all = Vec::from_iter(&self.stamps);
        all.sort_unstable_by_key(|(_, stamp)| Reverse(**stamp));
        all.into_iter().take(most).map(|(slug, _)| slug)
    }

    /// The tenants of which a limiter has found no good snapshot.
    pub fn wanted(&self) -> impl Iterator<Item = &String> {
        self.stamps.iter().filter(|(_, stamp)| **stamp == WANTED).map(|(slug, _)| slug)
    }
}

impl Index {
    pub fn new(link: Arc<Link>) -> Self {
        Self(link)
    }

    /// What has changed since the cursor; or everything, if the log cannot tell.
    pub async fn read(&self, since: Option<&Cursor>) -> Result<Listing, StoreError> {
        if let Some(cursor) = since
            && let Some(changes) = self.read_log(cursor).await?
        {
            return Ok(changes);
        }
        // The log first, so that what is written meanwhile is read twice and not missed.
        let mut last: Vec<(String, Stamps)> =
            self.0.command(&Cmd::xrevrange_count(keys::INDEX_LOG, "+", "-", 1)).await?;
        let stamps: Stamps = self.0.command(&Cmd::hgetall(keys::INDEX)).await?;
        let is_complete = stamps.contains_key(keys::INDEX_COMPLETE);
        Ok(Listing::new(stamps, true, is_complete, last.pop().map(|(id, _)| id)))
    }

    async fn read_log(&self, cursor: &Cursor) -> Result<Option<Listing>, StoreError> {
        let is_complete = self.0.command(&Cmd::hexists(keys::INDEX, keys::INDEX_COMPLETE)).await?;
        let entries: Vec<(String, Stamps)> = self.0.command(&Cmd::xrange(keys::INDEX_LOG, &cursor.entry, "+")).await?;
        // The cursor's own entry is gone if the log was trimmed, lost, or set back by a failover.
        let is_unbroken = entries.first().is_some_and(|(id, _)| *id == cursor.entry);
        if !is_unbroken || is_complete != cursor.was_complete {
            return Ok(None);
        }
        let last_entry = entries.last().map(|(id, _)| id.clone());
        let stamps = entries.into_iter().skip(1).flat_map(|(_, stamps)| stamps).collect();
        Ok(Some(Listing::new(stamps, false, is_complete, last_entry)))
    }

    /// Whether limiters are pointed to this very snapshot.
    pub async fn lists(&self, slug: &str, head: &Head) -> Result<bool, StoreError> {
        let stamp: Option<Vec<u8>> = self.0.command(&Cmd::hget(keys::INDEX, slug)).await?;
        Ok(stamp == Some(head.stamp.to_string().into()))
    }

    /// Points limiters to snapshots. They find them when they next poll.
    pub async fn list(&self, heads: &[(String, Head)]) -> Result<(), StoreError> {
        self.write(true, heads.iter().map(|(slug, head)| (slug.as_str(), head.stamp)).collect()).await
    }

    /// Tells limiters that a tenant which is not listed does not exist.
    pub async fn mark_complete(&self) -> Result<(), StoreError> {
        self.write(true, vec![(keys::INDEX_COMPLETE, 0)]).await
    }

    /// Gets a limiter these tenants' snapshots, or their tombstones.
    pub(super) async fn ask_for(&self, slugs: &[String]) -> Result<(), StoreError> {
        self.write(false, slugs.iter().map(|slug| (slug.as_str(), WANTED)).collect()).await
    }

    async fn write(&self, begins_log: bool, stamps: Vec<(&str, Micros)>) -> Result<(), StoreError> {
        for some in stamps.chunks(WRITES_PER_CALL) {
            self.0.script::<()>(LIST.key(keys::INDEX).key(keys::INDEX_LOG).arg(begins_log).arg(some)).await?;
        }
        Ok(())
    }
}
