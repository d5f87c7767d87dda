//! An actix-web app that enforces a tenant's policy in its own process.
//!
//!     TIDEGATE_REDIS_URL=… TIDEGATE_SECRET=… TENANT=shop cargo run --example actix

use actix_web::{App, HttpServer, web};
use std::{env, error::Error};
use tidegate_limiter::{Config, Limiter, middleware::RateLimit};

#[actix_web::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let setting = |name| env::var(name).map_err(|_| format!("set {name}"));
    let limiter = Limiter::start(Config::new(&setting("TIDEGATE_REDIS_URL")?, &setting("TIDEGATE_SECRET")?)?);
    limiter.wait_until_ready().await;

    let limits = RateLimit::new(&limiter, setting("TENANT")?);
    let app = move || App::new().wrap(limits.clone()).default_service(web::to(async || "Hello\n"));
    let server = HttpServer::new(app).bind(setting("LISTEN").unwrap_or("127.0.0.1:3000".into()))?;
    println!("Listening on http://{}", server.addrs()[0]);
    server.run().await?;

    // Sends the last second's counts.
    Ok(limiter.shut_down().await?)
}
