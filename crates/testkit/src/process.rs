//! A program that a test runs in the background.

use crate::{Scratch, Signal, block_until};
use nix::{sys::signal::kill, unistd::Pid};
use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

/// Stopped when dropped. Its output is kept, and shown if the test is failing.
pub struct Process {
    child: Child,
    log: PathBuf,
    /// Tells the scratch folder's janitor of it, for as long as the id is its own.
    pid_file: PathBuf,
}

impl Process {
    pub fn start(scratch: &Scratch, command: &mut Command) -> Self {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let log = scratch.path().join(format!("{}.log", STARTED.fetch_add(1, Relaxed)));
        let (output, pid_file) = (File::create(&log).unwrap(), log.with_extension("pid"));
        command.stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output);
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        fs::write(&pid_file, format!("{}\n", child.id())).unwrap();
        Self { child, log, pid_file }
    }

    /// Standard output and standard error, so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }

    /// Waits until it has printed this, and returns all that it has printed.
    pub fn wait_for(&mut self, text: &str) -> String {
        block_until(&format!("the program prints {text:?}"), || self.has_ended() || self.output().contains(text));
        let output = self.output();
        assert!(output.contains(text), "the program ended early:\n{output}");
        output
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The memory that it has resident.
    pub fn resident_bytes(&self) -> u64 {
        let kibibytes = run(Command::new("ps").args(["-o", "rss=", "-p", &self.child.id().to_string()]));
        kibibytes.trim().parse::<u64>().unwrap() << 10
    }

    pub fn signal(&self, signal: Signal) {
        assert!(self.pid_file.exists(), "the program has ended");
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    pub fn wait(&mut self) -> ExitStatus {
        block_until("the program ends", || self.has_ended());
        self.child.wait().unwrap()
    }

    fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().inspect(|_| _ = fs::remove_file(&self.pid_file)).is_some()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let output = self.output();
            let lines: Vec<_> = output.lines().collect();
            eprintln!("{} ends:\n{}", self.log.display(), lines[lines.len().saturating_sub(20)..].join("\n"));
        }
        if !self.has_ended() && self.pid_file.exists() {
            // Postgres needs the first to be quick. Others ignore that one if the tests run in a shell's background.
            self.signal(Signal::SIGINT);
            self.signal(Signal::SIGTERM);
            // The test may have paused it.
            self.signal(Signal::SIGCONT);
            self.wait();
        }
    }
}

/// Runs a program to its end, which must be a success, and returns what it printed.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}
