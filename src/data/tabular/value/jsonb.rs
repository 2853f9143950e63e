//! Which JSON a `jsonb` column takes without refusing it or dropping part of it.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::Number;
use crate::model::json_tokens;

pub fn is_storable(json: &str) -> bool {
    serde_json::from_str::<Storable>(json).is_ok() && numbers_fit(json)
}

/// The parser reads numbers as floats, and so lets through some that `numeric` cannot hold.
fn numbers_fit(json: &str) -> bool {
    json_tokens::numbers(json).all(|number| Number::read(&json[number], None).is_some())
}

/// Any JSON value without a NUL or a repeated key.
struct Storable;

impl<'de> Deserialize<'de> for Storable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Storable)
    }
}

impl<'de> Visitor<'de> for Storable {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        if text.contains('\0') { Err(E::custom("NUL")) } else { Ok(self) }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Self, A::Error> {
        while elements.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut keys = std::collections::BTreeSet::new();
        while let Some((key, Storable)) = entries.next_entry::<String, Self>()? {
            if key.contains('\0') || !keys.insert(key) {
                return Err(A::Error::custom("NUL or repeated key"));
            }
        }
        Ok(self)
    }
}
