//! Tells whether a request with a used idempotency key is the same one as before.
//!
//! Fingerprints are stored, so that of a request must never change, even when its type gains a field.

use std::collections::BTreeMap;

use aws_lc_rs::digest;
use serde::Serialize;
use serde_json::{Value, value::RawValue};

use crate::{model::json_tokens, queue::prelude::*};

/// Stored fingerprints have these keys even where they were left out, as null. Any other key counts only when given.
const ALWAYS_HASHED_OPTIONS: [&str; 6] =
    ["ref", "metadata", "requiresRelease", "priority", "runAt", "startBy"];
/// The same, in the kinds of request that have them.
const ALWAYS_HASHED: [&str; 6] = ["type", "input", "inputFileIds", "items", "onError", "wait"];

/// Two SHA-256 hashes, of which neither depends on spacing or on the order of keys. The first reads long numbers
/// rounded, and is all that a key stored by version 0.1.0 has. The second keeps every digit.
#[derive(Clone, Debug, PartialEq, sqlx::Type)]
#[sqlx(transparent)]
pub struct Fingerprint(Vec<u8>);

impl Fingerprint {
    /// `None` for a request that cannot be stored anyway, such as one with the number 1e999.
    pub fn of(request: &impl Serialize) -> Result<Option<Self>> {
        let request = Json::of(request);
        let mut hashes = Hashes([(); 2].map(|()| digest::Context::new(&digest::SHA256)));
        match hashes.add_request(&request.0) {
            Ok(()) => Ok(Some(Self(hashes.0.map(|hash| hash.finish().as_ref().to_vec()).concat()))),
            Err(Unhashed::NotStorable(_)) => Ok(None),
            Err(Unhashed::Refused(refusal)) => Err(refusal),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
enum Unhashed {
    NotStorable(#[from] serde_json::Error),
    Refused(#[from] Error),
}

/// They take the request as compact JSON with sorted keys. Only one field is a tree at a time.
struct Hashes([digest::Context; 2]);

impl Hashes {
    fn add(&mut self, text: &str) {
        self.0.iter_mut().for_each(|hash| hash.update(text.as_bytes()));
    }

    /// Also for an item of a batch.
    fn add_request(&mut self, request: &RawValue) -> Result<(), Unhashed> {
        let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(request.get())?;
        fields.retain(|key, value| value.get() != "null" || ALWAYS_HASHED.contains(&key.as_str()));
        for option in ALWAYS_HASHED_OPTIONS {
            fields.entry(option.into()).or_insert(RawValue::NULL);
        }
        self.add("{");
        for (place, (key, value)) in fields.into_iter().enumerate() {
            self.add(&format!("{}\"{key}\":", if place > 0 { "," } else { "" }));
            if key == "items" { self.add_items(value)? } else { self.add_value(value.get())? }
        }
        self.add("}");
        Ok(())
    }

    fn add_items(&mut self, items: &RawValue) -> Result<(), Unhashed> {
        self.add("[");
        for (place, item) in serde_json::from_str::<Vec<&RawValue>>(items.get())?.into_iter().enumerate() {
            self.add(if place > 0 { "," } else { "" });
            self.add_request(item)?;
        }
        self.add("]");
        Ok(())
    }

    fn add_value(&mut self, json: &str) -> Result<(), Unhashed> {
        let _tree = budget::reserve(budget::tree_weight(json.as_bytes()))?;
        for (hash, json) in self.0.iter_mut().zip([json, &with_numbers_quoted(json)]) {
            let mut value: Value = serde_json::from_str(json)?;
            value.sort_all_objects();
            hash.update(value.to_string().as_bytes());
        }
        Ok(())
    }
}

/// Turns each number in valid JSON into a string, which serde_json cannot round.
fn with_numbers_quoted(json: &str) -> String {
    let mut quoted = String::with_capacity(json.len());
    let mut copied = 0;
    for number in json_tokens::numbers(json) {
        quoted.extend([&json[copied..number.start], "\"", &one_spelling(&json[number.clone()]), "\""]);
        copied = number.end;
    }
    quoted + &json[copied..]
}

/// Writes `1.50`, `0.15e1` and `150E-2` all as `15e-1`.
fn one_spelling(number: &str) -> String {
    let (decimal, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let sign = if decimal.starts_with('-') { "-" } else { "" };
    let decimal = decimal.trim_start_matches('-');
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
    let digits = format!("{whole}{fraction}");
    let digits = digits.trim_start_matches('0');
    let significant = digits.trim_end_matches('0');
    let shift = (digits.len() - significant.len()) as i64 - fraction.len() as i64;
    match exponent.parse::<i32>() {
        _ if significant.is_empty() => "0".to_owned(),
        Ok(exponent) => format!("{sign}{significant}e{}", i64::from(exponent) + shift),
        Err(_) => number.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn of(json: &str) -> Fingerprint {
        Fingerprint::of(&serde_json::from_str::<Json>(json).unwrap()).unwrap().unwrap()
    }

    #[test]
    fn a_new_field_counts_only_when_it_is_given() {
        let before = of(r#"{"ref": null, "items": [{"input": {"a": null}}]}"#);
        assert_eq!(
            before,
            of(r#"{"ref": null, "new": null, "items": [{"input": {"a": null}, "new": null}]}"#)
        );
        assert_ne!(before, of(r#"{"ref": null, "items": [{"input": {"a": null}, "new": 1}]}"#));
        assert_ne!(before, of(r#"{"ref": null, "items": [{"input": {}}]}"#));
    }

    #[test]
    fn digits_in_strings_are_left_as_they_are() {
        assert_eq!(
            with_numbers_quoted(r#"["1.0\"2\\", -1.0, true, "é3"]"#),
            r#"["1.0\"2\\", "-1e0", true, "é3"]"#
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_digit_counts_and_no_spelling_does(whole in "-?[1-9][0-9]{0,30}", fraction in "[0-9]{0,30}") {
            let request = |number: String| of(&format!(r#"{{"input": {number}}}"#));
            let plain = request(format!("{whole}.{fraction}1"));
            prop_assert_eq!(&plain, &request(format!("{whole}.{fraction}100")));
            prop_assert_eq!(&plain, &request(format!("{whole}{fraction}1E-{}", fraction.len() + 1)));
            prop_assert_ne!(&plain, &request(format!("{whole}.{fraction}2")));
        }
    }
}
