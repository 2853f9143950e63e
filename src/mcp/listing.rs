//! A tool as `tools/list` gives it.

use std::sync::Arc;

use rmcp::model::{self, JsonObject, ToolAnnotations};
use serde_json::Value;

use super::preferences::Preferences;

/// What a tool does to the world, for its annotations.
#[derive(Clone, Copy, PartialEq)]
pub enum Impact {
    Reads,
    Adds,
    /// Adds, but only once however often it is called.
    AddsOnce,
    /// Ends or overwrites something, to the same effect however often it is called.
    Overrides,
    /// Runs a job, which may do anything.
    Runs,
}

pub struct Listing<'a> {
    pub name: &'a str,
    pub title: &'a str,
    pub description: &'a str,
    pub impact: Impact,
    pub input: Value,
    pub output: &'a Arc<JsonObject>,
}

impl Listing<'_> {
    pub fn for_client(self, preferences: &Preferences) -> model::Tool {
        use Impact::*;
        let Self { name, title, description, impact, input, output } = self;
        let tool = model::Tool::new(name.to_owned(), description.to_owned(), model::object(input));
        if preferences.is_brief {
            // Only what a host goes by when it decides whether to ask its user. No hint stands for the worst case.
            return match impact {
                Reads => tool.with_annotations(ToolAnnotations::new().read_only(true)),
                Adds | AddsOnce => tool.with_annotations(ToolAnnotations::new().destructive(false)),
                Overrides | Runs => tool,
            };
        }
        let annotations = ToolAnnotations::with_title(title)
            .read_only(impact == Reads)
            .destructive(matches!(impact, Overrides | Runs))
            .idempotent(!matches!(impact, Adds | Runs))
            .open_world(impact == Runs);
        tool.with_title(title).with_annotations(annotations).with_raw_output_schema(output.clone())
    }
}
