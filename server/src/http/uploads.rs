//! Large files, which are held in memory: only a few at once, and one of each tenant's.

use super::{Body, Error, Result};
use actix_web::web::Bytes;
use std::time::Duration;
use tokio::sync::{Mutex, MutexGuard, Semaphore, SemaphorePermit};

const PLACES: usize = 4;

/// Those of one kind.
pub struct Uploads {
    most_bytes: usize,
    patience: Duration,
    places: Semaphore,
    /// By tenant, so that one tenant's slow uploads take only one of the places.
    turns: [Mutex<()>; 256],
}

/// To be kept for as long as the file is.
pub type Place<'a> = (MutexGuard<'a, ()>, SemaphorePermit<'a>);

impl Uploads {
    pub const fn of_at_most(most_bytes: usize) -> Self {
        let (places, turns) = (Semaphore::const_new(PLACES), [const { Mutex::const_new(()) }; _]);
        Self { most_bytes, patience: Duration::from_secs(600), places, turns }
    }

    /// For a tenant, or else for the operator.
    pub async fn receive(&self, tenant: Option<i64>, body: Body) -> Result<(Bytes, Place<'_>)> {
        let turn = self.turns[tenant.unwrap_or(0) as usize % self.turns.len()].lock().await;
        let place = self.places.acquire().await.map_err(Error::internal)?;
        let upload = tokio::time::timeout(self.patience, body.bytes(self.most_bytes)).await;
        let bytes = upload.map_err(|_| Error::bad_request("The upload took over ten minutes. Gzip the file."))??;
        Ok((bytes, (turn, place)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use actix_web::{FromRequest, dev::Payload, test::TestRequest};
    use futures_util::{FutureExt, StreamExt, future::join_all, stream};

    fn body(mut payload: Payload) -> Body {
        Body::from_request(&TestRequest::default().to_http_request(), &mut payload).into_inner().unwrap()
    }

    fn stalled() -> Body {
        body(Payload::Stream { payload: stream::pending().boxed_local() })
    }

    #[tokio::test]
    async fn one_tenants_stalled_uploads_hold_up_only_its_own() {
        let uploads = Uploads::of_at_most(100);
        let mut waiting = join_all([(); 2 * PLACES].map(|()| uploads.receive(Some(1), stalled())));
        assert!((&mut waiting).now_or_never().is_none());
        let gets_through = |tenant| uploads.receive(Some(tenant), body(Payload::None)).now_or_never().is_some();
        assert_eq!([1, 2].map(gets_through), [false, true]);
    }

    #[tokio::test]
    async fn an_upload_that_stalls_gives_up_its_turn() {
        let uploads = Uploads { patience: Duration::from_millis(1), ..Uploads::of_at_most(100) };
        let (first, next) =
            tokio::join!(uploads.receive(Some(1), stalled()), uploads.receive(Some(1), body(Payload::None)));
        assert!(first.unwrap_err().to_string().starts_with("The upload took over") && next.is_ok());
    }
}
