use super::{
    assert_lost, assert_nothing_lost, edited, entries, items,
    schema::{Comparison, Direction, resolved},
};
use crate::support::*;

fn losses(released: &Value, current: &Value) -> Vec<String> {
    let comparison = Comparison { released, current };
    let mut losses = Vec::new();
    // A webhook's request is the server's to write, as an answer is.
    for (section, sent) in [("paths", Direction::Request), ("webhooks", Direction::Answer)] {
        for (path, methods) in entries(&released[section]) {
            for (method, old) in entries(methods) {
                let at = format!("{method} {path}");
                match current[section][path].get(method) {
                    Some(new) => losses.extend(operation_losses(comparison, &at, sent, old, new)),
                    None => losses.push(format!("{at} is gone")),
                }
            }
        }
    }
    losses
}

fn operation_losses(
    comparison: Comparison,
    at: &str,
    sent: Direction,
    old: &Value,
    new: &Value,
) -> Vec<String> {
    let changed = ["operationId", "security"].into_iter().filter(|key| old[key] != new[key]);
    let mut losses: Vec<_> = changed.map(|key| format!("{at} changed its {key}")).collect();
    losses.extend(parameter_losses(
        comparison,
        at,
        sent,
        items(&old["parameters"]),
        items(&new["parameters"]),
    ));

    let (old_body, new_body) = (&old["requestBody"], &new["requestBody"]);
    if new_body["required"] == true && old_body["required"] != true {
        losses.push(format!("{at} now requires a body"));
    }
    losses.extend(content_losses(comparison, &format!("{at} body"), sent, old_body, new_body));

    for (status, was) in entries(&old["responses"]) {
        let at = format!("{at} {status}");
        match new["responses"].get(status) {
            Some(is) => losses.extend(content_losses(comparison, &at, Direction::Answer, was, is)),
            None => losses.push(format!("{at} is gone")),
        }
    }
    losses
}

fn parameter_losses(
    comparison: Comparison,
    at: &str,
    sent: Direction,
    old: &[Value],
    new: &[Value],
) -> Vec<String> {
    let same = |one: &Value, other: &Value| one["name"] == other["name"] && one["in"] == other["in"];
    let place = |parameter: &Value| format!("{at} {}.{}", text(&parameter["in"]), text(&parameter["name"]));
    let mut losses = Vec::new();
    for was in old {
        match new.iter().find(|is| same(was, is)) {
            Some(is) => losses.extend(comparison.losses(&place(was), sent, &was["schema"], &is["schema"])),
            None => losses.push(format!("{} is gone", place(was))),
        }
    }
    let (more, fewer, loss) = match sent {
        Direction::Request => (new, old, "is now required"),
        Direction::Answer => (old, new, "is no longer always there"),
    };
    for parameter in more.iter().filter(|parameter| parameter["required"] == true) {
        if !fewer.iter().any(|other| same(parameter, other) && other["required"] == true) {
            losses.push(format!("{} {loss}", place(parameter)));
        }
    }
    losses
}

fn content_losses(
    comparison: Comparison,
    at: &str,
    direction: Direction,
    old: &Value,
    new: &Value,
) -> Vec<String> {
    let (old, new) = (resolved(comparison.released, old), resolved(comparison.current, new));
    let compare = |(media_type, was): (&String, &Value)| match new["content"].get(media_type) {
        Some(is) => comparison.losses(at, direction, &was["schema"], &is["schema"]),
        None => vec![format!("{at} lost {media_type}")],
    };
    entries(&old["content"]).flat_map(compare).collect()
}

#[test]
fn the_openapi_document_keeps_all_that_was_released() {
    let current = serde_json::from_str(&stdout(jobdock().arg("openapi").output().unwrap())).unwrap();
    for release in Release::all() {
        assert_nothing_lost(losses(&release.json("openapi.json"), &current));
    }
}

#[test]
fn a_lost_or_stricter_operation_is_noticed() {
    let released: Value = Release::numbered(1).json("openapi.json");
    let required = json!([{"name": "tenant", "in": "query", "required": true}]);
    for (pointer, value, expected) in [
        ("/paths/~1v1~1batches", Value::Null, "post /v1/batches is gone"),
        ("/paths/~1v1~1jobs/get", Value::Null, "get /v1/jobs is gone"),
        ("/paths/~1v1~1jobs/get/operationId", json!("jobs"), "changed its operationId"),
        ("/paths/~1v1~1jobs/get/security", json!([{"token": ["admin"]}]), "changed its security"),
        ("/paths/~1v1~1jobs/get/parameters", json!([]), "query.cursor is gone"),
        ("/paths/~1v1~1jobs/get/parameters", required, "query.tenant is now required"),
        ("/paths/~1v1~1jobs/get/requestBody", json!({"required": true}), "now requires a body"),
        ("/paths/~1v1~1jobs/post/responses/202", Value::Null, "post /v1/jobs 202 is gone"),
        ("/components/responses/Problem404/content", json!({}), "404 lost application/problem+json"),
        ("/webhooks/spec.ready", Value::Null, "post spec.ready is gone"),
    ] {
        assert_lost(losses(&released, &edited(&released, pointer, value)), expected);
    }
}

fn losses_after(schema_pointer: &str, value: Value) -> Vec<String> {
    let released: Value = Release::numbered(1).json("openapi.json");
    losses(&released, &edited(&released, &format!("/components/schemas/{schema_pointer}"), value))
}

#[test]
fn a_schema_that_breaks_a_caller_is_noticed() {
    let outcomes = json!(["ok", "cancel_requested", "lease_lost", "invalid", "later"]);
    for (pointer, value, expected) in [
        ("Job/properties/stage", Value::Null, "202.stage is gone"),
        ("JobEvent/properties/result", Value::Null, "body.data.result is gone"),
        ("BatchItem/properties/ref", Value::Null, "body.items[].ref is gone"),
        ("Job/properties/attempt/type", json!("string"), r#"attempt lost the type "integer""#),
        ("Job/properties/attempt/type", json!(["integer", "null"]), r#"attempt gained the type "null""#),
        ("Job/required", json!(["jobId"]), "status is no longer always there"),
        ("SubmitJob/required", json!(["type", "input"]), "body.input is now required"),
        ("Name/maxLength", json!(100), "narrowed its maxLength to 100"),
        ("Priority/minimum", json!(0), "narrowed its minimum to 0"),
        ("Claim/properties/types/maxItems", json!(5), "narrowed its maxItems to 5"),
        ("Name/pattern", json!("^[a-z]+$"), "narrowed its pattern"),
        ("Name/enum", json!(["a"]), "now takes only listed values"),
        ("OnError/enum", json!(["continue"]), r#"onError lost the value "abort""#),
        ("Outcome/enum", outcomes, r#"outcome gained the value "later""#),
        ("ReleaseStatus/enum", Value::Null, "releaseStatus no longer lists its values"),
    ] {
        assert_lost(losses_after(pointer, value), expected);
    }
}

#[test]
fn additions_wider_bounds_and_new_wording_are_no_loss() {
    for (pointer, value) in [
        ("Job/properties/colour", json!({"type": "string"})),
        ("SubmitJob/properties/colour", json!({"type": "string"})),
        ("SubmitJob/required", json!([])),
        ("Name/maxLength", json!(1000)),
        ("OnError/enum", json!(["continue", "abort", "pause"])),
        ("Job/description", json!("In other words.")),
        ("Job/properties/stage", json!({"oneOf": [{"type": "null"}, {"type": "string"}]})),
    ] {
        assert_nothing_lost(losses_after(pointer, value));
    }
}
