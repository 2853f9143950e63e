//! From a [`Shape`] to a schema that every host accepts. `docs/use/mcp-hosts.md` has the rules, and who needs each.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::shape::{Kind, Shape, Variant};

pub const DEEPEST_LEVEL: usize = 6;
const LONGEST_DESCRIPTION: usize = 1_024;

#[derive(Clone, Copy)]
pub struct Writer {
    /// What lies deeper is given only its type.
    pub levels: usize,
}

impl Writer {
    /// Hosts refuse a choice at the top, and Jobdock reads a null as an argument left out.
    pub fn arguments(self, object: &Variant) -> Value {
        let mut schema = self.variant(Kind::Object, object, Vec::new());
        schema.shift_remove("description");
        schema.entry("properties").or_insert(json!({}));
        schema.into()
    }

    /// `None` if it allows nothing but null.
    fn shape(self, shape: &Shape) -> Option<Value> {
        let default = shape.default.as_ref().map(|value| format!("(default: {value})"));
        // Nothing may stand beside `anyOf`, so its first option has the description.
        let mut sentences = Vec::from_iter(shape.description.clone().into_iter().chain(default));
        let mut options: Vec<Value> = (shape.meant().filter(|(kind, _)| *kind != Kind::Null))
            .map(|(kind, variant)| self.variant(kind, variant, std::mem::take(&mut sentences)).into())
            .collect();
        if options.len() > 1 { Some(json!({"anyOf": options})) } else { options.pop() }
    }

    fn variant(self, kind: Kind, variant: &Variant, mut sentences: Vec<String>) -> Map<String, Value> {
        let mut schema = Map::new();
        schema
            .insert("type".into(), if variant.is_whole { "integer".into() } else { kind.to_string().into() });

        for (keyword, value) in &variant.rules {
            if is_accepted(keyword, value) {
                schema.insert(keyword.clone(), value.clone());
            } else {
                sentences.push(format!("({keyword}: {value})"));
            }
        }
        if let Some(values) = &variant.values {
            let words: Option<IndexSet<_>> =
                values.iter().map(|value| value.as_str().filter(|word| !word.is_empty())).collect();
            match words {
                Some(words) => drop(schema.insert("enum".into(), words.into_iter().collect())),
                None => sentences.push(format!("(one of: {})", json!(values))),
            }
        }
        match kind {
            Kind::Object => schema.extend(self.properties(variant)),
            Kind::Array => drop(schema.insert("items".into(), self.items(variant))),
            _ => {}
        }
        if !sentences.is_empty() {
            schema.insert("description".into(), cut(&sentences.join(" "), LONGEST_DESCRIPTION).into());
        }
        schema
    }

    fn deeper(self) -> Option<Self> {
        Some(Self { levels: self.levels.checked_sub(1)? })
    }

    fn properties(self, object: &Variant) -> Map<String, Value> {
        let listed = |(name, shape): (&String, _)| Some((name.clone(), self.deeper()?.shape(shape)?));
        let properties: Map<_, _> = object.properties.iter().filter_map(listed).collect();
        let required: Vec<_> = object.required.iter().filter(|name| properties.contains_key(*name)).collect();
        let mut keywords = Map::new();
        keywords.extend((!properties.is_empty()).then(|| ("properties".into(), properties.into())));
        keywords.extend((!required.is_empty()).then(|| ("required".into(), json!(required))));
        keywords
    }

    /// Every array needs `items` with a type, so arrays of anything must end somewhere.
    fn items(self, array: &Variant) -> Value {
        let known = array.items.as_ref().zip(self.deeper()).and_then(|(items, deeper)| deeper.shape(items));
        known.unwrap_or_else(|| {
            json!({"anyOf": [{"type": "object"}, {"type": "string"}, {"type": "number"}, {"type": "boolean"}]})
        })
    }
}

/// Any other rule is told in the description.
fn is_accepted(keyword: &str, value: &Value) -> bool {
    match keyword {
        "minimum" | "maximum" => value.is_number(),
        "minLength" | "maxLength" | "minItems" | "maxItems" => value.is_u64(),
        "format" => value == "date-time",
        _ => false,
    }
}

pub fn is_accepted_name(argument: &str) -> bool {
    argument.len() <= 64
        && argument.starts_with(|first: char| !first.is_ascii_digit())
        && argument.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub fn cut(text: &str, most_characters: usize) -> String {
    match text.chars().nth(most_characters) {
        Some(_) => text.chars().take(most_characters - 1).chain(['…']).collect(),
        None => text.into(),
    }
}
