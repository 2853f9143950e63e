//! What a client asks for outside its messages: in the query of its URL, and in `Accept`.

use axum::http::{HeaderValue, header::ACCEPT, request::Parts};
use strum::VariantArray;

use crate::model::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Group {
    Jobs,
    Run,
    Data,
    Schedules,
}

#[derive(Clone)]
pub struct Preferences {
    pub is_brief: bool,
    groups: Vec<Group>,
    /// It can read a stream of events, in which notifications come before the answer.
    pub reads_events: bool,
}

impl Preferences {
    /// Also widens `Accept` for a client that takes only JSON, as rmcp would refuse it.
    pub fn take_from(parts: &mut Parts) -> Result<Self> {
        let accepted: Vec<_> =
            parts.headers.get_all(ACCEPT).iter().filter_map(|types| types.to_str().ok()).collect();
        let accepted = accepted.join(",").to_lowercase();
        let reads_events = accepted.contains("text/event-stream");
        let reads_json =
            ["application/json", "application/*", "*/*"].iter().any(|json| accepted.contains(json));
        if reads_json || accepted.is_empty() {
            parts.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        }

        let (mut is_brief, mut groups) = (false, Vec::new());
        for (key, value) in form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()) {
            match &*key {
                "brief" => is_brief = read_flag(&value)?,
                "tools" => groups.extend(read_groups(&value)?),
                _ => {}
            }
        }
        let groups = if groups.is_empty() { Group::VARIANTS.into() } else { groups };
        Ok(Self { is_brief, groups, reads_events })
    }

    pub fn wants_any(&self, groups: &[Group]) -> bool {
        groups.iter().any(|group| self.groups.contains(group))
    }
}

fn read_flag(text: &str) -> Result<bool> {
    match &*text.to_lowercase() {
        "true" | "1" | "" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err(Error::invalid("brief", "must be true or false")),
    }
}

fn read_groups(text: &str) -> Result<Vec<Group>> {
    let unknown = |name: &str| {
        Error::invalid("tools", format!("names {name:?}, which is not a group of tools"))
            .with_choices(Group::VARIANTS.iter().map(Group::to_string).collect())
    };
    let names = text.split(',').map(str::trim).filter(|name| !name.is_empty());
    names.map(|name| name.parse().map_err(|_| unknown(name))).collect()
}
