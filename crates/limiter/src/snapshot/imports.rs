//! Imported lists. Manifests name them by their content's hash, and Redis and each process hold
//! one copy of each, however many tenants use it.

use super::{
    Publisher,
    format::{self, Head, Manifest},
};
use crate::{
    Limiter,
    store::{Link, StoreError, keys},
};
use foldhash::HashMap;
use parking_lot::Mutex;
use policy::engine::{Imports, Members};
use redis::{Cmd, Script};
use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock, Weak},
};

/// An import as Postgres and Redis hold it.
pub struct PackedImport {
    pub hash: String,
    pub bytes: Vec<u8>,
}

impl PackedImport {
    pub fn new(members: &Members) -> Self {
        let plain = postcard::to_stdvec(members).expect("members are plain records");
        let bytes = zstd::bulk::compress(&plain, 1).expect("compressing in memory cannot fail");
        Self { hash: format::hash(&bytes), bytes }
    }

    /// `None` if it is damaged.
    pub fn unpack(&self) -> Option<Members> {
        let intact = Some(self.bytes.as_slice()).filter(|bytes| format::hash(bytes) == self.hash)?;
        postcard::from_bytes(&zstd::decode_all(intact).ok()?).ok()
    }
}

/// The imports that are in this process's memory. Each goes when its last tenant lets go of it.
#[derive(Default)]
pub struct ImportCache {
    held: Mutex<HashMap<String, Weak<Members>>>,
    /// Tenants that share a list learn of its change together, and only the first should fetch it.
    loading: tokio::sync::Mutex<()>,
}

impl ImportCache {
    /// `fetch` runs only if the import is not in memory. `None` if it finds nothing intact.
    pub async fn get<E>(
        &self,
        hash: &str,
        fetch: impl Future<Output = Result<Option<Vec<u8>>, E>>,
    ) -> Result<Option<Arc<Members>>, E> {
        let held = || self.held.lock().get(hash).and_then(Weak::upgrade);
        if let Some(members) = held() {
            return Ok(Some(members));
        }
        let _alone = self.loading.lock().await;
        if let Some(members) = held() {
            return Ok(Some(members));
        }
        let packed = fetch.await?.map(|bytes| PackedImport { hash: hash.into(), bytes });
        let members = tokio::task::spawn_blocking(move || packed?.unpack()).await.ok().flatten().map(Arc::new);
        let mut held = self.held.lock();
        held.retain(|_, members| members.strong_count() > 0);
        held.extend(members.as_ref().map(|members| (hash.into(), Arc::downgrade(members))));
        Ok(members)
    }

    /// Those of a snapshot's imports that can be had.
    pub(super) async fn of_snapshot(
        &self,
        link: &Link,
        head: &Head,
        fields: &BTreeMap<String, Vec<u8>>,
    ) -> Result<Imports, StoreError> {
        let manifest = format::decode::<Manifest>(fields.get(&head.manifest).map(Vec::as_slice), &head.manifest);
        let mut imports = Imports::default();
        for (list, hash) in manifest.unwrap_or_default().imports {
            match self.get(&hash, link.command(&Cmd::hget(keys::IMPORTS, &hash))).await? {
                Some(members) => drop(imports.insert(list, members)),
                // The control plane sends what is missing with the next snapshot.
                None => link.command(&Cmd::hdel(keys::IMPORTS, &hash)).await?,
            }
        }
        Ok(imports)
    }
}

impl Limiter {
    pub fn imports(&self) -> &ImportCache {
        &self.0.follower.imports
    }
}

impl Publisher {
    pub async fn has_import(&self, hash: &str) -> Result<bool, StoreError> {
        self.0.command(&Cmd::hexists(keys::IMPORTS, hash)).await
    }

    /// Works while Redis is full, as publishing does.
    pub async fn put_import(&self, import: &PackedImport) -> Result<(), StoreError> {
        static PUT: LazyLock<Script> =
            LazyLock::new(|| Script::new("#!lua flags=allow-oom\nredis.call('HSET', KEYS[1], ARGV[1], ARGV[2])"));
        self.0.script(PUT.key(keys::IMPORTS).arg(&import.hash).arg(&import.bytes)).await
    }

    pub async fn import_hashes(&self) -> Result<Vec<String>, StoreError> {
        self.0.command(&Cmd::hkeys(keys::IMPORTS)).await
    }

    pub async fn remove_import(&self, hash: &str) -> Result<(), StoreError> {
        self.0.command(&Cmd::hdel(keys::IMPORTS, hash)).await
    }
}
