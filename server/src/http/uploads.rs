//! Large bodies, which are held in memory: only a few at once, and at most a quarter of those one tenant's.

use super::{Body, Error, Result};
use actix_web::web::Bytes;
use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    time::Duration,
};
use tokio::sync::{Semaphore, SemaphorePermit};

const ROOM: usize = 16;
const ROOM_OF_A_TENANT: usize = 4;

/// Those of one kind.
pub struct Uploads {
    most_bytes: usize,
    pub(super) patience: Duration,
    /// How much of the room each takes.
    weight: u32,
    room: Semaphore,
    /// By tenant, so that one tenant's slow uploads leave room for the others'.
    shares: [Semaphore; 256],
}

/// To be kept for as long as the body is.
pub type Place<'a> = [SemaphorePermit<'a>; 2];

impl Uploads {
    /// Files, of which a tenant sends one at a time.
    pub const fn of_at_most(most_bytes: usize) -> Self {
        Self::new(most_bytes, Duration::from_secs(600), ROOM_OF_A_TENANT as u32)
    }

    /// Policies and batches, of which the editor has several on their way at once.
    pub(super) const fn of_documents(most_bytes: usize) -> Self {
        Self::new(most_bytes, Duration::from_secs(60), 1)
    }

    const fn new(most_bytes: usize, patience: Duration, weight: u32) -> Self {
        let (room, shares) = (Semaphore::const_new(ROOM), [const { Semaphore::const_new(ROOM_OF_A_TENANT) }; _]);
        Self { most_bytes, patience, weight, room, shares }
    }

    /// For a tenant, or else for the operator.
    pub async fn receive(&self, tenant: Option<i64>, body: Body) -> Result<(Bytes, Place<'_>)> {
        body.refuse_past(self.most_bytes)?;
        let place = self.place_for(tenant).await?;
        Ok((body.read(self.most_bytes, self.patience).await?, place))
    }

    pub(super) async fn place_for(&self, tenant: impl Hash) -> Result<Place<'_>> {
        let nth = BuildHasherDefault::<DefaultHasher>::new().hash_one(tenant) as usize % self.shares.len();
        let share = self.shares[nth].acquire_many(self.weight).await.map_err(Error::internal)?;
        Ok([share, self.room.acquire_many(self.weight).await.map_err(Error::internal)?])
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
        let mut waiting = join_all([(); ROOM].map(|()| uploads.receive(Some(1), stalled())));
        assert!((&mut waiting).now_or_never().is_none());
        let gets_through = |tenant| uploads.receive(Some(tenant), body(Payload::None)).now_or_never().is_some();
        assert_eq!([1, 2].map(gets_through), [false, true]);
    }

    #[tokio::test]
    async fn an_upload_that_stalls_gives_up_its_turn() {
        let uploads = Uploads { patience: Duration::from_millis(1), ..Uploads::of_at_most(100) };
        let (first, next) =
            tokio::join!(uploads.receive(Some(1), stalled()), uploads.receive(Some(1), body(Payload::None)));
        assert!(first.unwrap_err().to_string().starts_with("The body must arrive within") && next.is_ok());
    }
}
