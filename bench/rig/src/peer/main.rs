//! Limitador behind the same HTTP and gRPC servers, allocator and threading as Tidegate's limiter.
//! Without `--redis` it only parses each request, which is the yardstick.

mod grpc;
mod http;
mod judge;

use clap::Parser;
use judge::{Judge, Setup};
use std::net::TcpListener;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[actix_web::main]
async fn main() -> anyhow::Result<()> {
    let setup = Setup::parse();
    // Its cache is for the whole process. Without it, each worker does best with a connection of its own.
    let shared = if setup.cached { Some(Judge::new(&setup).await) } else { None };
    let judge = move || {
        let (setup, shared) = (setup.clone(), shared.clone());
        async move { if let Some(shared) = shared { shared } else { Judge::new(&setup).await } }
    };
    let (for_http, for_grpc) = (TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?);
    println!("  gRPC        {}\n  Check API   {}", for_grpc.local_addr()?, for_http.local_addr()?);
    grpc::serve(for_grpc, judge.clone())?;
    Ok(http::serve(for_http, judge)?.await?)
}
