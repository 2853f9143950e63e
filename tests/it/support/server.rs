use std::{
    io::{BufRead, BufReader},
    process::{Child, ChildStdout, Command, ExitStatus, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

/// The binary, out of reach of the developer's own settings and `.env`.
pub fn jobdock() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_jobdock"));
    let own = |name: &String| {
        name == "DATABASE_URL"
            || name.starts_with("OTEL_")
            || name.starts_with("AWS_")
            || name.starts_with("JOBDOCK_") && name != "JOBDOCK_POSTGRES_BIN"
    };
    for name in std::env::vars().map(|(name, _)| name).filter(own) {
        command.env_remove(name);
    }
    command.current_dir(env!("CARGO_TARGET_TMPDIR"));
    command
}

pub fn on_database(url: &str) -> Command {
    let mut command = jobdock();
    command.env("DATABASE_URL", url).env("JOBDOCK_SECRET", "a secret that is only for these tests");
    command
}

/// A process that is stopped when this is dropped.
pub struct Running {
    child: Child,
    stdout: BufReader<ChildStdout>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    /// What follows `start` on the next line of stdout that has it.
    pub fn read_after(&mut self, start: &str) -> String {
        let mut lines = (&mut self.stdout).lines().map(Result::unwrap);
        lines
            .find_map(|line| Some(line.split_once(start)?.1.to_owned()))
            .unwrap_or_else(|| panic!("it ended before {start:?}"))
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.child.try_wait().unwrap().is_none() {
            kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
        }
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.child.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop(Signal::SIGTERM);
    }
}

/// As a setting's value, it leaves the server to its default.
pub const UNSET: &str = "(unset)";

pub struct Server {
    pub url: String,
    pub process: Running,
    log: tempfile::NamedTempFile,
}

impl Server {
    pub fn start(database_url: &str, settings: &[(&str, &str)]) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut serve = on_database(database_url);
        serve
            .arg("serve")
            .env("JOBDOCK_LISTEN", "127.0.0.1:0")
            .env("JOBDOCK_LOG", "debug")
            .env("JOBDOCK_POOL_SIZE", "5");
        serve.env("JOBDOCK_WEBHOOK_ALLOW_CIDRS", "127.0.0.1/32").env("JOBDOCK_WEBHOOK_RETRY_SECONDS", "0,0");
        for (name, value) in settings {
            if *value == UNSET {
                serve.env_remove(name)
            } else {
                serve.env(name, value)
            };
        }
        let process = Running::start(serve.stderr(log.reopen().unwrap()));
        let mut server = Self { url: String::new(), process, log };
        server.url = server.process.read_after("listening on ");
        server
    }

    /// The most memory that it has had at once.
    pub fn peak_megabytes(&self) -> u64 {
        self.megabytes("VmHWM:")
    }

    /// The memory that it has now, apart from its program.
    pub fn heap_megabytes(&self) -> u64 {
        self.megabytes("RssAnon:")
    }

    fn megabytes(&self, label: &str) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.child.id())).unwrap();
        let kilobytes = status.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix("kB")).unwrap();
        kilobytes.trim().parse::<u64>().unwrap() / 1_000
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }
}

/// No test may leave an internal error in the log, whether or not a caller saw it.
impl Drop for Server {
    fn drop(&mut self) {
        self.process.stop(Signal::SIGKILL);
        let log = self.log();
        let errors: Vec<_> = log
            .lines()
            .filter(|line| line.contains("ERROR") || line.contains("error:") || line.contains("panicked"))
            .collect();
        match std::thread::panicking() {
            true => eprintln!("{}", errors.join("\n")),
            false => assert!(errors.is_empty(), "the server logged {errors:#?}"),
        }
    }
}
