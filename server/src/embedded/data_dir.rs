//! The folder in which `tidegate up` keeps everything.

use anyhow::{Context, Result, bail};
use nix::unistd::{Uid, User};
use std::{
    fs::{self, File, Permissions, TryLockError},
    io::Write,
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

/// A socket's whole path must fit in about 104 bytes.
const MAX_SOCKET_FOLDER_BYTES: usize = 80;
/// Where the sockets are, or a link to there if that path would be too long.
const SOCKETS: &str = "run";

/// Held by one process at a time.
pub struct DataDir {
    pub path: PathBuf,
    pub sockets: PathBuf,
    /// Postgres refuses to run as root, so root's children run as this user.
    pub(super) owner: Option<User>,
    _lock: File,
}

impl DataDir {
    /// Root's is not under its home, which Postgres's user cannot enter.
    pub fn default_path() -> PathBuf {
        dirs::data_dir().filter(|_| !Uid::effective().is_root()).unwrap_or("/var/lib".into()).join("tidegate")
    }

    /// Where the sockets of the process that holds this folder are.
    pub fn sockets_of(path: &Path) -> Result<PathBuf> {
        path.join(SOCKETS)
            .canonicalize()
            .with_context(|| format!("{} is not a data folder of `tidegate up`", path.display()))
    }

    /// `None` if another process holds it.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let cannot_use = || format!("cannot use the data folder {}", path.display());
        fs::create_dir_all(path).with_context(cannot_use)?;
        let path = path.canonicalize()?;
        let lock = File::create(path.join("lock")).with_context(cannot_use)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked.with_context(cannot_use)?,
        }
        let owner = Uid::effective().is_root().then(unprivileged_user).transpose()?;
        let mut dir = Self { sockets: path.join(SOCKETS), path, owner, _lock: lock };
        dir.let_owner_in()?;
        dir.sockets = dir.socket_folder()?;
        dir.make_private(&dir.sockets)?;
        Ok(Some(dir))
    }

    /// The installation's secret, made on first use.
    pub fn secret(&self) -> Result<String> {
        let (path, draft) = (self.path.join("secret"), self.path.join("secret.new"));
        if !path.exists() {
            let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
            writeln!(file, "{}", crate::random_token())?;
            file.sync_all()?;
            fs::rename(draft, &path)?;
        }
        Ok(fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?.trim().into())
    }

    /// Makes a folder that only the servers' user, and root, can enter.
    pub(super) fn make_private(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        fs::set_permissions(folder, Permissions::from_mode(0o700))?;
        if let Some(owner) = &self.owner {
            nix::unistd::chown(folder, Some(owner.uid), Some(owner.gid))?;
        }
        Ok(())
    }

    fn let_owner_in(&self) -> Result<()> {
        let Some(owner) = &self.owner else { return Ok(()) };
        fs::set_permissions(&self.path, Permissions::from_mode(self.path.metadata()?.mode() | 0o011))?;
        for folder in self.path.ancestors() {
            let metadata = folder.metadata()?;
            let search_bit = match (metadata.uid() == owner.uid.as_raw(), metadata.gid() == owner.gid.as_raw()) {
                (true, _) => 0o100,
                (_, true) => 0o010,
                _ => 0o001,
            };
            if metadata.mode() & search_bit == 0 {
                let (folder, user) = (folder.display(), &owner.name);
                bail!(
                    "Postgres cannot run as root, and its user `{user}` cannot enter {folder}; choose a --data-dir outside that folder, such as /var/lib/tidegate"
                );
            }
        }
        Ok(())
    }

    /// The same as last time if that is still ours, since an orphan may be listening there. A copy of
    /// the data folder has the original's link, and must not take over its sockets.
    fn socket_folder(&self) -> Result<PathBuf> {
        let link = self.path.join(SOCKETS);
        let prefix = format!("/tmp/tidegate-{:.16}-", blake3::hash(self.path.as_os_str().as_encoded_bytes()).to_hex());
        let user = self.owner.as_ref().map_or(Uid::effective(), |owner| owner.uid);
        let is_ours = |folder: &Path| {
            folder.to_string_lossy().starts_with(&prefix)
                && folder.symlink_metadata().is_ok_and(|found| found.is_dir() && found.uid() == user.as_raw())
        };
        match fs::read_link(&link) {
            Ok(folder) if is_ours(&folder) => return Ok(folder),
            Ok(_) => fs::remove_file(&link)?,
            Err(_) => {}
        }
        if link.as_os_str().len() <= MAX_SOCKET_FOLDER_BYTES {
            return Ok(link);
        }
        if link.exists() {
            fs::remove_dir(&link).with_context(|| format!("{} is in the way; move it aside", link.display()))?;
        }
        let folder = PathBuf::from(format!("{prefix}{:016x}", rand::random::<u64>()));
        fs::create_dir(&folder)?;
        std::os::unix::fs::symlink(&folder, link)?;
        Ok(folder)
    }
}

fn unprivileged_user() -> Result<User> {
    let found = ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok().flatten());
    found.context("Postgres cannot run as root, and there is no user `postgres` or `nobody` to run it as")
}
