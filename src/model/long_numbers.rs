//! Carries numbers digit for digit through a tree of JSON, which has only 64-bit ones. A number that would come out
//! changed goes through as a string: NUL, which no stored text has, and then the number's own text.

use std::{borrow::Cow, ops::Range};

use serde::Serialize;
use serde_json::{Number, Value, value::RawValue};

use super::{json::Json, json_tokens};

const MARK: &str = r#""\u0000"#;

/// For JSON text that is about to become a tree.
pub fn wrapped(json: &str) -> Cow<'_, str> {
    let would_change = |number: &str| match number.parse::<Number>() {
        Ok(parsed) => parsed.to_string() != number,
        // It is beyond the range of a float, or is no number and is left for the parser to refuse.
        Err(_) => serde_json::from_str::<&RawValue>(number).is_ok(),
    };
    let long = json_tokens::numbers(json).filter(|place| would_change(&json[place.clone()]));
    replaced(json, long, |number| format!("{MARK}{number}\""))
}

/// For JSON text that was written from such a tree.
pub fn unwrapped(json: &str) -> Cow<'_, str> {
    if !json.contains(MARK) {
        return json.into();
    }
    let inside = |string: &str| Some(string.strip_prefix(MARK)?.strip_suffix('"')?.to_owned());
    let is_number = |text: String| json_tokens::numbers(&text).next() == Some(0..text.len());
    let wrappers =
        json_tokens::strings(json).filter(|place| inside(&json[place.clone()]).is_some_and(is_number));
    replaced(json, wrappers, |string| inside(string).unwrap_or_default())
}

fn replaced<'a>(
    json: &'a str,
    places: impl Iterator<Item = Range<usize>>,
    replacement: impl Fn(&str) -> String,
) -> Cow<'a, str> {
    let (mut changed, mut end) = (String::new(), 0);
    for place in places {
        changed += &json[end..place.start];
        changed += &replacement(&json[place.clone()]);
        end = place.end;
    }
    if end == 0 { json.into() } else { (changed + &json[end..]).into() }
}

pub fn read_tree(json: &str) -> serde_json::Result<Value> {
    serde_json::from_str(&wrapped(json))
}

pub fn text_of(tree: &impl Serialize) -> String {
    unwrapped(Json::of(tree).text()).into_owned()
}
