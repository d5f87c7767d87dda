//! Finds a Rust toolchain that can build for wasm, and runs it.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

const TARGET: &str = "wasm32-unknown-unknown";

pub struct Toolchain {
    cargo: PathBuf,
    /// The `PATH` on which this Cargo finds its own compiler.
    path: OsString,
}

impl Toolchain {
    /// The toolchain of the outer build if it has the target, else the one `scripts/setup` installs.
    pub fn find() -> Option<Self> {
        let path = env::var_os("PATH")?;
        if has_target(Path::new(&env::var_os("RUSTC")?)) {
            return Some(Self { cargo: env::var_os("CARGO")?.into(), path });
        }
        let cache = match env::var_os("XDG_CACHE_HOME") {
            Some(cache) if !cache.is_empty() => cache.into(),
            _ => env::home_dir()?.join(".cache"),
        };
        let bin = cache.join("tidegate/wasm-toolchain/bin");
        let path = env::join_paths([bin.clone()].into_iter().chain(env::split_paths(&path))).ok()?;
        has_target(&bin.join("rustc")).then(|| Self { cargo: bin.join("cargo"), path })
    }

    /// Builds the `web` package, and returns the path of its wasm module.
    pub fn compile(&self, workspace: &Path, target_dir: &Path, profile: &str) -> Result<PathBuf> {
        let mut cargo = Command::new(&self.cargo);
        cargo
            .current_dir(workspace)
            .args(["build", "--package", "tidegate-web", "--target", TARGET, "--profile", profile])
            .arg("--target-dir")
            .arg(target_dir)
            .env("PATH", &self.path);
        // These describe the host's build, and would break this one.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("RUSTC") || text.ends_with("RUSTFLAGS") {
                cargo.env_remove(&name);
            }
        }
        let status = cargo.status().context("cannot run Cargo for the dashboard")?;
        ensure!(status.success(), "the dashboard did not compile");
        Ok(target_dir.join(TARGET).join(profile).join("tidegate_web.wasm"))
    }
}

fn has_target(rustc: &Path) -> bool {
    Command::new(rustc)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()
        .is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir())
}
