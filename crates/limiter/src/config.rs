//! What a limiter runs with.

use crate::{Clock, Keyring, outbound::Outbound, store::Link};
use std::{sync::Arc, time::Duration};

pub struct Config {
    pub redis: Arc<Link>,
    pub keyring: Arc<Keyring>,
    /// For fetching key sets.
    pub outbound: Outbound,
    /// Where to verify challenge providers' tokens, if not at the provider's own address.
    pub siteverify_url: Option<String>,
    /// The longest that a decision waits for Redis.
    pub decision_timeout: Duration,
    pub clock: Clock,
    /// False for a process that only looks at rules and counters, such as a control plane. It then
    /// loads a tenant when asked, and does not appear among the limiters.
    pub enforces: bool,
}

/// Why [`Config::new`] cannot do with what it was given.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("the Redis URL is not usable: {0}")]
    RedisUrl(String),
    #[error("the secret must be the installation's, which has at least {} characters", Keyring::MIN_SECRET_CHARS)]
    ShortSecret,
    #[error("cannot make the client that fetches key sets: {0}")]
    Outbound(#[from] reqwest::Error),
}

impl Config {
    /// What `tidegate limiter` runs with, given the same Redis URL and secret and no other setting.
    pub fn new(redis_url: &str, secret: &str) -> Result<Self, SetupError> {
        let secret = Some(secret.trim()).filter(|secret| secret.len() >= Keyring::MIN_SECRET_CHARS);
        Ok(Self {
            redis: Link::new(redis_url).map_err(|error| SetupError::RedisUrl(error.to_string()))?.into(),
            keyring: Keyring::new(secret.ok_or(SetupError::ShortSecret)?).into(),
            outbound: Outbound::new(&[])?,
            siteverify_url: None,
            decision_timeout: Duration::from_millis(250),
            clock: Clock::default(),
            enforces: true,
        })
    }
}
