//! The private Postgres.

use super::{DataDir, Process, process::Server};
use anyhow::{Context, Result, bail};
use db::Postgres;
use nix::sys::signal::Signal;
use std::{
    fs,
    path::{Path, PathBuf},
};

const OLDEST_VERSION: u32 = 14;
/// Packages keep each version's programs off `PATH`, in a folder under one of these.
const PACKAGE_ROOTS: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/usr", "pgsql-"),
];

pub fn url_of_postgres(sockets: &Path) -> String {
    let host: String = url::form_urlencoded::byte_serialize(sockets.as_os_str().as_encoded_bytes()).collect();
    format!("postgres://tidegate@localhost:5432/postgres?host={host}&sslmode=disable")
}

/// `programs` is the folder with `initdb` and `postgres`, if it is not to be looked for.
pub async fn start_postgres(dir: &DataDir, programs: Option<&Path>) -> Result<(Process, String)> {
    let data = dir.path.join("postgres");
    let made_by = fs::read_to_string(data.join("PG_VERSION")).ok().and_then(|version| version.trim().parse().ok());
    let programs = find_programs(programs, made_by)?;
    if !data.exists() {
        initialise(dir, &programs, &data).await?;
    }
    let socket = dir.sockets.join(".s.PGSQL.5432");
    let _ = fs::remove_file(socket.with_extension("5432.lock"));
    let mut command = dir.command(&programs.join("postgres"));
    command.arg("-D").arg(&data).arg("-c").arg(format!("unix_socket_directories=\"{}\"", dir.sockets.display()));
    // Statements stay out of the log, since they hold users' data.
    let settings = ["port=5432", "listen_addresses=", "log_min_error_statement=panic", "log_checkpoints=off"];
    command.args(settings.into_iter().flat_map(|setting| ["-c", setting]));
    let url = url_of_postgres(&dir.sockets);
    let server = Server { name: "Postgres", socket, pid_file: data.join("postmaster.pid"), stop: Signal::SIGINT };
    let is_ready = async || Postgres::answers_at(&url).await;
    Ok((server.start(dir, command, is_ready).await?, url))
}

/// Works in a new folder and renames it, so that an interrupted first run spoils no later one.
async fn initialise(dir: &DataDir, programs: &Path, data: &Path) -> Result<()> {
    let draft = dir.path.join(format!("postgres.new-{:08x}", rand::random::<u32>()));
    dir.make_private(&draft)?;
    // Anyone who can reach the socket is trusted, and its folder lets in only us.
    let options = ["-U", "tidegate", "-E", "UTF8", "--no-locale", "--auth-local=trust", "--auth-host=reject"];
    let output = dir
        .command(&programs.join("initdb"))
        .arg("-D")
        .arg(&draft)
        .args(options)
        .output()
        .await
        .context("cannot run initdb")?;
    if !output.status.success() {
        bail!("initdb failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(fs::rename(draft, data)?)
}

/// The newest installed, or the version that made the data, since no other can open it.
fn find_programs(given: Option<&Path>, made_by: Option<u32>) -> Result<PathBuf> {
    let packaged = PACKAGE_ROOTS.into_iter().flat_map(|(root, prefix)| {
        let folders = fs::read_dir(root).into_iter().flatten().flatten();
        folders
            .filter(move |folder| folder.file_name().to_string_lossy().starts_with(prefix))
            .map(|folder| folder.path().join("bin"))
    });
    let on_path = which::which("initdb").ok().and_then(|initdb| Some(initdb.canonicalize().ok()?.parent()?.to_owned()));
    let folders: Vec<PathBuf> =
        given.map_or_else(|| on_path.into_iter().chain(packaged).collect(), |given| vec![given.into()]);
    let installed = folders.into_iter().filter_map(|folder| Some((major_version(&folder)?, folder)));
    let usable =
        installed.filter(|(version, _)| made_by.map_or(*version >= OLDEST_VERSION, |made_by| *version == made_by));
    usable.max_by_key(|(version, _)| *version).map(|(_, folder)| folder).with_context(|| {
        let version = made_by.map_or(format!("{OLDEST_VERSION} or newer"), |version| format!("{version}, which made this data,"));
        let place = given.map_or("installed".into(), |folder| format!("in {}", folder.display()));
        format!("Postgres {version} is not {place}. Install it (apt-get install postgresql, or brew install postgresql), or set --database-url")
    })
}

fn major_version(programs: &Path) -> Option<u32> {
    let output = std::process::Command::new(programs.join("postgres")).arg("--version").output().ok()?;
    String::from_utf8_lossy(&output.stdout).split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}
