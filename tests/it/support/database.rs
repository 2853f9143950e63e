use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, Stdio},
    sync::{Arc, Mutex, Weak},
};

use tempfile::TempDir;

use super::jobdock;

/// Jobdock's private cluster, kept up by a psql that this process feeds. However the tests end, psql then
/// sees the end of its input and the cluster stops.
struct Cluster {
    psql: Mutex<Child>,
}

impl Cluster {
    fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<Cluster>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap();
        running.upgrade().unwrap_or_else(|| {
            // A data directory keeps the version of PostgreSQL that made it.
            let programs = std::env::var("JOBDOCK_POSTGRES_BIN").unwrap_or_default().replace('/', "-");
            let data_dir =
                format!("{}/cluster-{}{programs}", env!("CARGO_TARGET_TMPDIR"), nix::unistd::geteuid());
            let cluster = Arc::new(Self::start(data_dir.as_ref()));
            *running = Arc::downgrade(&cluster);
            cluster
        })
    }

    fn start(data_dir: &Path) -> Self {
        let mut psql = jobdock();
        psql.args(["psql", "--data-dir"]).arg(data_dir).args(["--", "-XAtq", "--set=ON_ERROR_STOP=1"]);
        Self { psql: psql.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap().into() }
    }

    /// Runs the statement, and gives the folder of the cluster's socket.
    fn run(&self, statement: &str) -> String {
        let mut psql = self.psql.lock().unwrap();
        writeln!(psql.stdin.as_mut().unwrap(), "{statement}; show unix_socket_directories;").unwrap();
        let mut folder = String::new();
        BufReader::new(psql.stdout.as_mut().unwrap()).read_line(&mut folder).unwrap();
        assert!(folder.starts_with('/'), "PostgreSQL did not run: {statement}");
        folder.trim().to_owned()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.psql.get_mut().unwrap().wait().unwrap();
    }
}

pub struct Database {
    pub url: String,
    name: String,
    cluster: Arc<Cluster>,
    /// Removed after the cluster in it has stopped.
    _own_folder: Option<TempDir>,
}

impl Database {
    pub fn create() -> Self {
        Self::create_in(Cluster::shared(), None)
    }

    /// In a cluster of its own, where no other test holds a snapshot or has cached plans thrown away.
    pub fn create_alone() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self::create_in(Cluster::start(folder.path()).into(), Some(folder))
    }

    fn create_in(cluster: Arc<Cluster>, own_folder: Option<TempDir>) -> Self {
        let name = format!("test_{}", uuid::Uuid::new_v4().simple());
        let folder = cluster.run(&format!("create database {name}"));
        Self {
            url: format!("postgres:///{name}?host={folder}&user=jobdock"),
            name,
            cluster,
            _own_folder: own_folder,
        }
    }

    /// Refuses new connections and ends the open ones, or lets them in again.
    pub fn set_reachable(&self, reachable: bool) {
        let name = &self.name;
        self.cluster.run(&format!(
            "alter database {name} allow_connections {reachable};
            do $$ begin perform pg_terminate_backend(pid) from pg_stat_activity where datname = '{name}' and not {reachable}; end $$"
        ));
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.cluster.run(&format!("drop database {} with (force)", self.name));
    }
}
