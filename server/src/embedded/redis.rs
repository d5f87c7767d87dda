//! The private Redis, or Valkey.

use super::{DataDir, Process, process::Server};
use anyhow::{Context, Result};
use limiter::store::Link;
use nix::sys::signal::Signal;
use std::path::Path;
use sysinfo::System;

const SOCKET: &str = "redis.sock";
const LEAST_ACL: &str = include_str!("../../../deploy/redis/tidegate.acl");

/// For its default user, who may also change its settings.
pub fn url_of_redis(sockets: &Path) -> Result<String> {
    let url = url::Url::from_file_path(sockets.join(SOCKET)).ok().context("the socket's path is not absolute")?;
    Ok(format!("redis+unix://{}", url.path()))
}

/// The URL is for a user with the least ACL.
pub async fn start_redis(dir: &DataDir) -> Result<(Process, String)> {
    let program = ["redis-server", "valkey-server"].into_iter().find_map(|name| which::which(name).ok()).context(
        "neither redis-server nor valkey-server is on PATH. Install one (apt-get install redis-server, or brew install redis), or set --redis-url",
    )?;
    let data = dir.path.join("redis");
    dir.make_private(&data)?;
    let server = Server {
        name: "Redis",
        socket: dir.sockets.join(SOCKET),
        pid_file: data.join("redis.pid"),
        stop: Signal::SIGTERM,
    };
    let mut command = dir.command(&program);
    command.arg("--dir").arg(&data).arg("--unixsocket").arg(&server.socket).arg("--pidfile").arg(&server.pid_file);
    command.args(["--port", "0", "--unixsocketperm", "700"]);
    // These are what let a monthly quota survive a restart.
    command.args(["--appendonly", "yes", "--save", "", "--maxmemory-policy", "noeviction"]);
    command.args(["--maxmemory", &memory_limit()?.to_string()]);
    // The socket's folder is what keeps others out, so the password need be no secret.
    command.arg("--user").args(LEAST_ACL.split_whitespace().skip(1));

    let url = format!("{}?user=tidegate&pass=PASSWORD", url_of_redis(&dir.sockets)?);
    let link = Link::new(&url)?;
    Ok((server.start(dir, command, async || link.ping().await.is_ok()).await?, url))
}

/// Half of what the machine or container has. The rest is for Postgres, and for rewriting the append-only file.
fn memory_limit() -> Result<u64> {
    let mut system = System::new().context("cannot read how much memory this machine has")?;
    system.refresh_memory();
    Ok(system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) / 2)
}
