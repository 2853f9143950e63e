//! A command and all that it starts, as one process group.

use std::{io, process::ExitStatus, time::Duration};

use nix::{
    sys::{
        signal::{Signal, killpg},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};
use tokio::{
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    time::{sleep, timeout},
};

use super::Guard;

/// A container's first process may never reap, and a group with a zombie in it is never gone.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_child_subreaper(true);
}

pub struct Process {
    child: Child,
    /// `None` once the group is gone, as its id may then be given to another.
    group: Option<Pid>,
    guard: Guard,
}

impl Process {
    pub fn spawn(
        command: &mut Command,
        guard: Guard,
    ) -> io::Result<(Self, ChildStdin, ChildStdout, ChildStderr)> {
        let mut child = command.process_group(0).spawn()?;
        let group = child.id().map(|id| Pid::from_raw(id as i32)).inspect(|group| guard.watch(*group));
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((Self { child, group, guard }, stdin, stdout, stderr))
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Returns when no process of the group is left.
    pub async fn stop(&mut self, grace: Duration) {
        let Some(group) = self.group else { return };
        let _ = killpg(group, Signal::SIGTERM);
        if timeout(grace, self.gone(group)).await.is_err() {
            let _ = killpg(group, Signal::SIGKILL);
            self.gone(group).await;
        }
        self.guard.forget(group);
        self.group = None;
    }

    async fn gone(&mut self, group: Pid) {
        let _ = self.child.wait().await;
        let any_of_group = Pid::from_raw(-group.as_raw());
        while killpg(group, None).is_ok() {
            if matches!(
                waitpid(any_of_group, Some(WaitPidFlag::WNOHANG)),
                Ok(WaitStatus::StillAlive) | Err(_)
            ) {
                sleep(Duration::from_millis(10)).await;
            }
        }
    }
}
