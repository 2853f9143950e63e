//! Whose share the present task's work comes out of.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Account;
use crate::model::id::WorkspaceId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Payer {
    Workspace(WorkspaceId),
    /// The callers who reach the same several workspaces, until a call is found to concern one of them.
    Group(u64),
    /// The server's own tasks, and a request whose caller is not known yet.
    Server,
}

pub(super) enum Work {
    Request(Account),
    Background(Payer),
}

tokio::task_local! {
    pub(super) static WORK: Work;
}

impl Payer {
    /// `None` stands for every workspace.
    pub fn reaching(workspaces: Option<&[WorkspaceId]>) -> Self {
        if let Some(&[only]) = workspaces {
            return Self::Workspace(only);
        }
        let mut hasher = DefaultHasher::new();
        workspaces.hash(&mut hasher);
        Self::Group(hasher.finish())
    }

    pub fn current() -> Self {
        let payer = WORK.try_with(|work| match work {
            Work::Request(account) => account.payer(),
            Work::Background(payer) => *payer,
        });
        payer.unwrap_or(Self::Server)
    }

    pub fn workspace(self) -> Option<WorkspaceId> {
        if let Self::Workspace(workspace) = self { Some(workspace) } else { None }
    }

    /// Runs `work` out of this payer's share of the connections. Its memory is not counted.
    pub fn run<T>(self, work: impl Future<Output = T>) -> impl Future<Output = T> {
        WORK.scope(Work::Background(self), work)
    }
}
