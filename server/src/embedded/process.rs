//! Starts, restarts and stops a server that is our child.

use super::{DataDir, disk};
use anyhow::{Context, Result, anyhow, bail};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use std::{
    fs::{self, File},
    os::unix::{fs::OpenOptionsExt, net::UnixStream},
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};
use tokio::process::{Child, Command};

/// Recovery after a crash can take a while.
const PATIENCE: Duration = Duration::from_secs(120);
/// Between restarts of a server that keeps ending. One that has run for longer is started again at once.
const RESTART_PAUSE: Duration = Duration::from_secs(1);
/// Redis refuses to stop while it writes a new append-only file, as after a full disk, and forgets that it was asked.
const ASK_AGAIN: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(20);

/// How to find and stop one kind of server.
pub(super) struct Server {
    pub name: &'static str,
    pub socket: PathBuf,
    /// Its first line is the process id. The server removes it as it stops.
    pub pid_file: PathBuf,
    /// Asks for a clean, prompt stop.
    pub stop: Signal,
}

pub struct Process {
    server: Server,
    command: Command,
    child: Child,
    log: PathBuf,
}

impl DataDir {
    /// A command as the servers' user. It has its own process group, so Ctrl-C reaches only us,
    /// and we can stop things in order. It gets none of our settings, which hold secrets.
    pub(super) fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.sockets).stdin(Stdio::null()).process_group(0);
        command
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "LD_LIBRARY_PATH"))
            .env("LC_ALL", "C");
        if let Some(owner) = &self.owner {
            command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
        }
        command
    }
}

impl Server {
    /// Returns once `is_ready` says so.
    pub async fn start(self, dir: &DataDir, mut command: Command, is_ready: impl AsyncFn() -> bool) -> Result<Process> {
        self.stop_orphan().await?;
        let log = dir.path.join(format!("{}.log", self.name.to_lowercase()));
        let child = spawn(&mut command, &log).with_context(|| format!("cannot start {}", self.name))?;
        let mut process = Process { server: self, command, child, log };
        let started = Instant::now();
        while !is_ready().await {
            if process.child.try_wait()?.is_some() || started.elapsed() > PATIENCE {
                return Err(process.failure("did not start"));
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(process)
    }

    /// A server outlives a parent that was killed. We hold the folder's lock, so whatever answers on
    /// its socket is such an orphan; if nothing does, the id in the file may be anybody's by now.
    async fn stop_orphan(&self) -> Result<()> {
        let Ok(pid_file) = fs::read_to_string(&self.pid_file) else { return Ok(()) };
        let pid =
            pid_file.lines().next().and_then(|line| line.trim().parse().ok()).filter(|pid| *pid > 1).map(Pid::from_raw);
        let Some(pid) = pid.filter(|_| UnixStream::connect(&self.socket).is_ok()) else {
            return Ok(fs::remove_file(&self.pid_file)?);
        };
        tracing::info!("stopping the {} that an earlier run left behind", self.name);
        kill(pid, self.stop).with_context(|| format!("cannot stop the earlier {} (process {pid})", self.name))?;
        let started = Instant::now();
        while self.pid_file.exists() {
            if started.elapsed() > PATIENCE {
                bail!("the earlier {} (process {pid}) does not stop", self.name);
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }
}

/// The log holds one run, so that a server that keeps ending cannot fill the disk.
fn spawn(command: &mut Command, log: &Path) -> std::io::Result<Child> {
    let output = File::options().write(true).create(true).truncate(true).mode(0o600).open(log)?;
    command.stdout(output.try_clone()?).stderr(output).spawn()
}

impl Process {
    /// Starts the server again whenever it ends. Its clients reconnect by themselves.
    pub async fn keep_running(&mut self) {
        let mut logged_at: Option<Instant> = None;
        loop {
            let started = Instant::now();
            let status = self.child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
            if started.elapsed() > RESTART_PAUSE || logged_at.is_none_or(|at| at.elapsed() > Duration::from_secs(60)) {
                logged_at = Some(Instant::now());
                tracing::error!("{}", self.failure(&format!("has ended ({status}), and is being started again")));
            }
            tokio::time::sleep(RESTART_PAUSE.saturating_sub(started.elapsed())).await;
            match spawn(&mut self.command, &self.log) {
                Ok(child) => self.child = child,
                Err(error) => tracing::error!(%error, "cannot start {}", self.server.name),
            }
        }
    }

    pub async fn stop(mut self) {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            self.ask_to_stop();
            if tokio::time::timeout(ASK_AGAIN, self.child.wait()).await.is_ok() {
                return;
            }
        }
    }

    fn ask_to_stop(&self) {
        // There is no id once the child has been waited for, so this cannot hit another process.
        if let Some(id) = self.child.id() {
            let _ = kill(Pid::from_raw(id as i32), self.server.stop);
        }
    }

    fn failure(&self, what: &str) -> anyhow::Error {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<&str> = log.lines().collect();
        let cause = if disk::is_full(&self.log) { " Its disk is full." } else { "" };
        anyhow!(
            "{} {what}.{cause} {} ends:\n{}",
            self.server.name,
            self.log.display(),
            lines[lines.len().saturating_sub(5)..].join("\n")
        )
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.ask_to_stop();
    }
}
