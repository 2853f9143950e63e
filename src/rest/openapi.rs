//! The OpenAPI document: what utoipa derives from the routes, plus what holds for all of them.

use serde_json::{Value, json};
use strum::VariantArray;
use utoipa::OpenApi;

use crate::model::{
    arguments::WORKSPACE_KEY,
    error::Problem,
    job_request::Until,
    scalar::{Count, Limit, Name, Time, Wait},
    schema,
    webhook::{Event, EventType},
};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Jobdock",
        description = "Submit slow work, let workers do it, hold results for a person's release, and learn \
            the outcome without polling. Errors are RFC 9457 problems with a stable `code`."
    ),
    components(schemas(Problem, Event, Count, Limit, Name, Time, Until, Wait))
)]
struct Base;

const PROBLEMS: [(&str, &str); 10] = [
    ("400", "The request is malformed, or needs a workspace"),
    ("401", "The token or link is missing, invalid, expired or revoked"),
    ("403", "The caller lacks a scope, or the data is held"),
    ("404", "It does not exist, has expired, or is in another's workspace"),
    ("408", "The body did not arrive in time"),
    ("409", "It is not in a state that allows this"),
    ("413", "Something is larger than its limit"),
    ("422", "The request is well formed, but cannot be carried out"),
    ("429", "The workspace is at a limit; see Retry-After"),
    ("503", "The database is away or the server is overloaded; see Retry-After"),
];

/// openapi-generator works out Python types for routes only. Unless a webhook's arguments state theirs
/// under this key, it writes empty annotations, and the whole client fails to import.
const PYTHON_TYPE: &str = "x-py-typing";

pub fn openapi_json() -> String {
    let mut document = json!(Base::openapi().merge_from(super::api().into_openapi()));
    schema::tidy_components(&mut document["components"]["schemas"]);

    let mut bodies = Vec::new();
    for (path, item) in entries(&mut document["paths"]) {
        for (method, operation) in entries(item) {
            complete_operation(path, method, operation);
            // A link has its workspace in it, and a callback's body is any JSON.
            bodies.extend(take_body_name(operation).filter(|_| !path.contains("{link}")));
        }
    }
    for name in bodies {
        document["components"]["schemas"][name]["properties"][WORKSPACE_KEY] = schema::workspace_property();
    }
    let problem = json!({"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}});
    document["components"]["responses"] = PROBLEMS
        .iter()
        .map(|(status, meaning)| {
            (format!("Problem{status}"), json!({"description": meaning, "content": problem}))
        })
        .collect();
    document["components"]["securitySchemes"] = json!({"token": {
        "type": "http", "scheme": "bearer", "bearerFormat": "JWT",
        "description": "From `jobdock token create`, or from the OIDC issuer. Each operation lists the scope that it needs."
    }});
    document["webhooks"] = EventType::VARIANTS.iter().map(webhook).collect();
    format!("{document:#}\n")
}

fn entries(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}

fn complete_operation(path: &str, method: &str, operation: &mut Value) {
    let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
    // A query has no null.
    parameters.iter_mut().for_each(|parameter| schema::drop_null(&mut parameter["schema"]));
    let in_path = path.split(['{', '}']).nth(1);
    if let Some(name) = in_path {
        let schema = match name.ends_with("Id") && name != WORKSPACE_KEY {
            true => json!({"type": "string", "format": "uuid"}),
            false => json!({"type": "string"}),
        };
        parameters.insert(0, json!({"name": name, "in": "path", "required": true, "schema": schema}));
    }
    if !matches!(in_path, Some("link" | WORKSPACE_KEY)) {
        let schema = schema::workspace_property();
        parameters.push(json!({"name": WORKSPACE_KEY, "in": "query", "description": schema["description"], "schema": {"type": "string"}}));
    }
    operation["parameters"] = parameters.into();

    for (_, response) in entries(&mut operation["responses"]) {
        if response["description"].as_str().is_none_or(str::is_empty) {
            response["description"] = "Success".into();
        }
    }
    let has_body = !matches!(method, "get" | "delete");
    for (status, _) in
        PROBLEMS.iter().filter(|(status, _)| has_body || !["408", "413", "422"].contains(status))
    {
        operation["responses"][status] = json!({"$ref": format!("#/components/responses/Problem{status}")});
    }
}

/// The name of the schema of the operation's JSON body. A body may be left out, but may not be null.
fn take_body_name(operation: &mut Value) -> Option<String> {
    let body = operation.pointer_mut("/requestBody/content/application~1json/schema")?;
    schema::drop_null(body);
    Some(body["$ref"].as_str()?.rsplit('/').next()?.to_owned())
}

fn webhook(event: &EventType) -> (String, Value) {
    let name = json!(event).as_str().unwrap_or_default().to_owned();
    let header = |name: &str, description: &str| {
        json!({
            "name": name, "in": "header", "required": true, "description": description,
            "schema": {"type": "string"},
            PYTHON_TYPE: "str"
        })
    };
    let operation = json!({"post": {
        "summary": format!("The {name} event"),
        "operationId": format!("on_{}", name.replace('.', "_")),
        // Not the tag of any route: openapi-generator would write the events over that tag's file of routes.
        "tags": ["Webhook events"],
        "parameters": [
            header("webhook-id", "The same in every attempt. Use it to drop repeats."),
            header("webhook-timestamp", "The time of this attempt, in Unix seconds."),
            header("webhook-signature", "As Standard Webhooks defines it."),
        ],
        "requestBody": {
            "required": true,
            "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Event"}}},
            PYTHON_TYPE: "Event"
        },
        "responses": {"2XX": {"description": "Delivered"}, "410": {"description": "Disables the endpoint"}, "default": {"description": "Retried"}}
    }});
    (name, operation)
}
