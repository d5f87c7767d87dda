//! The REST API, which is all that the dashboard knows of the server.

mod json;
mod paged;
mod remote;

use std::time::Duration;

use gloo_net::http::{Method, RequestBuilder};
use leptos::prelude::*;
use serde::{Serialize, de::DeserializeOwned};
use wasm_bindgen::JsValue;

pub use paged::Paged;
pub use remote::{Remote, retry_failed};

pub type Failure = api::ApiProblem;

thread_local! {
    static UNAUTHORIZED: ArcTrigger = ArcTrigger::new();
    static PENDING: ArcRwSignal<Option<Pending>> = ArcRwSignal::default();
}

/// The server's word that a change is saved, but has not reached every limiter.
#[derive(Clone)]
pub struct Pending {
    pub reason: String,
    pub in_force_nowhere: bool,
}

/// Of the latest change.
pub fn pending() -> ArcRwSignal<Option<Pending>> {
    PENDING.with(Clone::clone)
}

/// Runs the current effect again whenever a call suggests that the session has ended.
pub fn track_unauthorized() {
    UNAUTHORIZED.with(Track::track);
}

/// What to tell the user. The request id is of use only when the fault is the server's.
pub fn describe(failure: &Failure) -> String {
    let detail = crate::format::capitalized(&failure.detail);
    match failure.status {
        500.. if !failure.request_id.is_empty() => format!("{detail} (request {})", failure.request_id),
        _ => detail,
    }
}

pub fn url(path: &str) -> String {
    format!("/api/v1{path}")
}

fn local_failure(status: u16, title: &str, detail: String) -> Failure {
    Failure { title: title.into(), status, detail, request_id: String::new(), errors: Vec::new() }
}

/// For a call that was answered, but whose answer says that what it tried has failed.
pub fn refusal(detail: String) -> Failure {
    local_failure(0, "Failed", detail)
}

/// A call, by its path under `/api/v1`.
pub struct Call {
    method: Method,
    path: String,
    header: Option<(&'static str, String)>,
    /// With its content type.
    body: Option<(&'static str, JsValue)>,
    deadline: Option<web_sys::AbortSignal>,
}

pub struct Answer {
    pub etag: Option<String>,
    text: String,
}

impl Call {
    fn new(method: Method, path: String, body: Option<String>) -> Self {
        Self { method, path, header: None, body: body.map(|json| ("application/json", json.into())), deadline: None }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path.into(), None)
    }

    pub fn delete(path: impl Into<String>) -> Self {
        Self::new(Method::DELETE, path.into(), None)
    }

    pub fn post(path: impl Into<String>, body: &impl Serialize) -> Self {
        Self::new(Method::POST, path.into(), serde_json::to_string(body).ok())
    }

    pub fn put(path: impl Into<String>, body: &impl Serialize) -> Self {
        Self::new(Method::PUT, path.into(), serde_json::to_string(body).ok())
    }

    pub fn patch(path: impl Into<String>, body: &impl Serialize) -> Self {
        Self::new(Method::PATCH, path.into(), serde_json::to_string(body).ok())
    }

    /// Sends a file as it is on disk.
    pub fn post_file(path: String, file: web_sys::File) -> Self {
        Self { body: Some(("application/octet-stream", file.into())), ..Self::new(Method::POST, path, None) }
    }

    pub fn put_file(path: String, file: web_sys::File) -> Self {
        Self { method: Method::PUT, ..Self::post_file(path, file) }
    }

    /// Gives up on an answer that takes longer.
    pub fn within(self, patience: Duration) -> Self {
        Self { deadline: Some(web_sys::AbortSignal::timeout_with_u32(patience.as_millis() as u32)), ..self }
    }

    /// Makes the call conditional, with `If-Match` or `If-None-Match`.
    pub fn only(self, header: &'static str, etag: impl Into<String>) -> Self {
        Self { header: Some((header, etag.into())), ..self }
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T, Failure> {
        self.send().await?.json()
    }

    pub async fn send(self) -> Result<Answer, Failure> {
        let may_change = self.method != Method::GET;
        let unreachable = |_| {
            let doubt = if may_change { " A change that you were making may have been made." } else { "" };
            let detail = format!("Tidegate cannot be reached. Check your connection, and try again.{doubt}");
            local_failure(0, "No connection", detail)
        };
        let mut builder = RequestBuilder::new(&url(&self.path))
            .method(self.method)
            .header(api::CSRF_HEADER, "dashboard")
            .abort_signal(self.deadline.as_ref());
        if let Some((name, value)) = &self.header {
            builder = builder.header(name, value);
        }
        let request = match self.body {
            Some((content_type, body)) => builder.header("content-type", content_type).body(body),
            None => builder.build(),
        };
        let response = request.map_err(unreachable)?.send().await.map_err(unreachable)?;
        let (status, text) = (response.status(), response.text().await.map_err(unreachable)?);
        if response.ok() {
            if may_change {
                let reason = response.headers().get(api::PENDING_HEADER);
                pending().set(reason.map(|reason| Pending { reason, in_force_nowhere: status == 202 }));
            }
            return Ok(Answer { etag: response.headers().get("etag"), text });
        }
        if status == 401 && self.path != "/session" {
            UNAUTHORIZED.with(Notify::notify);
        }
        // A proxy in front of Tidegate may answer in its own way.
        Err(json::read(&text).unwrap_or_else(|_| {
            local_failure(status, "Unexpected answer", format!("The server answered with status {status}."))
        }))
    }
}

impl Answer {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        json::read(&self.text).map_err(|error| {
            local_failure(
                0,
                "Unexpected answer",
                format!("Tidegate may have been upgraded; reload this page. ({error})"),
            )
        })
    }
}
