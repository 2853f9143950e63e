//! About how much memory JSON takes once it is parsed, found without parsing it. `{}` is two bytes on the wire, and
//! hundreds as an item of a batch. Text that is not JSON gets some weight too, and is refused later.

use crate::model::json_tokens::structure;

/// An object of a request may become an item or a report, then a row to be stored, then a statement's argument.
const BYTES_OF_A_RECORD: usize = 768;
const BYTES_OF_A_FIELD: usize = 64;

/// In a `serde_json::Value`, where a list or a map has room for four entries at least, and doubles as it grows.
const BYTES_OF_A_BRANCH: usize = 400;
const BYTES_OF_A_LEAF: usize = 160;

/// Of JSON that is read into a tree.
pub fn tree_weight(json: &[u8]) -> usize {
    let weight = |token: &[u8]| match token {
        b"{" | b"[" => BYTES_OF_A_BRANCH,
        b"," => BYTES_OF_A_LEAF,
        _ => 0,
    };
    json.len() + structure(json).map(weight).sum::<usize>()
}

/// How many levels of the value under this key are taken apart. `None` if it holds further requests.
fn levels_parsed(key: &[u8]) -> Option<usize> {
    match key {
        br#""items""# | br#""children""# | br#""reports""# | br#""job""# => None,
        br#""input""# | br#""result""# | br#""metadata""# | br#""metrics""# => Some(0),
        br#""steps""# => Some(1),
        _ => Some(usize::MAX),
    }
}

/// Of a REST request's structure, apart from its text. Inputs, results and the like stay text, and so add nothing.
pub fn request_weight(json: &[u8]) -> usize {
    struct Field {
        depth: usize,
        deepest_parsed: usize,
    }

    let (mut weight, mut depth) = (0, 0_usize);
    let mut last_string: &[u8] = b"";
    let mut field: Option<Field> = None;
    for token in structure(json) {
        match token {
            b"{" | b"[" => depth += 1,
            b"," | b"}" | b"]" => {
                field.take_if(|field| field.depth == depth);
                depth = depth.saturating_sub(usize::from(token != b","));
            }
            b":" if field.is_none() => {
                field = levels_parsed(last_string)
                    .map(|levels| Field { depth, deepest_parsed: depth.saturating_add(levels) });
            }
            _ => last_string = token,
        }
        let level = depth + usize::from(token == b"{}");
        if field.as_ref().is_none_or(|field| level <= field.deepest_parsed) {
            weight += match token {
                b"{" | b"{}" => BYTES_OF_A_RECORD,
                b"[" => BYTES_OF_A_BRANCH,
                b"," => BYTES_OF_A_FIELD,
                _ => 0,
            };
        }
    }
    weight
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_taken_apart_adds_to_a_requests_weight() {
        let weight = |template: &str, value: &str| request_weight(template.replace('_', value).as_bytes());
        let adds = |template: &str| weight(template, r#"[{}, {"a": "\"{,"}]"#) - weight(template, "0");
        for kept_as_text in [
            r#"{"input": _}"#,
            r#"{"items": [{"ref": "x", "input": _}]}"#,
            r#"{"reports": [{"steps": {"a": _}}]}"#,
        ] {
            assert_eq!(adds(kept_as_text), 0, "{kept_as_text}");
        }
        for taken_apart in [r#"{"items": _}"#, r#"{"input": [], "logs": _}"#, r#"{"options": {"input": _}}"#]
        {
            assert_eq!(adds(taken_apart), BYTES_OF_A_BRANCH + 2 * BYTES_OF_A_RECORD + BYTES_OF_A_FIELD);
        }
    }
}
