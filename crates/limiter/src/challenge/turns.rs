//! Anybody can send responses, and each takes a socket or a core to verify. So a tenant's take turns.

use crate::snapshot::TenantId;
use parking_lot::Mutex;
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use tokio::sync::Semaphore;

const PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Turns {
    at_once: usize,
    tenants: Mutex<BTreeMap<TenantId, Arc<Semaphore>>>,
}

impl Turns {
    pub const fn new(at_once: usize) -> Self {
        Self { at_once, tenants: Mutex::new(BTreeMap::new()) }
    }

    /// `None` if the wait and the work together take too long.
    pub async fn take<T>(&self, tenant: TenantId, work: impl Future<Output = T>) -> Option<T> {
        let turns = self.tenants.lock().entry(tenant).or_insert_with(|| Semaphore::new(self.at_once).into()).clone();
        let in_turn = async {
            let _turn = turns.acquire().await;
            work.await
        };
        tokio::time::timeout(PATIENCE, in_turn).await.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::{FutureExt, future::join_all};
    use std::{cell::Cell, future::pending, pin::pin};

    #[tokio::test]
    async fn work_that_hangs_is_capped_and_given_up_and_holds_up_no_other_tenant() {
        let (turns, begun, [flooded, other]) = (Turns::new(2), Cell::new(0), [[1; _], [2; _]]);
        let hang = async || {
            begun.set(begun.get() + 1);
            pending::<()>().await;
        };
        let mut flood = pin!(join_all((0..5).map(|_| turns.take(flooded, hang()))));
        assert_eq!((flood.as_mut().now_or_never(), begun.get()), (None, 2));
        assert_eq!(turns.take(other, async {}).now_or_never(), Some(Some(())));
        assert_eq!(flood.await, [None; 5]);
        assert_eq!(turns.take(flooded, async {}).await, Some(()));
    }
}
