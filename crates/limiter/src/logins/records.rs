//! Calls the scripts that keep login records. `records.lua` describes what they share.

use crate::{
    Lane, Tenant,
    challenge::Solution,
    store::{StoreError, keys},
};
use policy::{Micros, SECOND};
use redis::{FromRedisValue, Script};
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::{sync::LazyLock, time::Instant};

pub(super) const MILLISECOND: Micros = SECOND / 1_000;

macro_rules! script {
    ($flags:literal, $body:expr) => {
        LazyLock::new(|| Script::new(concat!($flags, include_str!("records.lua"), $body)))
    };
}

pub(super) static CHECK: LazyLock<Script> = script!("", include_str!("check.lua"));
pub(super) static REPORT: LazyLock<Script> = script!("", include_str!("report.lua"));
pub(super) static TRACK: LazyLock<Script> = script!("", include_str!("track.lua"));
pub(super) static LOCKS: LazyLock<Script> = script!("#!lua flags=no-writes\n", include_str!("locks.lua"));
/// An admin can let someone in even while Redis is full.
pub(super) static FORGET: LazyLock<Script> = script!("#!lua flags=allow-oom\n", include_str!("forget.lua"));
pub(super) static DELETE: LazyLock<Script> = script!("#!lua flags=allow-oom\n", include_str!("delete.lua"));
static CLAIM: LazyLock<Script> = script!("", "return fullness('solution') >= 1 and -1 or claim_solution() and 1 or 0");

/// The keys and arguments of one script call.
pub(super) struct Call<'a> {
    lane: &'a Lane,
    slug: &'a str,
    roles: Vec<String>,
    keys: Vec<String>,
    arguments: Map<String, Value>,
}

impl<'a> Call<'a> {
    pub fn new(lane: &'a Lane, tenant: &'a Tenant) -> Self {
        let clock = lane.limiter().clock();
        Self { lane, slug: &tenant.slug, roles: Vec::new(), keys: Vec::new(), arguments: Map::new() }
            .with("id", format!("{:x}", rand::random::<u64>()))
            .with("injected", clock.injected().map(|now| now / MILLISECOND))
            .with("linger", clock.linger_ms())
            .with("budget", lane.login_budget(tenant))
    }

    /// An argument that is `None` is left out, since Lua takes JSON's null for true.
    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.arguments.extend(Some((name.into(), json!(value))).filter(|(_, value)| !value.is_null()));
        self
    }

    pub fn key(mut self, role: &str, name: Option<&str>) -> Self {
        self.roles.extend(name.map(|_| role.into()));
        self.keys.extend(name.map(|name| keys::login(self.slug, name)));
        self
    }

    /// For a script that writes.
    pub fn ledgers(self) -> Self {
        self.key("ledger", Some("ledger")).key("familiar_ledger", Some("familiar-ledger"))
    }

    pub fn solution(self, solution: Option<&Solution>) -> Self {
        self.key("solution", solution.map(|solution| &*solution.id))
            .with("solution_ends", solution.map(|solution| solution.expires.div_ceil(MILLISECOND)))
    }

    pub async fn run<T: FromRedisValue>(mut self, script: &Script) -> Result<T, StoreError> {
        self.arguments.insert("roles".into(), self.roles.into());
        let mut invocation = script.prepare_invoke();
        invocation.key(self.keys).arg(Value::from(self.arguments).to_string());
        self.lane.link.script_until(Instant::now() + self.lane.limiter().config().decision_timeout, &invocation).await
    }
}

impl Lane {
    /// For each of the two ledgers. Like the counters', it is fitted to Redis, unless that is full and refuses by itself.
    pub(super) fn login_budget(&self, tenant: &Tenant) -> u64 {
        let memory = self.memory(tenant).filter(|memory| !memory.is_full());
        memory.map_or(tenant.counter_budget, |memory| tenant.counter_budget.min(memory.total / 2).min(memory.free)) / 2
    }

    /// Whether nobody has used the solution before, at any limiter.
    pub(crate) async fn claim(&self, tenant: &Tenant, solution: &Solution) -> Result<bool, StoreError> {
        let claimed: i8 = Call::new(self, tenant).ledgers().solution(Some(solution)).run(&CLAIM).await?;
        if claimed < 0 { Err(StoreError::OverBudget) } else { Ok(claimed == 1) }
    }
}
