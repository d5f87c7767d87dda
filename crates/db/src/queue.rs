//! Waiting in line, fairly between tenants.

use parking_lot::Mutex;
use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Weak},
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Admits so many for each key, and so many in all. The rest of a key's wait in a line of their own, so
/// one key's backlog is never ahead of another's first.
#[derive(Debug)]
pub struct FairQueue<K> {
    for_each: usize,
    lines: Mutex<HashMap<K, Weak<Semaphore>>>,
    in_all: Arc<Semaphore>,
}

/// Lets the next one in when it is dropped.
#[derive(Debug)]
pub struct Permit {
    _places: [OwnedSemaphorePermit; 2],
}

impl<K: Eq + Hash> FairQueue<K> {
    pub fn new(for_each: usize, in_all: usize) -> Self {
        Self { for_each, lines: Mutex::default(), in_all: Arc::new(Semaphore::new(in_all)) }
    }

    /// With no limit on all keys together.
    pub fn per_key(for_each: usize) -> Self {
        Self::new(for_each, Semaphore::MAX_PERMITS)
    }

    pub async fn enter(&self, key: K) -> Permit {
        let own = self.line_of(key).acquire_owned().await;
        let shared = self.in_all.clone().acquire_owned().await;
        Permit { _places: [own, shared].map(|place| place.expect("no semaphore is ever closed")) }
    }

    fn line_of(&self, key: K) -> Arc<Semaphore> {
        let mut lines = self.lines.lock();
        lines.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let line = Arc::new(Semaphore::new(self.for_each));
            lines.retain(|_, line| line.strong_count() > 0);
            lines.insert(key, Arc::downgrade(&line));
            line
        })
    }
}

#[test]
fn a_backlog_of_one_key_is_not_ahead_of_another_key() {
    use futures_util::FutureExt;

    let queue = FairQueue::new(1, 1);
    let first = queue.enter("busy").now_or_never().unwrap();
    let mut waiting = ["busy", "busy", "quiet"].map(|key| Box::pin(queue.enter(key)));
    assert!(waiting.iter_mut().all(|one| one.now_or_never().is_none()));
    drop(first);
    let admitted = waiting.each_mut().map(|one| one.now_or_never());
    assert_eq!(admitted.each_ref().map(Option::is_some), [false, false, true]);
    drop((admitted, waiting));
    drop(queue.enter("later").now_or_never());
    assert_eq!(queue.lines.lock().len(), 1);
}
