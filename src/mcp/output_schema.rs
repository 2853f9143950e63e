//! Output schemas that every client accepts: one plain object, with no references, no boolean schemas, no lists of
//! types and no choice at the top.

use std::sync::Arc;

use rmcp::model::{JsonObject, object};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::fit;
use crate::model::schema::{self, for_each_subschema};

const UNWANTED: [&str; 4] = ["example", "examples", "description", "format"];

pub fn of<T: ToSchema>() -> Arc<JsonObject> {
    let mut schema = schema::of::<T>();
    if let Value::Array(choices) = &schema["oneOf"] {
        schema = either_of(choices);
    }
    simplify(&mut schema);
    schema["properties"][fit::TRUNCATED] =
        json!({"type": "object", "description": "Present if the answer was cut. Says how to get the rest."});
    object(schema).into()
}

fn simplify(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, _| !UNWANTED.contains(&&**keyword));
    if let Some(Value::Array(types)) = keywords.get("type").cloned() {
        let as_one_of = |kind: Value| match kind == "null" {
            true => json!({"type": "null"}),
            false => keywords.clone().into_iter().chain([("type".to_owned(), kind)]).collect(),
        };
        *keywords = Map::from_iter([("anyOf".to_owned(), types.into_iter().map(as_one_of).collect())]);
    }
    // Two options may both allow null, which `oneOf` would refuse.
    if let Some(options) = keywords.shift_remove("oneOf") {
        keywords.insert("anyOf".into(), options);
    }
    for_each_subschema(schema, simplify);
}

/// One object that any of these objects fits.
fn either_of(choices: &[Value]) -> Value {
    let mut properties = Map::new();
    for (name, property) in choices.iter().filter_map(|choice| choice["properties"].as_object()).flatten() {
        let merged = properties.entry(name).or_insert_with(|| property.clone());
        if merged != property {
            *merged = json!({"anyOf": [merged, property]});
        }
    }
    let in_all = |name: &&String| choices.iter().all(|choice| choice["properties"].get(name).is_some());
    json!({"type": "object", "required": properties.keys().filter(in_all).collect::<Vec<_>>(), "properties": properties})
}
