//! The benchmark's four rules, in Limitador.

use clap::Parser;
use limitador::{
    AsyncRateLimiter,
    errors::LimitadorError,
    limit::{Context, Limit, Namespace},
    storage::{
        AsyncCounterStorage,
        redis::{AsyncRedisStorage, CachedRedisStorageBuilder},
    },
};
use std::{collections::HashMap, sync::Arc};

#[derive(Clone, Parser)]
pub struct Setup {
    #[arg(long)]
    redis: Option<String>,
    #[arg(long, requires = "redis")]
    pub cached: bool,
    /// Of the rules that count each caller
    #[arg(long, default_value_t = 10_000)]
    limit: u64,
    /// The names of the tenants, which all get the same rules
    tenants: Vec<String>,
}

#[derive(Clone)]
pub struct Judge(Option<Arc<AsyncRateLimiter>>);

pub struct Verdict {
    pub allowed: bool,
    pub remaining: u64,
}

impl Judge {
    pub async fn new(setup: &Setup) -> Self {
        let Some(url) = &setup.redis else { return Self(None) };
        let storage: Box<dyn AsyncCounterStorage> = if setup.cached {
            // Room for every counter, where the default would thrash.
            let builder = CachedRedisStorageBuilder::new(url).max_cached_counters(1_000_000);
            Box::new(builder.build().await.expect("Redis is up"))
        } else {
            Box::new(AsyncRedisStorage::new(url).await.expect("Redis is up"))
        };
        let limiter = AsyncRateLimiter::new_with_storage(storage);
        let rules: [(u64, &[&str]); 4] =
            [(1_000_000_000, &[]), (setup.limit, &["ip"]), (setup.limit, &["user"]), (setup.limit, &["user", "path"])];
        for (tenant, (nth, (most, key))) in
            setup.tenants.iter().flat_map(|name| rules.iter().enumerate().map(move |rule| (name, rule)))
        {
            let variables = key.iter().map(|name| (*name).try_into().expect("a name is an expression"));
            // An id selects its compact keys. It is spared the condition on the path, which every request meets.
            limiter.add_limit(Limit::with_id(format!("{tenant}.{nth}"), tenant.as_str(), *most, 60, [], variables));
        }
        Self(Some(limiter.into()))
    }

    pub async fn decide(
        &self,
        tenant: &str,
        values: impl FnOnce() -> HashMap<String, String>,
    ) -> Result<Verdict, LimitadorError> {
        let Some(limiter) = &self.0 else { return Ok(Verdict { allowed: true, remaining: 0 }) };
        let result =
            limiter.check_rate_limited_and_update(&Namespace::from(tenant), &Context::from(values()), 1).await?;
        let remaining = result.counters.iter().filter_map(|counter| counter.remaining()).min().unwrap_or(0);
        Ok(Verdict { allowed: !result.limited, remaining })
    }
}
