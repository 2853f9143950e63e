use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Stdio},
    sync::{Arc, Mutex, Weak},
};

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
            let data_dir = format!("{}/cluster-{}", env!("CARGO_TARGET_TMPDIR"), nix::unistd::geteuid());
            let mut psql = jobdock();
            psql.args(["psql", "--data-dir", &data_dir, "--", "-XAtq", "--set=ON_ERROR_STOP=1"]);
            let cluster = Arc::new(Self {
                psql: psql.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap().into(),
            });
            *running = Arc::downgrade(&cluster);
            cluster
        })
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
}

impl Database {
    pub fn create() -> Self {
        let (cluster, name) = (Cluster::shared(), format!("test_{}", uuid::Uuid::new_v4().simple()));
        let folder = cluster.run(&format!("create database {name}"));
        Self { url: format!("postgres:///{name}?host={folder}&user=jobdock"), name, cluster }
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
