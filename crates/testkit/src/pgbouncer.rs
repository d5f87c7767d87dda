//! A PgBouncer in front of a test's Postgres.

use crate::{Port, Postgres, Process, Scratch, Signal, postgres::PASSWORD};
use std::{os::unix::process::CommandExt, process::Command};

pub struct PgBouncer {
    process: Process,
    port: Port,
    defaults: String,
    scratch: Scratch,
}

impl PgBouncer {
    /// `settings` are lines of its configuration. All else is as it ships.
    pub fn start(postgres: &Postgres, settings: &str) -> Self {
        let (port, scratch) = (Port::reserve(), Scratch::default());
        let users = scratch.write("users.txt", format!("\"tidegate\" \"{PASSWORD}\"\n"));
        let defaults = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = {users}\n",
            postgres.port
        );
        let mut command = Command::new("pgbouncer");
        command.arg(scratch.write("pgbouncer.ini", format!("{defaults}{settings}\n")));
        if let Some(owner) = &postgres.owner {
            command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
        }
        let mut process = Process::start(&scratch, &mut command);
        process.wait_for("process up");
        Self { process, port, defaults, scratch }
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://tidegate:{PASSWORD}@{}/{database}", self.port.address())
    }

    /// Takes other settings, and keeps its connections.
    pub fn reload(&self, settings: &str) {
        self.scratch.write("pgbouncer.ini", format!("{}{settings}\n", self.defaults));
        self.process.signal(Signal::SIGHUP);
    }
}
