//! The benchmark's yardstick: an actix route that parses a check's body and does nothing more.

use actix_web::{App, HttpResponse, HttpServer, web};
use tidegate::gateway::CheckRequest;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

async fn parse(body: web::Bytes) -> HttpResponse {
    match std::hint::black_box(serde_json::from_slice::<CheckRequest>(&body)) {
        Ok(_) => HttpResponse::Ok().content_type("application/json").body(r#"{"allowed":true}"#),
        Err(_) => HttpResponse::BadRequest().finish(),
    }
}

#[actix_web::main]
async fn main() -> std::io::Result<()> {
    let app = || App::new().route("/v1/tenants/{tenant}/check", web::post().to(parse));
    let server = HttpServer::new(app).tcp_nodelay(true).bind("127.0.0.1:0")?;
    println!("Listening on http://{}", server.addrs()[0]);
    server.run().await
}
