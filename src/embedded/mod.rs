//! The private PostgreSQL: gives a URL and a guard.
//!
//! It listens only on a socket in a folder that its own user alone can enter. Several Jobdock processes can
//! share it: the first starts it, and the last to leave stops it.

mod binaries;
mod cluster;

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::Write,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use anyhow::Context;

use self::cluster::Cluster;
use crate::auth::{Secret, random_hex};

pub struct Embedded {
    pub url: String,
    pub secret: Secret,
    data_dir: PathBuf,
    cluster: Cluster,
    /// Share-locked by each process that uses the cluster. The kernel lets go for one that is killed.
    in_use: File,
}

impl Embedded {
    /// `binaries` is a folder to take PostgreSQL from, in place of looking for it.
    pub async fn open(data_dir: &Path, binaries: Option<&Path>) -> anyhow::Result<Self> {
        let data_dir = std::path::absolute(data_dir)?;
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&data_dir);
        made.with_context(|| {
            format!("cannot make the data directory {} (JOBDOCK_DATA_DIR)", data_dir.display())
        })?;
        let _alone = take_turn(&data_dir)?;
        let in_use = private_file(&data_dir.join("in-use.lock"))?;
        in_use.lock_shared()?;

        let secret = read_or_make_secret(&data_dir.join("secret"))?;
        let cluster = Cluster::prepare(&data_dir, binaries).await?;
        let url = cluster.ensure_running()?;
        Ok(Self { url, secret, data_dir, cluster, in_use })
    }

    /// The folder with `psql` and the other programs that match the cluster.
    pub fn binaries(&self) -> &Path {
        &self.cluster.binaries
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        let _alone = take_turn(&self.data_dir);
        let is_last = self.in_use.unlock().is_ok() && self.in_use.try_lock().is_ok();
        if is_last && let Err(cause) = self.cluster.stop() {
            tracing::warn!("cannot stop the private PostgreSQL: {cause:#}");
        }
        let _ = self.in_use.unlock();
    }
}

/// Held while starting or stopping, so that one process does not join a cluster that another is stopping.
fn take_turn(data_dir: &Path) -> anyhow::Result<File> {
    let turn = private_file(&data_dir.join("turn.lock"))?;
    turn.lock()?;
    Ok(turn)
}

fn private_file(path: &Path) -> anyhow::Result<File> {
    OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)
        .with_context(|| format!("cannot open {}", path.display()))
}

fn read_or_make_secret(path: &Path) -> anyhow::Result<Secret> {
    let mut file = private_file(path)?;
    if file.metadata()?.len() == 0 {
        file.write_all(random_hex().as_bytes())?;
        file.sync_all()?;
    }
    fs::read_to_string(path)?
        .trim()
        .parse()
        .map_err(anyhow::Error::msg)
        .with_context(|| format!("{} is damaged", path.display()))
}
