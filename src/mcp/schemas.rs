//! Tool schemas that every client accepts: one plain object, with no references, no boolean schemas, no lists
//! of types and no choice at the top.

use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::fit;
use crate::model::schema::{self, drop_null, for_each_subschema};

/// What is left out at the top is still enforced by the service.
pub fn input(mut schema: Value) -> Value {
    fn simplify(schema: &mut Value) {
        drop_null(schema);
        plain(schema, &["example", "examples"]);
        for_each_subschema(schema, simplify);
    }
    simplify(&mut schema);
    let kept = ["properties", "required", "additionalProperties"];
    let mut top = json!({"type": "object", "properties": {}});
    for (keyword, value) in kept.into_iter().filter_map(|keyword| Some((keyword, schema.get(keyword)?))) {
        top[keyword] = value.clone();
    }
    top
}

pub fn output<T: ToSchema>() -> Value {
    fn simplify(schema: &mut Value) {
        plain(schema, &["example", "examples", "description", "format"]);
        for_each_subschema(schema, simplify);
    }
    let mut schema = schema::of::<T>();
    if let Value::Array(choices) = &schema["oneOf"] {
        schema = either_of(choices);
    }
    simplify(&mut schema);
    schema["properties"][fit::TRUNCATED] =
        json!({"type": "object", "description": "Present if the answer was cut. Says how to get the rest."});
    schema
}

fn plain(schema: &mut Value, unwanted: &[&str]) {
    if schema.is_boolean() {
        *schema = if *schema == true { json!({}) } else { json!({"not": {}}) };
    }
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, value| {
        !unwanted.contains(&&**keyword)
            && (keyword != "format" || !value.as_str().is_some_and(|name| name.starts_with("int")))
    });
    if let Some(Value::Array(types)) = keywords.get("type").cloned() {
        let description = keywords.shift_remove("description");
        let as_one_of = |kind: Value| match kind == "null" {
            true => json!({"type": "null"}),
            false => keywords.clone().into_iter().chain([("type".to_owned(), kind)]).collect(),
        };
        *keywords = Map::from_iter([("anyOf".to_owned(), types.into_iter().map(as_one_of).collect())]);
        keywords.extend(description.map(|text| ("description".to_owned(), text)));
    }
    // Two options may both allow null, which `oneOf` would refuse.
    if let Some(options) = keywords.shift_remove("oneOf") {
        keywords.insert("anyOf".into(), options);
    }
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
