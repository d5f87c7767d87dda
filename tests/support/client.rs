//! A caller of the HTTP APIs.

use super::unique;
use futures_util::future::BoxFuture;
use reqwest::{Method, RequestBuilder, header::HeaderMap, redirect};
use serde_json::Value;
use std::time::Duration;

/// Paths are relative to its base, and every call carries its headers.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: String,
    headers: HeaderMap,
}

impl Client {
    pub fn new(base: &str) -> Self {
        let http = reqwest::Client::builder().no_proxy().redirect(redirect::Policy::none());
        // A test that blocks does not notice that a server has meanwhile closed an idle connection.
        let http = http.pool_idle_timeout(Duration::from_secs(1));
        // Reading the system's certificates would take longer than most tests.
        let http = http.tls_certs_only([]).timeout(Duration::from_secs(90)).build().unwrap();
        // From an address of its own, so that no test is throttled for another's sign-ins.
        Self { http, base: base.into(), headers: HeaderMap::new() }
            .with("x-forwarded-for", &format!("2001:db8:{:x}::1", unique()))
    }

    pub fn with(&self, header: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.insert(header, value.parse().unwrap());
        client
    }

    pub fn with_key(&self, key: &str) -> Self {
        self.with("authorization", &format!("Bearer {key}"))
    }

    /// Calls as the dashboard does, with the session that this reply began.
    pub fn with_session(&self, signed_in: &Reply) -> Self {
        self.with("cookie", signed_in.cookie("tidegate_session")).with("x-requested-with", "tests")
    }

    /// The same caller, with more path in its base.
    pub fn under(&self, path: &str) -> Self {
        Self { base: format!("{}{path}", self.base), ..self.clone() }
    }

    pub fn call(&self, method: &str, path: &str) -> Call {
        let method = Method::from_bytes(method.as_bytes()).unwrap();
        Call(self.http.request(method, format!("{}{path}", self.base)).headers(self.headers.clone()))
    }

    pub fn get(&self, path: &str) -> Call {
        self.call("GET", path)
    }

    pub fn post(&self, path: &str, body: Value) -> Call {
        self.call("POST", path).json(body)
    }

    pub fn put(&self, path: &str, body: Value) -> Call {
        self.call("PUT", path).json(body)
    }

    pub fn delete(&self, path: &str) -> Call {
        self.call("DELETE", path)
    }
}

/// Awaiting it makes the call.
#[must_use]
pub struct Call(RequestBuilder);

impl Call {
    pub fn json(self, body: Value) -> Self {
        Self(self.0.json(&body))
    }

    /// A body as it is, such as YAML.
    pub fn body(self, body: impl AsRef<[u8]>) -> Self {
        Self(self.0.body(body.as_ref().to_vec()))
    }

    /// For a server that may be gone.
    pub async fn attempt(self) -> reqwest::Result<Reply> {
        let response = self.0.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        Ok(Reply { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text })
    }
}

impl IntoFuture for Call {
    type Output = Reply;
    type IntoFuture = BoxFuture<'static, Reply>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.attempt().await.unwrap() })
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub text: String,
    /// Null unless the body is JSON.
    pub json: Value,
    headers: HeaderMap,
}

impl Reply {
    /// Asserts the status, and returns the body.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json.clone()
    }

    /// Empty if there is no such header.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// `NAME=VALUE`, as a browser would send it back.
    #[track_caller]
    pub fn cookie(&self, name: &str) -> &str {
        let mut lines = self.headers.get_all("set-cookie").iter().map(|line| line.to_str().unwrap());
        let Some(line) = lines.find(|line| line.starts_with(name)) else { panic!("no cookie {name} in {self:?}") };
        line.split(';').next().unwrap()
    }
}
