//! A lease as a worker has it. To the worker it is opaque.

use uuid::Uuid;

use super::id::WorkspaceId;

/// The default is no job's.
#[derive(Clone, Copy, Default)]
pub struct Lease {
    /// As in the job's row.
    pub id: Uuid,
    /// It spares a report the search for its job. A lease from before an upgrade may have none.
    pub workspace: Option<WorkspaceId>,
}

impl Lease {
    pub fn text(id: Uuid, workspace: WorkspaceId) -> String {
        let mut buffer = Uuid::encode_buffer();
        let mut text = String::with_capacity(65);
        text.push_str(id.simple().encode_lower(&mut buffer));
        text.push('.');
        text.push_str(workspace.0.simple().encode_lower(&mut buffer));
        text
    }

    /// `None` if no job can have it.
    pub fn parse(text: &str) -> Option<Self> {
        let (id, workspace) = match text.split_once('.') {
            Some((id, workspace)) => (id, Some(workspace.parse().ok()?)),
            None => (text, None),
        };
        Some(Self { id: id.parse().ok()?, workspace })
    }
}
