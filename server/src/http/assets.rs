//! Serves the embedded dashboard.

use crate::error::{Error, Result};
use actix_web::{
    HttpRequest, HttpResponse,
    http::{Method, header},
};

/// Every path that is not a file is a page, which the dashboard's own router draws.
pub async fn dashboard(request: HttpRequest) -> Result<HttpResponse> {
    let path = request.path();
    let is_page = !["/api/", "/assets/", "/public/", "/v1/"].iter().any(|prefix| path.starts_with(prefix));
    let asset = dashboard::asset(path)
        .or(is_page.then(dashboard::index))
        .filter(|_| matches!(*request.method(), Method::GET | Method::HEAD));
    let Some(asset) = asset else {
        let hint = if path.starts_with("/v1/") {
            "check API on this port; it is on the limiter's"
        } else {
            "such page or call"
        };
        return Err(Error::not_found(hint));
    };
    let accepted =
        request.headers().get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let mut response = HttpResponse::Ok();
    response.content_type(asset.content_type).insert_header((header::VARY, "accept-encoding")).insert_header((
        header::CACHE_CONTROL,
        if asset.immutable { "public, max-age=31536000, immutable" } else { "no-cache" },
    ));
    Ok(match [("br", asset.brotli), ("gzip", asset.gzip)].into_iter().find(|(coding, _)| accepted.contains(coding)) {
        Some((coding, bytes)) => response.insert_header((header::CONTENT_ENCODING, coding)).body(bytes),
        None => {
            let mut plain = Vec::new();
            std::io::copy(&mut flate2::read::GzDecoder::new(asset.gzip), &mut plain).map_err(Error::internal)?;
            response.body(plain)
        }
    })
}
