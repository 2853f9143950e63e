//! Making, starting and stopping the cluster with PostgreSQL's own programs.

use std::{
    fs::{self, DirBuilder, Permissions},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{
            fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown},
            net::UnixStream,
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use nix::{
    fcntl::{OFlag, open},
    sys::stat::Mode,
    unistd::{Uid, User},
};

use super::binaries;

const ROLE: &str = "jobdock";
const SOCKET: &str = ".s.PGSQL.5432";
/// After a crash, the old processes need a moment to go.
const START_PATIENCE: Duration = Duration::from_secs(15);

pub struct Cluster {
    /// Holds `data` and `log`, and belongs to the user that PostgreSQL runs as.
    home: PathBuf,
    pub binaries: PathBuf,
    other_user: Option<OtherUser>,
}

/// PostgreSQL refuses to run as root.
struct OtherUser {
    uid: u32,
    gid: u32,
    /// Inherited by PostgreSQL, which reaches its home through this, as it may not pass through `/root`.
    home: OwnedFd,
}

impl OtherUser {
    fn owning(home: &Path) -> anyhow::Result<Self> {
        if home.metadata()?.uid() == 0 {
            let user = ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok()?);
            let user =
                user.context("as root, Jobdock needs a user named postgres or nobody to run PostgreSQL as")?;
            chown(home, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
        }
        let owner = home.metadata()?;
        Ok(Self { uid: owner.uid(), gid: owner.gid(), home: open(home, OFlag::O_DIRECTORY, Mode::empty())? })
    }
}

impl Cluster {
    pub async fn prepare(data_dir: &Path, given_binaries: Option<&Path>) -> anyhow::Result<Self> {
        let home = data_dir.join("postgres");
        DirBuilder::new().recursive(true).mode(0o700).create(&home)?;
        let other_user = Uid::effective().is_root().then(|| OtherUser::owning(&home)).transpose()?;
        let downloads = if other_user.is_some() {
            "/var/cache/jobdock/postgresql".into()
        } else {
            data_dir.join("postgresql")
        };
        let mut cluster = Self { home, binaries: PathBuf::new(), other_user };

        let made_by = fs::read_to_string(cluster.home.join("data/PG_VERSION"))
            .ok()
            .and_then(|major| major.trim().parse().ok());
        let version_of = |program: &Path| run(cluster.command(program).arg("--version"));
        cluster.binaries = binaries::find(given_binaries, &downloads, made_by, version_of).await?;
        if made_by.is_none() {
            cluster.initialize().context("cannot make the private PostgreSQL cluster")?;
        }
        Ok(cluster)
    }

    /// Made under another name first, so that a cluster cut off halfway is never taken for a whole one.
    fn initialize(&self) -> anyhow::Result<()> {
        let unfinished = self.home.join("unfinished");
        if unfinished.exists() {
            fs::remove_dir_all(&unfinished)?;
        }
        let initdb = |locale: &str| {
            let options = [
                "--username",
                ROLE,
                "--auth-local=trust",
                "--auth-host=reject",
                "--encoding=UTF8",
                "--locale",
                locale,
            ];
            run(self
                .command(&self.binaries.join("initdb"))
                .args(options)
                .arg("--pgdata")
                .arg(self.as_seen("unfinished")))
        };
        // Linux has the first and macOS the second. Either lets search fold the case of any letter.
        initdb("C.UTF-8").or_else(|_| initdb("en_US.UTF-8"))?;
        Ok(fs::rename(unfinished, self.home.join("data"))?)
    }

    pub fn ensure_running(&self) -> anyhow::Result<String> {
        let deadline = Instant::now() + START_PATIENCE;
        loop {
            if let Some(folder) = self.socket_folder().filter(|folder| self.is_ready(folder)) {
                return Ok(format!("postgres:///postgres?host={}&port=5432&user={ROLE}", folder.display()));
            }
            match self.start() {
                Err(cause) if Instant::now() > deadline => {
                    return Err(cause.context(format!(
                        "cannot start PostgreSQL; see {}",
                        self.home.join("log").display()
                    )));
                }
                Err(_) => std::thread::sleep(Duration::from_millis(250)),
                Ok(()) => {}
            }
        }
    }

    fn start(&self) -> anyhow::Result<()> {
        // Not in the data directory, whose path may be too long for a socket.
        let folder = tempfile::Builder::new()
            .prefix("jobdock-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in("/tmp")?;
        if let Some(user) = &self.other_user {
            chown(folder.path(), Some(user.uid), Some(user.gid))?;
        }
        let abandoned = self.socket_folder();
        let settings = format!(
            "-c listen_addresses='' -c port=5432 -c unix_socket_directories={}",
            folder.path().display()
        );
        run(self
            .pg_ctl("start")
            .args(["--timeout=600", "--options", &settings, "--log"])
            .arg(self.as_seen("log")))?;
        let _ = (folder.keep(), abandoned.map(fs::remove_dir_all));
        Ok(())
    }

    pub fn stop(&self) -> anyhow::Result<()> {
        let Some(folder) = self.socket_folder() else { return Ok(()) };
        run(self.pg_ctl("stop").arg("--mode=fast"))?;
        Ok(fs::remove_dir_all(folder)?)
    }

    fn pid_file_line(&self, number: usize) -> Option<String> {
        Some(
            fs::read_to_string(self.home.join("data/postmaster.pid"))
                .ok()?
                .lines()
                .nth(number - 1)?
                .trim()
                .to_owned(),
        )
    }

    /// Only a folder that [`Self::start`] made, since it is removed afterwards.
    fn socket_folder(&self) -> Option<PathBuf> {
        self.pid_file_line(5)
            .filter(|folder| folder.strip_prefix("/tmp/jobdock-").is_some_and(|rest| !rest.contains('/')))
            .map(PathBuf::from)
    }

    fn is_ready(&self, socket_folder: &Path) -> bool {
        self.pid_file_line(8).is_some_and(|status| status == "ready")
            && UnixStream::connect(socket_folder.join(SOCKET)).is_ok()
    }

    /// A path in the home, as PostgreSQL's user can reach it.
    fn as_seen(&self, name: &str) -> PathBuf {
        match &self.other_user {
            Some(user) if cfg!(target_os = "linux") => {
                format!("/proc/self/fd/{}/{name}", user.home.as_raw_fd()).into()
            }
            _ => self.home.join(name),
        }
    }

    fn pg_ctl(&self, action: &str) -> Command {
        let mut command = self.command(&self.binaries.join("pg_ctl"));
        command.args([action, "--wait", "--silent", "--pgdata"]).arg(self.as_seen("data"));
        command
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        // A group of its own keeps Ctrl-C from reaching PostgreSQL before Jobdock has finished with it.
        command.env_clear().env("LC_ALL", "C").current_dir("/").stdin(Stdio::null()).process_group(0);
        if let Some(user) = &self.other_user {
            command.uid(user.uid).gid(user.gid);
        }
        command
    }
}

fn run(command: &mut Command) -> anyhow::Result<String> {
    let output =
        command.output().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
