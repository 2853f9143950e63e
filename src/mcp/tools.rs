//! The table of tools. Each is one service call.

use std::sync::{Arc, LazyLock};

use super::{
    data_tools, job_tools,
    listing::Impact::*,
    preferences::{Group::*, Preferences},
    schedule_tools,
    tool::{About, Call, Tool},
};
use crate::model::{access::Scope::Read, page::PageRequest};

pub static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    let parts =
        [job_tools::following(), job_tools::acting(), schedule_tools::all(), data_tools::all(), finding()];
    parts.into_iter().flatten().collect()
});

/// The names of the tools outside the groups that the client has picked.
pub fn unlisted(preferences: &Preferences) -> Arc<[&'static str]> {
    TOOLS
        .iter()
        .filter(|tool| !preferences.wants_any(tool.about.groups))
        .map(|tool| tool.about.name)
        .collect()
}

fn finding() -> Vec<Tool> {
    vec![
        Tool::new(
            About {
                name: "list_workspaces",
                title: "List workspaces",
                groups: &[Jobs, Data, Schedules],
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this to see your workspaces and scopes. Stop when there is no nextCursor. Next, if \
                    there are several, pass one as workspaceId.",
            },
            |call: Call<PageRequest>| async move {
                call.service.access.list_workspaces(&call.caller, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "list_job_types",
                title: "List job types",
                groups: &[Jobs, Schedules],
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this to see all that can be run, with each type's inputSchema. Only some types have \
                    a run_ tool of their own. Stop when there is no nextCursor. Next, call submit_job.",
            },
            |call: Call<PageRequest>| async move { call.service.job_types.list(&call.caller, call.request).await },
        ),
    ]
}
