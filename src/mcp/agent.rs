//! Who is calling over MCP, and how they like their answers.

use std::sync::Arc;

use rmcp::model::{CallToolResult, ContentBlock};
use serde::Serialize;

use super::{
    brief::Brief,
    fit,
    preferences::{Group, Preferences},
};
use crate::{
    budget,
    data::Data,
    model::{
        error::{Error, Result},
        job::Job,
        json::Json,
        long_numbers,
    },
    queue::{Caller, KnownType, Service},
};

#[derive(Clone)]
pub struct Agent {
    pub service: Arc<Service>,
    pub data: Arc<Data>,
    pub caller: Caller,
    pub preferences: Preferences,
    /// The tools that it has not asked for.
    pub unlisted: Arc<[&'static str]>,
}

impl Agent {
    pub fn needs_workspace_argument(&self) -> bool {
        !(self.preferences.is_brief && self.caller.has_one_workspace())
    }

    /// The types that it can run by tools of their own, by name.
    pub async fn tool_types(&self) -> Result<Vec<Arc<KnownType>>> {
        if !self.preferences.wants_any(&[Group::Run]) {
            return Ok(Vec::new());
        }
        self.service.job_types.tool_types(&self.caller).await
    }

    pub fn document<Answer: Serialize + Brief>(&self, answer: &Answer) -> Result<serde_json::Value> {
        let json = Json::of(answer);
        budget::charge(budget::tree_weight(json.text().as_bytes()))?;
        let mut document = long_numbers::read_tree(json.text()).map_err(Error::internal)?;
        if let Some(steps) = document.get_mut("nextSteps").and_then(|steps| steps.as_array_mut()) {
            steps.retain(|step| self.unlisted.iter().all(|name| step["tool"] != *name));
        }
        if self.preferences.is_brief {
            Answer::shorten(&mut document);
        }
        Ok(document)
    }

    /// A job as the answer of a `run_` tool or of a task.
    pub fn job_result(&self, job: &Job) -> Result<CallToolResult> {
        let base_url = &self.service.common.settings.public_url;
        Ok(tool_result(fit::fit(self.document(job)?, None, base_url, &Default::default())))
    }
}

pub fn tool_result(document: serde_json::Value) -> CallToolResult {
    let mut result = CallToolResult::success(vec![ContentBlock::text(long_numbers::text_of(&document))]);
    result.structured_content = Some(document);
    result
}
