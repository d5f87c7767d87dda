//! Hears of new snapshots at once. Failures here are not logged: polling covers for them, and reports its own.
//!
//! A limiter listens at every shard. So a tenant's change arrives while its own shard is up, whichever
//! others are down, and the shard that announces it can count who heard.

use super::Follower;
use crate::store::{Link, Node, StoreError, keys};
use futures_util::{StreamExt, future::join_all};
use std::{sync::Arc, time::Duration};
use tokio::{
    sync::Mutex,
    time::{sleep, timeout},
};

const RETRY: Duration = Duration::from_millis(500);
/// A subscription that has been quiet for this long is checked for life.
const QUIET: Duration = Duration::from_secs(5);

pub(crate) async fn keep_listening(link: Arc<Link>, follower: Arc<Follower>) {
    let (channel, refresh_lock) = (keys::changes(link.database()), Mutex::new(()));
    let addresses = |nodes: &[Arc<Node>]| nodes.iter().map(|node| node.address.clone()).collect::<Vec<_>>();
    loop {
        let primaries = link.primaries().await.unwrap_or_default();
        let listening = primaries.iter().map(|node| keep_listening_at(node, &channel, &follower, &refresh_lock));
        let replaced = async {
            loop {
                sleep(RETRY).await;
                if addresses(&link.primaries().await.unwrap_or_default()) != addresses(&primaries) {
                    break;
                }
            }
        };
        tokio::select! {
            _ = join_all(listening), if !primaries.is_empty() => {}
            () = replaced => {}
        }
    }
}

async fn keep_listening_at(node: &Node, channel: &str, follower: &Arc<Follower>, refresh_lock: &Mutex<()>) {
    loop {
        let _ = listen(node, channel, follower, refresh_lock).await;
        sleep(RETRY).await;
    }
}

async fn listen(
    node: &Node,
    channel: &str,
    follower: &Arc<Follower>,
    refresh_lock: &Mutex<()>,
) -> Result<(), StoreError> {
    let (mut sink, mut messages) = Link::subscribe(node, channel).await?.split();
    loop {
        match timeout(QUIET, messages.next()).await {
            Ok(Some(message)) => {
                let notice: String = message.get_payload()?;
                let (slug, stamp) = notice.split_once(' ').ok_or(StoreError::Garbled)?;
                // Every shard passes a notice on, and only the first copy needs acting on.
                let _lock = refresh_lock.lock().await;
                if follower.tried(slug) != Some(stamp.parse().map_err(|_| StoreError::Garbled)?) {
                    let _ = follower.refresh(slug).await;
                }
            }
            Ok(None) => return Ok(()),
            Err(_) => timeout(QUIET, sink.ping::<()>()).await.map_err(|_| StoreError::Timeout)??,
        }
    }
}
