//! Envoy's rate limit service, on tonic, with a single-threaded runtime for each core.

use crate::Judge;
use envoy_types::pb::envoy::service::ratelimit::v3::{
    RateLimitRequest, RateLimitResponse,
    rate_limit_response::{Code, DescriptorStatus},
    rate_limit_service_server::{RateLimitService, RateLimitServiceServer},
};
use std::{io, net::TcpListener, thread};
use tokio::{net::TcpStream, runtime, sync::mpsc};
use tonic::{Request, Response, Status, transport::Server};

pub fn serve<F>(listener: TcpListener, judge: impl Fn() -> F + Clone + Send + 'static) -> io::Result<()>
where
    F: Future<Output = Judge>,
{
    let mut workers = Vec::new();
    for _ in 0..thread::available_parallelism()?.get() {
        let (sender, mut accepted) = mpsc::unbounded_channel();
        let (runtime, judge) = (runtime::Builder::new_current_thread().enable_all().build()?, judge.clone());
        let incoming = futures_util::stream::poll_fn(move |context| {
            accepted.poll_recv(context).map(|stream| stream.map(TcpStream::from_std))
        });
        thread::spawn(move || {
            let service = RateLimitServiceServer::new(runtime.block_on(judge()));
            runtime.block_on(Server::builder().serve_with_incoming(service, incoming))
        });
        workers.push(sender);
    }
    thread::spawn(move || -> anyhow::Result<()> {
        for (stream, worker) in listener.incoming().zip(workers.iter().cycle()) {
            let stream = stream?;
            stream.set_nodelay(true)?;
            stream.set_nonblocking(true)?;
            worker.send(stream)?;
        }
        Ok(())
    });
    Ok(())
}

#[tonic::async_trait]
impl RateLimitService for Judge {
    async fn should_rate_limit(&self, call: Request<RateLimitRequest>) -> Result<Response<RateLimitResponse>, Status> {
        let RateLimitRequest { domain, descriptors, .. } = call.into_inner();
        let entries = descriptors.into_iter().flat_map(|descriptor| descriptor.entries);
        let named = entries.filter(|entry| entry.key != "method").map(|entry| match entry.key.as_str() {
            "remote_address" => ("ip".into(), entry.value),
            _ => (entry.key, entry.value),
        });
        let verdict =
            self.decide(&domain, || named.collect()).await.map_err(|error| Status::unavailable(error.to_string()))?;
        let code = if verdict.allowed { Code::Ok } else { Code::OverLimit }.into();
        let status = DescriptorStatus { code, limit_remaining: verdict.remaining as u32, ..Default::default() };
        Ok(Response::new(RateLimitResponse { overall_code: code, statuses: vec![status], ..Default::default() }))
    }
}
