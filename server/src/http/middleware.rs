//! What surrounds every request to the control plane: an id, a line in the log, and browser defences.

use actix_web::{
    body::MessageBody,
    dev::{ServiceRequest, ServiceResponse},
    error::InternalError,
    http::{
        Method,
        header::{self, HeaderName, HeaderValue},
    },
    middleware::Next,
};
use std::time::Instant;
use tracing::{Instrument, field::Empty};

const CSP: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; img-src 'self' data:; \
                   connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
/// Swagger UI writes style attributes.
const DOCS_CSP: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
                        connect-src 'self'; base-uri 'none'; frame-ancestors 'none'";

tokio::task_local! {
    static REQUEST_ID: String;
}

/// The id of the request that is being served, if any is.
pub fn request_id() -> Option<String> {
    REQUEST_ID.try_with(String::clone).ok()
}

pub async fn envelop(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let (id, started) = (format!("{:032x}", rand::random::<u128>()), Instant::now());
    let trace = request.headers().get("traceparent").and_then(|value| trace_id(value.to_str().ok()?));
    let span = tracing::info_span!("request", request_id = id, trace_id = trace, tenant = Empty, actor = Empty);
    let csp = if request.path().starts_with("/docs") { DOCS_CSP } else { CSP };
    // The pattern, not the path, which may hold a token or an end user's name.
    let (method, route) = (request.method().clone(), request.match_pattern());
    // A call that is given up ends in an error, with no response yet.
    let answer = async { next.call(request).await.map_err(|error| (error.error_response(), error)) };
    let answer = super::Effect::recording(!method.is_safe(), answer);
    let mut answer = REQUEST_ID.scope(id.clone(), answer).instrument(span.clone()).await;
    let head = match &mut answer {
        Ok(response) => response.response_mut().head_mut(),
        Err((response, _)) => response.head_mut(),
    };

    let (status, ms) = (head.status.as_u16(), started.elapsed().as_millis() as u64);
    super::metrics::count_request(&method, route.as_deref(), status, started.elapsed());
    if method == Method::GET && status < 400 {
        tracing::debug!(parent: &span, %method, route, status, ms, "served");
    } else {
        tracing::info!(parent: &span, %method, route, status, ms, "served");
    }

    let headers = head.headers_mut();
    headers.insert(HeaderName::from_static("x-request-id"), HeaderValue::from_str(&id)?);
    let defaults = [
        (header::CONTENT_SECURITY_POLICY, csp),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in defaults {
        if !headers.contains_key(&name) {
            headers.insert(name, HeaderValue::from_static(value));
        }
    }
    answer.map_err(|(response, error)| InternalError::from_response(error, response).into())
}

/// The trace of a W3C `traceparent` header.
fn trace_id(traceparent: &str) -> Option<&str> {
    traceparent.split('-').nth(1).filter(|id| id.len() == 32 && id.bytes().all(|b| b.is_ascii_hexdigit()))
}
