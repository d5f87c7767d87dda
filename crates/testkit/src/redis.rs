//! A Redis of the test's own, which it may flush, fill, pause and kill.

use crate::{Process, Scratch, block_until};
use redis::{Client, FromRedisValue, ToRedisArgs};
use std::process::Command;

pub struct Redis {
    pub process: Process,
    pub url: String,
    _scratch: Scratch,
}

impl Redis {
    pub fn start() -> Self {
        let program = ["redis-server", "valkey-server"].into_iter().find_map(|name| which::which(name).ok());
        let scratch = Scratch::default();
        let socket = scratch.path().join("redis.sock");
        let mut command = Command::new(program.expect("Redis is not installed; scripts/test installs it"));
        command.current_dir(scratch.path()).args(["--port", "0", "--save", "", "--unixsocket"]).arg(&socket);
        let (process, url) = (Process::start(&scratch, &mut command), format!("redis+unix://{}", socket.display()));
        block_until("Redis listens", || Client::open(&*url).unwrap().get_connection().is_ok());
        Self { process, url, _scratch: scratch }
    }

    /// Runs one command, given as its words.
    #[track_caller]
    pub fn run<T: FromRedisValue>(&self, words: impl ToRedisArgs) -> T {
        let mut connection = Client::open(&*self.url).unwrap().get_connection().unwrap();
        redis::Cmd::new().arg(words).query(&mut connection).unwrap()
    }
}
