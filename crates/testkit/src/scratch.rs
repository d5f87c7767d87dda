//! A temporary folder that takes its servers with it.

use std::{
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

/// Another process does the cleaning, because a static is never dropped and a killed test drops nothing.
pub struct Scratch {
    path: PathBuf,
    janitor: Child,
}

impl Default for Scratch {
    fn default() -> Self {
        // Not `TMPDIR`: a socket's path must be short, and under root the servers run as another user.
        let path = tempfile::Builder::new().prefix("tidegate-test-").tempdir_in("/tmp").unwrap().keep();
        fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
        let mut janitor = Command::new("sh");
        janitor.args(["-c", include_str!("janitor.sh"), "janitor"]).arg(&path);
        // In a group of its own, it survives the Ctrl-C that ends the tests.
        janitor.stdin(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        Self { path, janitor: janitor.spawn().unwrap() }
    }
}

impl Scratch {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path.join(name);
        fs::write(&path, content).unwrap();
        path.display().to_string()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.janitor.wait();
    }
}
