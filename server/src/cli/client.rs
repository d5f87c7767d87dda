//! The CLI's way to the REST API.

use super::values::web_address;
use anyhow::{Context, Result};
use api::{ApiProblem, Session};
use clap::Args;
use reqwest::{Method, RequestBuilder, Response};
use std::{fmt, time::Duration};

const KEY_WARNING_DAYS: i64 = 14;

#[derive(Args)]
pub struct Client {
    /// The control plane
    #[arg(long, env = "TIDEGATE_URL", default_value = "http://127.0.0.1:8080", value_parser = web_address)]
    url: url::Url,
    /// One of the tenant's keys, or the operator key
    #[arg(long, env = "TIDEGATE_KEY", hide_env_values = true, allow_hyphen_values = true)]
    key: String,
    /// The tenant's slug
    #[arg(long, env = "TIDEGATE_TENANT")]
    pub tenant: String,
}

/// The server's refusal.
#[derive(Debug)]
pub struct Refused(pub ApiProblem);

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.detail)?;
        let mut others = self.0.errors.iter().map(ToString::to_string).filter(|problem| *problem != self.0.detail);
        others.try_for_each(|problem| write!(f, "\n  {problem}"))
    }
}

impl std::error::Error for Refused {}

impl Client {
    /// A call under the tenant, such as `policy/apply`.
    pub fn request(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let tenant: String = url::form_urlencoded::byte_serialize(self.tenant.as_bytes()).collect();
        self.request_to(method, &format!("tenants/{tenant}/{path}"))
    }

    fn request_to(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let client = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(Duration::from_secs(300))
            .build()?;
        Ok(client.request(method, self.url.join(&format!("/api/v1/{path}"))?).bearer_auth(self.key.trim()))
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let origin = self.url.origin().ascii_serialization();
        let response = request.send().await.map_err(|error| {
            let what = if error.is_connect() {
                format!("cannot reach {origin}")
            } else {
                format!("{origin} gave no answer, so whether it did as asked is not known")
            };
            anyhow::Error::from(error.without_url()).context(what)
        })?;
        let status = response.status();
        if status.is_success() {
            if let Some(pending) = response.headers().get(api::PENDING_HEADER) {
                eprintln!("warning: {}", pending.to_str()?);
            }
            return Ok(response);
        }
        let problem = response
            .json()
            .await
            .ok()
            .with_context(|| format!("{origin} answered {status}; is it Tidegate's control plane?"))?;
        Err(Refused(problem).into())
    }

    /// A key in a CI job is forgotten until it fails, so its last days are announced there.
    pub async fn warn_of_expiry(&self) -> Result<()> {
        let session: Session = self.send(self.request_to(Method::GET, "session")?).await?.json().await?;
        if let Some(end) = session.expires_at.filter(|end| (*end - chrono::Utc::now()).num_days() < KEY_WARNING_DAYS) {
            eprintln!("warning: this key expires at {}; create a new one", end.format("%Y-%m-%d %H:%M UTC"));
        }
        Ok(())
    }
}
