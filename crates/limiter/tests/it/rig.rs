//! A limiter on a Redis of its own, and a stand-in for the control plane that publishes to it.

use policy::{Micros, Outcome, Override, Request, engine::Overrides, read};
use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::Arc,
    time::Duration,
};
use testkit::{Redis, eventually};
use tidegate_limiter::{
    Clock, Config, Decision, Keyring, Lane, Limiter, Tenant, hash_key,
    outbound::Outbound,
    snapshot::{CheckKey, Content, Head, Manifest, Part, Publication, Publisher, TenantSettings, seal_pepper},
    store::Link,
};

/// 2027-02-01T00:00:00Z, a Monday, and so the edge of every window.
pub const START: Micros = 1_801_440_000 * policy::SECOND;
pub const ALGORITHMS: [&str; 4] = ["sliding_window", "sliding_log", "fixed_window", "token_bucket"];
pub const CHECK_KEY: &str = "tg_check";
const CALLER: IpAddr = IpAddr::V4(Ipv4Addr::new(198, 51, 100, 7));

pub fn keyring() -> Keyring {
    Keyring::new("the secret of the limiter's tests")
}

/// For a limiter that follows no snapshots, and waits for Redis as long as a busy machine needs.
pub fn config(url: &str) -> Config {
    Config {
        redis: Arc::new(Link::new(url).unwrap()),
        keyring: Arc::new(keyring()),
        outbound: Outbound::new(&[]).unwrap(),
        siteverify_url: None,
        decision_timeout: Duration::from_secs(30),
        clock: Clock::default(),
        enforces: false,
    }
}

/// A tenant that needs no publishing. Those of one name share their counters.
pub fn tenant(name: &str, policy: &str) -> Arc<Tenant> {
    Tenant::built_in(name, read::yaml(policy).unwrap(), &keyring())
}

/// A policy with one rule, `api`, that counts each address.
pub fn per_ip(fields: &str) -> String {
    format!("rules: [{{name: api, key: [ip], {fields}}}]")
}

pub fn request(lane: &Lane) -> Request<'static> {
    Request::new("GET", "/", CALLER, lane.limiter().clock().now())
}

pub fn nth_caller(nth: u16) -> IpAddr {
    Ipv6Addr::new(0x2001, 0xdb8, nth, 0, 0, 0, 0, 1).into()
}

pub async fn decide(lane: &Lane, tenant: &Arc<Tenant>) -> Decision {
    lane.decide(tenant.clone(), &request(lane)).await
}

pub async fn outcomes<const N: usize>(lane: &Lane, tenant: &Arc<Tenant>) -> [Outcome; N] {
    let mut outcomes = [Outcome::Allowed; N];
    for outcome in &mut outcomes {
        *outcome = decide(lane, tenant).await.verdict.outcome;
    }
    outcomes
}

/// What Redis says is left under the first rule.
pub async fn left(lane: &Lane, tenant: &Arc<Tenant>) -> u64 {
    lane.peek(tenant, &policy::plan(&tenant.rules, &request(lane)).charge).await.unwrap().each[0].left
}

#[derive(Clone)]
pub struct Snapshot {
    pub slug: String,
    pub policy: String,
    pub overrides: Vec<Override>,
    pub key_expires_at: Option<Micros>,
    /// `None` makes a tombstone.
    pub settings: Option<TenantSettings>,
}

impl Snapshot {
    pub fn new(slug: &str, version: i64, policy: &str) -> Self {
        let salt = *hash_key(slug).first_chunk().unwrap();
        let (public_url, sealed_pepper) = ("https://limits.example.com".into(), seal_pepper(&keyring(), &salt, &salt));
        let settings =
            TenantSettings { version, salt, counter_budget: 1 << 26, public_url, sealed_pepper, ..Default::default() };
        Self {
            slug: slug.into(),
            policy: policy.into(),
            overrides: Vec::new(),
            key_expires_at: None,
            settings: Some(settings),
        }
    }

    pub fn with(mut self, edit: impl FnOnce(&mut TenantSettings)) -> Self {
        edit(self.settings.as_mut().unwrap());
        self
    }

