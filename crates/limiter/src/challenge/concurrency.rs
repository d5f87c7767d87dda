//! Anybody can send responses, and each takes a socket or a core to verify. So a tenant verifies only so many at once.

use crate::snapshot::Salt;
use parking_lot::Mutex;
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use tokio::sync::Semaphore;

const TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct ConcurrencyLimit {
    at_once: usize,
    tenants: Mutex<BTreeMap<Salt, Arc<Semaphore>>>,
}

impl ConcurrencyLimit {
    pub const fn new(at_once: usize) -> Self {
        Self { at_once, tenants: Mutex::new(BTreeMap::new()) }
    }

    /// `None` if the wait and the work together take too long.
    pub async fn run<T>(&self, tenant: Salt, work: impl Future<Output = T>) -> Option<T> {
        let semaphore =
            self.tenants.lock().entry(tenant).or_insert_with(|| Semaphore::new(self.at_once).into()).clone();
        let permitted = async {
            let _permit = semaphore.acquire().await;
            work.await
        };
        tokio::time::timeout(TIMEOUT, permitted).await.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::{FutureExt, future::join_all};
    use std::{cell::Cell, future::pending, pin::pin};

    #[tokio::test]
    async fn work_that_hangs_is_capped_and_given_up_and_holds_up_no_other_tenant() {
        let (limit, begun, [flooded, other]) = (ConcurrencyLimit::new(2), Cell::new(0), [[1; _], [2; _]]);
        let hang = async || {
            begun.set(begun.get() + 1);
            pending::<()>().await;
        };
        let mut flood = pin!(join_all((0..5).map(|_| limit.run(flooded, hang()))));
        assert_eq!((flood.as_mut().now_or_never(), begun.get()), (None, 2));
        assert_eq!(limit.run(other, async {}).now_or_never(), Some(Some(())));
        assert_eq!(flood.await, [None; 5]);
        assert_eq!(limit.run(flooded, async {}).await, Some(()));
    }
}
