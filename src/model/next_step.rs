//! A call that a document suggests to its reader.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

/// A suggested MCP call, with arguments that are ready to send.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct NextStep {
    pub tool: String,
    #[schema(value_type = Object)]
    pub arguments: Value,
    pub reason: String,
}

impl NextStep {
    pub(crate) fn new(tool: &str, arguments: Value, reason: &str) -> Self {
        Self { tool: tool.into(), arguments, reason: reason.into() }
    }
}