    pub fn peppered(self, keyring: &Keyring, pepper: &[u8]) -> Self {
        self.with(|settings| settings.sealed_pepper = seal_pepper(keyring, &settings.salt, pepper))
    }

    pub fn parts(&self) -> Vec<Part> {
        let mut policy = read::yaml(&self.policy).unwrap();
        let lists: Vec<_> = policy.lists.iter_mut().map(|list| std::mem::take(&mut list.entries)).collect();
        let keys = [CheckKey { id: 1, hash: hash_key(CHECK_KEY), expires_at: self.key_expires_at }];
        let mut contents = vec![Content::Rules(&policy), Content::Keys(&keys)];
        contents.extend(policy.lists.iter().zip(&lists).map(|(list, entries)| Content::List(&list.name, entries)));
        contents
            .extend(self.overrides.chunks(1).map(|one| Content::Overrides(Overrides::shard_of(&one[0].subject), one)));
        contents.into_iter().map(|content| Part::new(content, "")).collect()
    }
}

pub struct Rig {
    pub lane: Lane,
    pub limiter: Limiter,
    pub publisher: Publisher,
    pub redis: Redis,
}

impl Rig {
    /// With the clock stopped at [`START`].
    pub fn new() -> Self {
        let rig = Self::in_real_time();
        rig.at(0.0);
        rig
    }

    pub fn in_real_time() -> Self {
        let redis = Redis::start();
        let limiter = Limiter::start(config(&redis.url));
        Self { lane: limiter.lane(), publisher: Publisher::new(limiter.config().redis.clone()), limiter, redis }
    }

    /// Sets the clock to so many seconds after [`START`].
    pub fn at(&self, seconds: f64) {
        self.limiter.clock().inject(START + (seconds * 1e6).round() as Micros);
    }

    /// Another limiter on the same clock, which follows snapshots by itself.
    pub fn follower(&self) -> Limiter {
        Limiter::start(Config { enforces: true, clock: self.limiter.clock().clone(), ..config(&self.redis.url) })
    }

    /// Puts a snapshot in Redis, and tells nobody.
    pub async fn store(&self, snapshot: &Snapshot) -> Head {
        let parts = if snapshot.settings.is_some() { snapshot.parts() } else { Vec::new() };
        let references = parts.iter().map(|part| part.reference.clone()).collect();
        let manifest = Manifest { tenant: snapshot.settings.clone(), parts: references, ..Manifest::default() };
        let stored = self.publisher.stored(&snapshot.slug).await.unwrap();
        let publication = Publication { revision: "any", read_at: 0, manifest: &manifest, parts: &parts };
        self.publisher.publish(&stored, publication).await.unwrap().unwrap()
    }

    pub async fn publish(&self, snapshot: &Snapshot) {
        self.publisher.announce(&snapshot.slug, &self.store(snapshot).await).await.unwrap();
        self.publisher.index().mark_complete().await.unwrap();
    }

    /// Publishes, and returns the tenant once this limiter has found it by itself.
    pub async fn roll_out(&self, limiter: &Limiter, snapshot: &Snapshot) -> Arc<Tenant> {
        self.publish(snapshot).await;
        let version = snapshot.settings.as_ref().map(|settings| settings.version);
        let loaded = || limiter.tenant(&snapshot.slug);
        eventually("the snapshot is loaded", async || loaded().map(|tenant| tenant.version) == version).await;
        loaded().unwrap()
    }

    /// Publishes, and loads the tenant into the rig's own limiter.
    pub async fn load(&self, snapshot: &Snapshot) -> Arc<Tenant> {
        self.publish(snapshot).await;
        self.limiter.fresh_tenant(&snapshot.slug).await.unwrap().unwrap()
    }

    /// The number after this text in Redis's `INFO`.
    pub fn statistic(&self, name: &str) -> u64 {
        let info: String = self.redis.run(&["INFO", "ALL"]);
        info.split_once(name).map_or(0, |(_, rest)| rest.split([',', '\r']).next().unwrap().parse().unwrap())
    }

    pub fn script_calls(&self) -> u64 {
        self.statistic("cmdstat_evalsha:calls=")
    }
}
