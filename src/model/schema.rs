//! JSON Schemas from utoipa's one derive, put into the shapes that OpenAPI and MCP clients take.

use serde_json::{Map, Value, json};
use utoipa::ToSchema;

/// The few keys of answers that are left out when there is nothing in them.
const OPTIONAL_KEYS: [(&str, &[&str]); 7] = [
    ("JobCount", &["workspaceId", "type", "status", "errorCode"]),
    ("BulkOutcome", &["done", "jobIds"]),
    ("Answers", &["warning", "warnings"]),
    ("Claimed", &["results"]),
    (
        "ClaimedJob",
        &[
            "concurrencyKey",
            "maxRunningPerKey",
            "traceparent",
            "steps",
            "stepDetails",
            "children",
            "dependencies",
            "feedback",
        ],
    ),
    ("OutputFile", &["withheld"]),
    ("ReportResult", &["code", "children", "callbacks"]),
];

pub fn workspace_property() -> Value {
    json!({"type": "string", "description": "A workspace's id or name. Needed only when the token has several."})
}

/// Merges flattened structs, and marks every key of an answer as required, since keys are always present.
/// Requests are told by their refusal of unknown keys.
pub fn tidy_components(components: &mut Value) {
    let original = components.clone();
    for schema in components.as_object_mut().into_iter().flat_map(Map::values_mut) {
        tidy(schema, &original);
    }
    for (name, optional) in OPTIONAL_KEYS {
        if let Some(Value::Array(required)) = components.pointer_mut(&format!("/{name}/required")) {
            required.retain(|key| !optional.iter().any(|optional| key == optional));
        }
    }
}

fn tidy(schema: &mut Value, components: &Value) {
    if let Some(Value::Array(parts)) = schema.as_object_mut().and_then(|schema| schema.shift_remove("allOf"))
    {
        let resolve = |part: &Value| {
            part["$ref"]
                .as_str()
                .and_then(|name| components.get(name.rsplit('/').next()?))
                .unwrap_or(part)
                .clone()
        };
        schema["type"] = "object".into();
        schema["properties"] = parts
            .iter()
            .map(resolve)
            .filter_map(|part| part["properties"].as_object().cloned())
            .flatten()
            .collect();
    }
    let is_answer = schema["additionalProperties"] != false;
    if let Some(properties) = schema["properties"].as_object().filter(|_| is_answer) {
        schema["required"] = properties.keys().cloned().collect();
    }
    // Null is a `Json` already, so it would fit both choices of "one of".
    let is_json = |choice: &Value| choice["$ref"].as_str().is_some_and(|name| name.ends_with("/Json"));
    for_each_subschema(schema, |part| {
        if part["oneOf"].as_array().is_some_and(|choices| choices.iter().any(is_json)) {
            drop_null(part);
        }
    });
    if let Some(items) = schema.pointer_mut("/properties/items/items") {
        tidy(items, components);
    }
}

/// The schema of `T`, with nothing left to look up.
pub fn of<T: ToSchema>() -> Value {
    let mut named = vec![(T::name().into_owned(), T::schema())];
    T::schemas(&mut named);
    let mut components: Value = named.into_iter().map(|(name, schema)| (name, json!(schema))).collect();
    tidy_components(&mut components);
    let mut schema = components[&*T::name()].clone();
    inline(&mut schema, &components);
    schema
}

/// Replaces each reference with the component that it names. None of Jobdock's own refers to itself.
fn inline(schema: &mut Value, components: &Value) {
    if let Some(keywords) = schema.as_object_mut()
        && let Some(Value::String(reference)) = keywords.shift_remove("$ref")
        && let Some(Value::Object(target)) =
            reference.rsplit('/').next().and_then(|name| components.get(name))
    {
        *keywords = target.clone().into_iter().chain(std::mem::take(keywords)).collect();
        return inline(schema, components);
    }
    for_each_subschema(schema, |part| inline(part, components));
}

pub fn for_each_subschema(schema: &mut Value, mut visit: impl FnMut(&mut Value)) {
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(parts)) => parts.values_mut().for_each(&mut visit),
            ("oneOf" | "anyOf" | "allOf", Value::Array(parts)) => parts.iter_mut().for_each(&mut visit),
            ("items" | "additionalProperties" | "propertyNames", part @ Value::Object(_)) => visit(part),
            _ => {}
        }
    }
}

/// Makes "this or null" plain "this".
pub fn drop_null(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    if let Some(Value::Array(types)) = keywords.get_mut("type") {
        types.retain(|kind| kind != "null");
        if let [only] = &types[..] {
            keywords["type"] = only.clone();
        }
    }
    for choice in ["oneOf", "anyOf"] {
        let Some(Value::Array(options)) = keywords.get_mut(choice) else { continue };
        options.retain(|option| option["type"] != "null");
        if let [Value::Object(only)] = &mut options[..] {
            let only = std::mem::take(only);
            keywords.shift_remove(choice);
            *keywords = only.into_iter().chain(std::mem::take(keywords)).collect();
        }
    }
    if keywords.get("default") == Some(&Value::Null) {
        keywords.shift_remove("default");
    }
}

/// As [`of`], for what a caller writes: optional keys are simply left out.
pub fn of_request<T: ToSchema>() -> Value {
    fn plain(schema: &mut Value) {
        drop_null(schema);
        for_each_subschema(schema, plain);
    }
    let mut schema = of::<T>();
    plain(&mut schema);
    schema
}
