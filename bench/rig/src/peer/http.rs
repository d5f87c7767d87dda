//! The check API, on actix.

use crate::Judge;
use actix_web::{
    App, HttpRequest, HttpResponse, HttpServer,
    dev::Server,
    web::{self, Bytes, Data},
};
use serde::Deserialize;
use std::{collections::HashMap, io, net::TcpListener};

#[derive(Deserialize)]
struct Check<'a> {
    ip: &'a str,
    method: &'a str,
    path: &'a str,
    user: &'a str,
}

pub fn serve<F>(listener: TcpListener, judge: impl Fn() -> F + Clone + Send + 'static) -> io::Result<Server>
where
    F: Future<Output = Judge> + 'static,
{
    let app = move || {
        let judge = judge.clone();
        App::new()
            .data_factory(move || futures_util::FutureExt::map(judge(), Ok::<_, ()>))
            .route("/v1/tenants/{tenant}/check", web::post().to(check))
            // It is also the backend behind the proxies.
            .default_service(web::to(async || "ok\n"))
    };
    Ok(HttpServer::new(app).tcp_nodelay(true).listen(listener)?.run())
}

async fn check(request: HttpRequest, judge: Data<Judge>, body: Bytes) -> HttpResponse {
    let Ok(Check { ip, method, path, user }) = serde_json::from_slice(&body) else {
        return HttpResponse::BadRequest().finish();
    };
    std::hint::black_box(method);
    let values =
        || HashMap::from([("ip", ip), ("path", path), ("user", user)].map(|(name, value)| (name.into(), value.into())));
    let Ok(verdict) = judge.decide(&request.match_info()[0], values).await else {
        return HttpResponse::ServiceUnavailable().finish();
    };
    let (mut response, body) = match verdict.allowed {
        true => (HttpResponse::Ok(), r#"{"allowed":true}"#),
        false => (HttpResponse::TooManyRequests(), r#"{"allowed":false}"#),
    };
    response.insert_header(("x-ratelimit-remaining", verdict.remaining)).content_type("application/json").body(body)
}
