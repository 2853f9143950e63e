//! Nothing that a release offered is lost. Each comparison gives a list of losses, which must be empty, and has
//! a test that damages the released surface to show that it notices.

mod command_line;
mod mcp;
mod migrations;
mod openapi;
mod operator_sql;
mod schema;

use crate::support::Value;

#[track_caller]
fn assert_nothing_lost(losses: Vec<String>) {
    assert!(losses.is_empty(), "{}", losses.join("\n"));
}

#[track_caller]
fn assert_lost(losses: Vec<String>, expected: &str) {
    assert!(losses.iter().any(|loss| loss.contains(expected)), "no {expected:?} in {losses:#?}");
}

/// None, if it is not an object.
fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// None, if it is not an array.
fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// A copy with the key at this JSON pointer set, or removed if `value` is null.
fn edited(document: &Value, pointer: &str, value: Value) -> Value {
    let mut copy = document.clone();
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let (object, key) = (copy.pointer_mut(parent).unwrap().as_object_mut().unwrap(), key.replace("~1", "/"));
    match value {
        Value::Null => drop(object.remove(&key).unwrap()),
        value => drop(object.insert(key, value)),
    }
    copy
}
