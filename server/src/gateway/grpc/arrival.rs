//! Waits for a call's message, within limits. The tenant is named inside it, so anybody can begin one.
//!
//! Unfinished calls share a fixed room, and the one that has waited longest makes way. An honest call
//! is whole within moments, so a flood of unfinished ones pushes out only its own.

use futures_util::FutureExt;
use http_body_util::{BodyExt, Full};
use parking_lot::Mutex;
use std::{
    collections::VecDeque,
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};
use tonic::{
    Status,
    body::Body,
    codegen::{BoxFuture, Bytes, Service, http},
    server::NamedService,
};

/// Several times the most that Envoy takes in headers by default.
pub(super) const MAX_CALL_BYTES: usize = 256 << 10;
const TIMEOUT: Duration = Duration::from_secs(10);
/// A worker's room is 32 MiB.
const SEATS: usize = 4_096;
const SEAT_BYTES: usize = 8 << 10;

const TOO_MANY: &str = "Too many calls are unfinished.";
const TOO_LATE: &str = "The call's message must arrive within 10 s.";

/// For each seat, the oldest first, how to tell its call to go.
#[derive(Clone, Default)]
pub(super) struct WaitingRoom(Arc<Mutex<VecDeque<Arc<Notify>>>>);

/// A call that has had to wait.
struct Waiting {
    deadline: Instant,
    seats: usize,
    evicted: Arc<Notify>,
}

impl WaitingRoom {
    pub fn before<S>(&self, service: S) -> WholeCalls<S> {
        WholeCalls { room: self.clone(), service }
    }

    async fn receive(&self, mut body: Body) -> Result<Bytes, Status> {
        let (mut message, mut waiting) = (Vec::new(), None);
        loop {
            let frame = match body.frame().now_or_never() {
                Some(frame) => frame,
                None => {
                    let waiting = waiting.get_or_insert_with(|| Waiting {
                        deadline: Instant::now() + TIMEOUT,
                        seats: 0,
                        evicted: Arc::default(),
                    });
                    self.seat(waiting, message.len());
                    tokio::select! {
                        biased;
                        frame = body.frame() => frame,
                        () = waiting.evicted.notified() => return Err(Status::resource_exhausted(TOO_MANY)),
                        () = sleep_until(waiting.deadline) => return Err(Status::deadline_exceeded(TOO_LATE)),
                    }
                }
            };
            let Some(frame) = frame else { return Ok(message.into()) };
            let piece = frame?.into_data().unwrap_or_default();
            if message.len() + piece.len() > MAX_CALL_BYTES {
                return Err(Status::out_of_range("The call's message must be at most 256 KiB."));
            }
            message.extend_from_slice(&piece);
        }
    }

    fn seat(&self, call: &mut Waiting, bytes: usize) {
        let mut seats = self.0.lock();
        while call.seats <= bytes / SEAT_BYTES {
            if seats.len() == SEATS {
                seats.pop_front().inspect(|oldest| oldest.notify_one());
            }
            seats.push_back(call.evicted.clone());
            call.seats += 1;
        }
    }
}

/// A service that gets its calls only once they are whole.
#[derive(Clone)]
pub(super) struct WholeCalls<S> {
    room: WaitingRoom,
    service: S,
}

impl<S: NamedService> NamedService for WholeCalls<S> {
    const NAME: &'static str = S::NAME;
}

impl<S> Service<http::Request<Body>> for WholeCalls<S>
where
    S: Service<http::Request<Body>, Response = http::Response<Body>, Error = Infallible> + Clone + Send + 'static,
    S::Future: Send,
{
    type Response = S::Response;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    /// tonic's services are always ready.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let (Self { room, mut service }, (head, body)) = (self.clone(), request.into_parts());
        Box::pin(async move {
            match room.receive(body).await {
                Ok(message) => service.call(http::Request::from_parts(head, Body::new(Full::new(message)))).await,
                Err(status) => Ok(status.into_http()),
            }
        })
    }
}

#[tokio::test]
async fn a_flood_of_unfinished_calls_pushes_out_its_oldest_and_no_whole_call() {
    use futures_util::{StreamExt, stream};
    use http_body_util::{BodyStream, StreamBody};

    let room = WaitingRoom::default();
    let message = Bytes::from(vec![0; MAX_CALL_BYTES - 1]);
    let whole = || Full::new(message.clone());
    let unfinished = || {
        let start = BodyStream::new(whole());
        Box::pin(room.receive(Body::new(StreamBody::new(start.chain(stream::pending())))))
    };
    let fitting = SEATS * SEAT_BYTES / MAX_CALL_BYTES;
    let mut calls: Vec<_> = (0..fitting + 3).map(|_| unfinished()).collect();
    assert!(calls.iter_mut().all(|call| call.now_or_never().is_none()));
    assert_eq!(room.receive(Body::new(whole())).now_or_never().unwrap().unwrap(), message);

    let ended =
        calls.iter_mut().enumerate().filter_map(|(nth, call)| Some((nth, call.now_or_never()?.unwrap_err().code())));
    assert_eq!(Vec::from_iter(ended), [0, 1, 2].map(|nth| (nth, tonic::Code::ResourceExhausted)));
}
