//! What the checks need to know about a JSON value. It is found while reading, as a tree of the value could take a
//! hundred times the room of its text.

use std::{collections::BTreeSet, fmt};

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// serde_json reads an object that begins with this key as something else, or not at all.
pub const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// Writes the methods of a visitor for the values that are of no interest to it.
macro_rules! pass_over {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<Self::Value, E> {
            Ok(Default::default())
        })*
    };
}
pub(crate) use pass_over;

/// With `UNIQUE_KEYS`, an object that has a key twice fails to be read.
#[derive(Default)]
pub struct Survey<const UNIQUE_KEYS: bool = false> {
    pub depth: usize,
    /// To the first NUL, such as `.names[2]`.
    pub path_to_nul: Option<String>,
    pub has_reserved_key: bool,
}

impl<const UNIQUE_KEYS: bool> Survey<UNIQUE_KEYS> {
    fn of_a_container() -> Self {
        Self { depth: 1, ..Self::default() }
    }

    fn include(&mut self, part: Self, step: fmt::Arguments) {
        self.depth = self.depth.max(part.depth + 1);
        self.has_reserved_key |= part.has_reserved_key;
        if self.path_to_nul.is_none() {
            self.path_to_nul = part.path_to_nul.map(|path| format!("{step}{path}"));
        }
    }
}

impl<'de, const UNIQUE_KEYS: bool> Deserialize<'de> for Survey<UNIQUE_KEYS> {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        value.deserialize_any(Self::default())
    }
}

impl<'de, const UNIQUE_KEYS: bool> Visitor<'de> for Survey<UNIQUE_KEYS> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    fn visit_map<Entries: MapAccess<'de>>(self, mut entries: Entries) -> Result<Self, Entries::Error> {
        let (mut survey, mut keys) = (Self::of_a_container(), BTreeSet::new());
        while let Some((key, value)) = entries.next_entry::<String, Self>()? {
            survey.has_reserved_key |= key == RESERVED_KEY;
            if key.contains('\0') {
                survey.path_to_nul.get_or_insert_default();
            }
            survey.include(value, format_args!(".{key}"));
            if UNIQUE_KEYS && !keys.insert(key) {
                return Err(Error::custom("repeated key"));
            }
        }
        Ok(survey)
    }

    fn visit_seq<Items: SeqAccess<'de>>(self, mut items: Items) -> Result<Self, Items::Error> {
        let (mut survey, mut index) = (Self::of_a_container(), 0_usize);
        while let Some(item) = items.next_element()? {
            survey.include(item, format_args!("[{index}]"));
            index += 1;
        }
        Ok(survey)
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self { path_to_nul: text.contains('\0').then(String::new), ..self })
    }

    pass_over!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));
}
