//! Which JSON a `jsonb` column takes without refusing it or dropping part of it.

use super::Number;
use crate::model::{json_survey::Survey, json_tokens};

pub fn is_storable(json: &str) -> bool {
    let survey = serde_json::from_str::<Survey<true>>(json);
    survey.is_ok_and(|survey| survey.path_to_nul.is_none()) && numbers_fit(json)
}

/// The parser reads numbers as floats, and so lets through some that `numeric` cannot hold.
fn numbers_fit(json: &str) -> bool {
    json_tokens::numbers(json).all(|number| Number::read(&json[number], None).is_some())
}
