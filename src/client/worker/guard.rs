//! A second process that kills the worker's commands if the worker dies, as by SIGKILL.
//!
//! The worker tells it of each process group on a pipe: the id when it starts, and the id negated when it is gone. The
//! pipe closes however the worker ends.

use std::{
    collections::HashSet,
    io::{self, BufRead, Write},
    os::unix::process::CommandExt,
    process::{ChildStdin, Command, Stdio},
    sync::Arc,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

/// The hidden subcommand that calls [`keep_watch`].
pub const GUARD_COMMAND: &str = "guard-commands";

#[derive(Clone)]
pub struct Guard(Arc<ChildStdin>);

impl Guard {
    pub fn start() -> io::Result<Self> {
        // In a group of its own, so that a signal to the worker's does not take both.
        let mut guard = Command::new(std::env::current_exe()?)
            .arg(GUARD_COMMAND)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()?;
        Ok(Self(Arc::new(guard.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?)))
    }

    pub(super) fn watch(&self, group: Pid) {
        self.tell(group.as_raw());
    }

    pub(super) fn forget(&self, group: Pid) {
        self.tell(-group.as_raw());
    }

    fn tell(&self, number: i32) {
        // A service manager may have stopped the guard first, and then it stops the commands too.
        let _ = self.0.as_ref().write_all(format!("{number}\n").as_bytes());
    }
}

/// The guard's own side.
pub fn keep_watch(pipe: impl BufRead) {
    let mut groups = HashSet::new();
    for number in pipe.lines().map_while(|line| line.ok()?.parse::<i32>().ok()) {
        if number > 1 {
            groups.insert(number);
        } else {
            groups.remove(&number.saturating_neg());
        }
    }
    for group in groups {
        let _ = killpg(Pid::from_raw(group), Signal::SIGKILL);
    }
}
