//! `tools/list`, a page at a time. Jobdock's own tools are on the first, and those of job types follow by name.

use rmcp::model::{ListToolsResult, Tool};
use tokio::task::yield_now;

use super::{agent::Agent, run_tool, tools::TOOLS};
use crate::{
    budget,
    model::{access::Scope, error::Result, json::Json},
};

/// It holds hundreds of tools, which is more than a model can choose from, since some hosts ask for no second page.
const PAGE_BYTES: usize = 2 << 20;
/// To make a whole page in one go would hold up the other requests on this thread.
const TOOLS_PER_TURN: usize = 32;

/// The cursor is the name of the last job type on the page before.
pub async fn page(agent: &Agent, cursor: Option<String>) -> Result<ListToolsResult> {
    let mut types = agent.tool_types().await?;
    types.retain(|known| cursor.as_ref().is_none_or(|last| known.job_type.name > *last));
    if !agent.caller.has_anywhere(Scope::Write) {
        types.clear();
    }

    let mut page = ListToolsResult::default();
    let mut bytes = 0;
    if cursor.is_none() {
        let wanted = TOOLS.iter().filter(|tool| !agent.unlisted.contains(&tool.about.name));
        for tool in wanted.filter(|tool| tool.is_allowed(&agent.caller)) {
            bytes += add(&mut page, tool.listing(agent))?;
        }
    }
    for (place, known) in types.iter().enumerate() {
        bytes += add(&mut page, run_tool::listing(&known.job_type, agent))?;
        if bytes >= PAGE_BYTES && place + 1 < types.len() {
            page.next_cursor = Some(known.job_type.name.clone());
            break;
        }
        if (place + 1).is_multiple_of(TOOLS_PER_TURN) {
            yield_now().await;
        }
    }
    Ok(page)
}

/// Gives the length of the tool's text. Only its input schema is charged for, as all lists share the output schemas.
fn add(page: &mut ListToolsResult, tool: Tool) -> Result<usize> {
    budget::charge(budget::tree_weight(Json::of(&tool.input_schema).text().as_bytes()))?;
    let bytes = Json::of(&tool).text().len();
    page.tools.push(tool);
    Ok(bytes)
}
