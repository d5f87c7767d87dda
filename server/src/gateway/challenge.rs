//! What end users' browsers fetch from the limiter's port, through a proxy that exposes `/public/`.

use crate::error::{Error, Result};
use actix_web::{
    HttpRequest, HttpResponse,
    web::{self, Data, ServiceConfig},
};
use limiter::{Lane, challenge::SOLVER, forwarded};
use policy::Request;

pub(super) fn routes(config: &mut ServiceConfig) {
    let solver = async || HttpResponse::Ok().content_type("text/javascript; charset=utf-8").body(SOLVER);
    config.route("/public/solver.js", web::get().to(solver)).route("/public/challenge/{tenant}", web::get().to(page));
}

/// It takes no key, so the visitor is whoever connected, or whom the tenant's trusted proxies name.
async fn page(http: HttpRequest, lane: Data<Lane>) -> Result<HttpResponse> {
    let missing = || Error::not_found("such challenge page");
    let tenant = lane.limiter().tenant(http.match_info().query("tenant")).ok_or_else(missing)?;
    let peer = http.peer_addr().ok_or_else(missing)?.ip();
    let headers: Vec<_> = forwarded::fields(http.headers()).collect();
    let path = http.uri().path_and_query().map_or("/", |path| path.as_str());
    let request = Request { headers: &headers, ..Request::new("GET", path, peer, lane.limiter().clock().now()) };
    lane.challenge_page(&tenant, &request).await.ok_or_else(missing)
}
