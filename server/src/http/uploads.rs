//! Large bodies, which are held in memory. A tenant sends only so many at once, and each takes room for
//! the bytes that have arrived. So one that stalls is in no other tenant's way.

use super::Body;
use crate::error::{Error, Result};
use actix_web::{HttpMessage, web::Bytes};
use db::FairQueue;
use std::{sync::Arc, time::Duration};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Those of one kind.
pub struct Uploads {
    most_bytes: usize,
    patience: Duration,
    /// By the tenant's slug, or else the operator's.
    queue: FairQueue<Option<String>>,
    /// In bytes.
    room: Arc<Semaphore>,
}

impl Uploads {
    /// Files, of which a tenant sends one at a time.
    pub fn of_files(most_bytes: usize) -> Self {
        Self::new(most_bytes, Duration::from_mins(10), 1)
    }

    /// Policies and batches, of which the editor has several on their way at once.
    pub(super) fn of_documents(most_bytes: usize) -> Self {
        Self::new(most_bytes, Duration::from_mins(1), 4)
    }

    /// No tenant can fill more than a quarter of the room.
    fn new(most_bytes: usize, patience: Duration, at_once: usize) -> Self {
        let room = Semaphore::new(4 * at_once * most_bytes).into();
        Self { most_bytes, patience, queue: FairQueue::per_key(at_once), room }
    }

    pub async fn receive(&self, body: Body) -> Result<Bytes> {
        self.receive_at_most(self.most_bytes, body).await
    }

    /// The body keeps its place and its room until the request ends, since what is made of it is held that long.
    pub(super) async fn receive_at_most(&self, most: usize, body: Body) -> Result<Bytes> {
        body.refuse_past(most)?;
        let request = body.0.clone();
        let place = self.queue.enter(request.match_info().get("tenant").map(String::from)).await;
        let mut taken = self.take_room(0)?;
        let bytes = body.read(most, self.patience, |more| self.take_room(more).map(|more| taken.merge(more))).await?;
        request.extensions_mut().insert((place, taken));
        Ok(bytes)
    }

    /// It does not wait, since bodies that have half arrived could wait for each other.
    fn take_room(&self, bytes: usize) -> Result<OwnedSemaphorePermit> {
        let full = |_| Error::unavailable("Too many large bodies are arriving at once. Try again in a moment.");
        self.room.clone().try_acquire_many_owned(bytes as u32).map_err(full)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Kind;
    use actix_web::{FromRequest, dev::Payload, test::TestRequest};
    use futures_util::{FutureExt, StreamExt, future::join_all, stream};

    /// One that stalls after so many bytes, or else a whole one of a single byte.
    fn body(tenant: u8, stalls_after: Option<usize>) -> Body {
        let first = stream::iter([Ok(Bytes::from(vec![0; stalls_after.unwrap_or(1)]))]);
        let rest = stream::pending().take(stalls_after.is_some().into());
        let request = TestRequest::default().param("tenant", tenant.to_string()).to_http_request();
        Body::from_request(&request, &mut Payload::from(first.chain(rest).boxed_local())).into_inner().unwrap()
    }

    #[tokio::test]
    async fn stalled_uploads_hold_up_only_their_own_tenants() {
        let uploads = Uploads::of_files(100);
        let mut stalled = join_all((0..40).map(|nth| uploads.receive(body(nth % 20, Some(10)))));
        assert!((&mut stalled).now_or_never().is_none());
        let gets_through = |tenant| uploads.receive(body(tenant, None)).now_or_never().is_some_and(|got| got.is_ok());
        assert_eq!([1, 20].map(gets_through), [false, true]);
    }

    #[tokio::test]
    async fn bytes_past_the_room_are_refused() {
        let uploads = Uploads::of_files(100);
        let mut stalled = join_all((0..4).map(|tenant| uploads.receive(body(tenant, Some(100)))));
        assert!((&mut stalled).now_or_never().is_none());
        assert_eq!(uploads.receive(body(4, None)).await.unwrap_err().kind, Kind::Unavailable);
    }

    #[tokio::test]
    async fn an_upload_that_stalls_gives_up_its_place() {
        let uploads = Uploads { patience: Duration::from_millis(1), ..Uploads::of_files(100) };
        let (first, next) = tokio::join!(uploads.receive(body(1, Some(0))), uploads.receive(body(1, None)));
        assert!(first.unwrap_err().kind == Kind::TooSlow && next.is_ok());
    }
}
