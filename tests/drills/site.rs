//! An installation of separate processes, on servers that the drill controls.

use super::timed;
use crate::support::*;
use std::{process::Command, sync::LazyLock};
use testkit::{Flavour, Port, Postgres};

/// So high that only a fault refuses anybody.
pub const COUNTED: &str = "rules: [{name: api, key: [ip], limit: 1000000, window: 1d}]";
pub const SECRET: &str = "the secret with which every drill starts";

/// For drills that leave the server running.
pub static POSTGRES: LazyLock<Postgres> = LazyLock::new(|| Postgres::start(None));

pub fn flavour() -> Flavour<'static> {
    Flavour { valkey: std::env::var_os("DRILL_VALKEY").is_some(), tls: None }
}

/// A control plane or a limiter, which keeps its port when it is started again.
pub struct Member {
    pub process: Process,
    pub port: Port,
    role: &'static str,
}

impl Member {
    pub fn url(&self) -> String {
        format!("http://{}", self.port.address())
    }

    pub fn operator(&self) -> Client {
        Client::new(&self.url()).under("/api/v1").with_key(OPERATOR_KEY)
    }

    /// This limiter's check API for a tenant.
    pub fn check(&self, tenant: &Tenant) -> Client {
        Client::new(&self.url()).with_key(&tenant.check_key).under(&format!("/v1{}/check", tenant.path))
    }

    pub fn kill(&mut self) {
        self.process.signal(Signal::SIGKILL);
        self.process.wait();
    }

    pub fn stop(&mut self) {
        self.process.signal(Signal::SIGTERM);
        assert!(self.process.wait().success());
    }
}

/// What every process of one installation is started with.
pub struct Site {
    pub database: String,
    /// Later ones win.
    settings: Vec<(&'static str, String)>,
    pub scratch: Scratch,
}

impl Site {
    pub fn new(redis_url: &str) -> Self {
        Self::on(&POSTGRES, redis_url)
    }

    pub fn on(postgres: &Postgres, redis_url: &str) -> Self {
        let database = format!("drill_{}", unique());
        postgres.run(&[&format!("CREATE DATABASE {database}")]);
        let mut site = Self { database, settings: Vec::new(), scratch: Scratch::default() };
        site.set("TIDEGATE_DATABASE_URL", postgres.url(&site.database)).set("TIDEGATE_REDIS_URL", redis_url);
        site.set("TIDEGATE_SECRET", SECRET).set("TIDEGATE_PUBLIC_URL", "http://limits.example.com");
        if timed() {
            site.set("TIDEGATE_DECISION_TIMEOUT", "250ms");
        }
        site
    }

    /// For processes that start from now on.
    pub fn set(&mut self, name: &'static str, value: impl Into<String>) -> &mut Self {
        self.settings.push((name, value.into()));
        self
    }

    /// For a drill in which Redis freezes, so that decisions must time out even on a busy machine.
    pub fn impatient(mut self) -> Self {
        if !timed() {
            self.set("TIDEGATE_DECISION_TIMEOUT", "3s");
        }
        self
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = tidegate(args);
        command.envs(self.settings.iter().cloned());
        command
    }

    /// A control plane and a limiter.
    pub fn start(&self) -> (Member, Member) {
        (self.add("control"), self.add("limiter"))
    }

    pub fn add(&self, role: &'static str) -> Member {
        let port = Port::reserve();
        Member { process: self.launch(role, &port), port, role }
    }

    pub fn restart(&self, member: &mut Member) {
        member.process = self.launch(member.role, &member.port);
    }

    fn launch(&self, role: &str, port: &Port) -> Process {
        let flag = if role == "control" { "--listen" } else { "--limiter-listen" };
        let mut process = Process::start(&self.scratch, &mut self.command(&[role, flag, &port.address()]));
        process.wait_for(" is ready.");
        wait_until_ready(&format!("http://{}", port.address()));
        process
    }
}

impl Examined for Site {
    fn doctor(&self) -> Command {
        self.command(&["doctor"])
    }
}

pub async fn new_tenant(control: &Member, limiter: &Member, policy: &str) -> Tenant {
    Tenant::at(&control.url(), &limiter.url(), policy).await
}

/// The limit that a limiter now gives a request.
pub async fn limit_at(limiter: &Member, tenant: &Tenant) -> Value {
    limiter.check(tenant).post("", json!({"ip": "192.0.2.1", "peek": true})).await.json["limit"].take()
}

pub async fn send_limit(tenant: &Tenant, limit: u64) -> Reply {
    tenant.api.put("/rules/api", json!({"key": ["ip"], "limit": limit, "window": "1d"})).await
}

pub async fn set_limit(tenant: &Tenant, limit: u64) {
    send_limit(tenant, limit).await.expect(200);
}

/// Waits until exactly so many requests have been counted.
pub async fn expect_counted(tenant: &Tenant, requests: usize) {
    let counted = async || tenant.api.get("/stats/summary").await.json["requests"].as_u64().unwrap_or(0) as usize;
    eventually(&format!("{requests} requests are counted"), async || counted().await >= requests).await;
    assert_eq!(counted().await, requests);
}
