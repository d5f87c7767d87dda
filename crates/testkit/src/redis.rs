//! A Redis of the test's own, which it may flush, fill, pause and kill.

use crate::{Certificates, Port, Process, Scratch, Signal, block_until};
use redis::{Client, FromRedisValue, InfoDict, RedisResult, ToRedisArgs};
use std::{path::PathBuf, process::Command};

const LEAST_ACL: &str = include_str!("../../../deploy/redis/tidegate.acl");

/// Every URL given out is for [`Self::USER`], who has the least ACL. The test's own commands may do anything.
pub struct Redis {
    pub process: Process,
    /// Of its Unix socket.
    pub url: String,
    pub socket: String,
    port: Option<Port>,
    command: Command,
    scratch: Scratch,
}

/// How to run servers that listen on a port. All of them ask for [`Flavour::PASSWORD`].
#[derive(Clone, Copy, Default)]
pub struct Flavour<'a> {
    pub valkey: bool,
    /// With these, they take only TLS, and want a certificate of the client too.
    pub tls: Option<&'a Certificates>,
}

impl Flavour<'_> {
    pub const PASSWORD: &'static str = "redis-hunter2";

    /// `kind` is such as `+cluster`, and `tail` has the path and ends in `?` or `&`.
    pub(crate) fn url<'a>(&self, kind: &str, servers: impl IntoIterator<Item = &'a Redis>, tail: &str) -> String {
        let hosts: Vec<_> = servers.into_iter().map(|server| server.port().address()).collect();
        let files = |tls: &Certificates| {
            format!("sslrootcert={}&sslcert={}&sslkey={}", tls.authority, tls.certificate, tls.key)
        };
        let (scheme, options) = self.tls.map_or(("redis", String::new()), |tls| ("rediss", files(tls)));
        format!("{scheme}{kind}://{}:{}@{}{tail}{options}", Redis::USER, Self::PASSWORD, hosts.join(","))
    }

    pub fn url_of(&self, redis: &Redis) -> String {
        self.url("", [redis], "?")
    }

    /// `settings` are lines of a configuration file.
    pub fn start(&self, settings: &str) -> Redis {
        self.start_as(settings, &[])
    }

    pub(crate) fn start_as(&self, settings: &str, flags: &[&str]) -> Redis {
        let (port, password) = (Port::reserve(), Self::PASSWORD);
        let listening = match self.tls {
            None => format!("port {port}"),
            Some(Certificates { authority, certificate, key, .. }) => format!(
                "port 0\ntls-port {port}\ntls-ca-cert-file {authority}\ntls-cert-file {certificate}\ntls-key-file {key}
                 tls-replication yes\ntls-cluster yes"
            ),
        };
        let settings =
            format!("bind 127.0.0.1\n{listening}\nrequirepass {password}\nmasterauth {password}\n{settings}");
        Redis::launch(program(self.valkey), &settings, flags, Some(port))
    }
}

impl Redis {
    pub const USER: &str = "tidegate";
    pub const SENTINEL_ACL: &str =
        "user tidegate on >PASSWORD -@all +ping +sentinel|master +sentinel|get-master-addr-by-name";

    /// Without a port.
    pub fn start() -> Self {
        Self::launch(program(false), "port 0", &[], None)
    }

    fn launch(program: PathBuf, settings: &str, flags: &[&str], port: Option<Port>) -> Self {
        let scratch = Scratch::default();
        let socket = scratch.path().join("redis.sock").display().to_string();
        let acl = if flags.contains(&"--sentinel") { Self::SENTINEL_ACL } else { LEAST_ACL };
        let acl = acl.replace("PASSWORD", Flavour::PASSWORD);
        let settings = format!("unixsocket {socket}\nsave \"\"\nrepl-diskless-sync-delay 0\n{acl}\n{settings}\n");
        let mut command = Command::new(program);
        command.current_dir(scratch.path()).arg(scratch.write("redis.conf", settings)).args(flags);
        let url = format!("redis+unix://{socket}?user={}&pass={}", Self::USER, Flavour::PASSWORD);
        let redis = Self { process: Process::start(&scratch, &mut command), url, socket, port, command, scratch };
        redis.wait_until_up();
        redis
    }

    pub fn port(&self) -> &Port {
        self.port.as_ref().expect("it was started with a port")
    }

    pub fn kill(&mut self) {
        self.process.signal(Signal::SIGKILL);
        self.process.wait();
    }

    /// It comes back empty.
    pub fn restart(&mut self) {
        self.process = Process::start(&self.scratch, &mut self.command);
        self.wait_until_up();
    }

    /// Runs one command, given as its words.
    #[track_caller]
    pub fn run<T: FromRedisValue>(&self, words: impl ToRedisArgs) -> T {
        self.attempt(words).unwrap()
    }

    pub fn attempt<T: FromRedisValue>(&self, words: impl ToRedisArgs) -> RedisResult<T> {
        let password = if self.port.is_some() { format!("?pass={}", Flavour::PASSWORD) } else { String::new() };
        let client = Client::open(format!("redis+unix://{}{password}", self.socket))?;
        redis::Cmd::new().arg(words).query(&mut client.get_connection()?)
    }

    /// One field of `INFO`, or nothing.
    pub fn info(&self, field: &str) -> String {
        // A sentinel cuts off a server's clients when it changes that server's role.
        let ask = || self.attempt::<InfoDict>(("INFO", "ALL"));
        ask().or_else(|_| ask()).unwrap().get(field).unwrap_or_default()
    }

    pub fn is_primary(&self) -> bool {
        self.info("role") == "master"
    }

    pub fn wait_until_in_sync(&self) {
        block_until("the replica is in sync", || self.info("master_link_status") == "up");
    }

    fn wait_until_up(&self) {
        block_until("Redis listens", || self.attempt::<()>("PING").is_ok());
    }
}

fn program(valkey: bool) -> PathBuf {
    let names = &["redis-server", "valkey-server"][usize::from(valkey)..];
    let found = names.iter().find_map(|name| which::which(name).ok());
    found.unwrap_or_else(|| panic!("{} is not on PATH; scripts/test installs it", names[0]))
}
