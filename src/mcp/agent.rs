//! Who is calling over MCP, and how they like their answers.

use std::sync::Arc;

use rmcp::model::CallToolResult;
use serde::Serialize;
use serde_json::json;

use super::{brief::Brief, fit, preferences::Preferences};
use crate::{
    data::Data,
    model::job::Job,
    queue::{Caller, Service},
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

    pub fn document<Answer: Serialize + Brief>(&self, answer: &Answer) -> serde_json::Value {
        let mut document = json!(answer);
        if let Some(steps) = document.get_mut("nextSteps").and_then(|steps| steps.as_array_mut()) {
            steps.retain(|step| self.unlisted.iter().all(|name| step["tool"] != *name));
        }
        if self.preferences.is_brief {
            Answer::shorten(&mut document);
        }
        document
    }

    /// A job as the answer of a `run_` tool or of a task.
    pub fn job_result(&self, job: &Job) -> CallToolResult {
        let base_url = &self.service.common.settings.public_url;
        CallToolResult::structured(fit::fit(self.document(job), None, base_url, &Default::default()))
    }
}
