//! JSON that Jobdock carries but does not interpret.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{ObjectBuilder, RefOr, Schema, schema::SchemaType},
};

use super::error::{Code, Error, Result};

/// Any JSON value, kept as the text it came in, so that no digit is lost.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(pub(crate) Box<RawValue>);

/// The most that a [`Json`] field may hold, and the setting that says so.
#[derive(Clone, Copy)]
pub(crate) struct JsonLimit {
    pub bytes: usize,
    pub depth: usize,
    pub setting: Option<&'static str>,
}

impl Json {
    pub(crate) fn of(value: &impl Serialize) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("documents have string keys"))
    }

    /// The JSON text.
    pub fn text(&self) -> &str {
        self.0.get()
    }

    /// Reads the value as a `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.text())
    }

    /// Refuses what is too large, too deep or not storable, and gives the parsed value.
    pub(crate) fn check(&self, field: &str, limit: JsonLimit) -> Result<Value> {
        if self.text().len() > limit.bytes {
            let setting = limit.setting.map(|name| format!(" ({name})")).unwrap_or_default();
            let rule = format!("is larger than the limit of {} bytes{setting}", limit.bytes);
            return Err(Error::on_field(Code::TooLarge, field, rule));
        }
        let too_deep = || {
            let rule =
                format!("is nested deeper than the limit of {} levels (JOBDOCK_MAX_JSON_DEPTH)", limit.depth);
            Error::on_field(Code::LimitExceeded, field, rule)
        };
        let value = self.parse::<Value>().map_err(|error| match error.to_string() {
            cause if cause.starts_with("recursion limit") => too_deep(),
            cause => Error::invalid(field, format!("cannot be stored: {cause}")),
        })?;
        if depth(&value) > limit.depth {
            return Err(too_deep());
        }
        // Looked for in the text, as the parsed value has lost the first of two equal keys.
        let spelled_out = without_ascii_escapes(self.text());
        if spelled_out.contains(RESERVED_KEY) {
            return Err(Error::invalid(field, format!("must not have the reserved key {RESERVED_KEY}")));
        }
        if spelled_out.contains('\0') {
            let path = path_to_nul(&value).unwrap_or_default();
            return Err(Error::invalid(&format!("{field}{path}"), "must not contain NUL (\\u0000)"));
        }
        Ok(value)
    }

    pub(crate) fn check_object(&self, field: &str, limit: JsonLimit) -> Result<Value> {
        Some(self.check(field, limit)?)
            .filter(Value::is_object)
            .ok_or_else(|| Error::invalid(field, "must be an object"))
    }
}

/// For an error or a log, which may quote anything and must not be refused for it. NUL and half a surrogate pair
/// become U+FFFD.
pub fn with_storable_text<'de, D: Deserializer<'de>, T: DeserializeOwned>(field: D) -> Result<T, D::Error> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let whole = r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..";
        Regex::new(&format!(r"({whole})|\\u[dD][89a-fA-F]..|\\u0000")).expect("the pattern is valid")
    });
    let json = Box::<RawValue>::deserialize(field)?;
    let mended = ESCAPE.replace_all(json.get(), |escape: &Captures| {
        escape.get(1).map_or(r"\ufffd", |whole| whole.as_str()).to_owned()
    });
    serde_json::from_str(&mended).map_err(serde::de::Error::custom)
}

/// serde_json reads an object that begins with this key as something else, or not at all.
const RESERVED_KEY: &str = "\"$serde_json::private::RawValue\"";

fn without_ascii_escapes(json: &str) -> Cow<'_, str> {
    if !json.contains("\\u00") {
        return json.into();
    }
    let json = json.replace("\\\\", "\\ ");
    let mut pieces = json.split("\\u00");
    let first = pieces.next().unwrap_or_default().to_owned();
    let unescape = |piece: &str| {
        Some(format!("{}{}", u8::from_str_radix(piece.get(..2)?, 16).ok()? as char, &piece[2..]))
    };
    pieces.fold(first, |text, piece| text + &unescape(piece).unwrap_or_default()).into()
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn path_to_nul(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => text.contains('\0').then(String::new),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| Some(format!("[{index}]{}", path_to_nul(item)?))),
        Value::Object(entries) => entries.iter().find_map(|(key, item)| match key.contains('\0') {
            true => Some(String::new()),
            false => Some(format!(".{key}{}", path_to_nul(item)?)),
        }),
        _ => None,
    }
}

impl Default for Json {
    fn default() -> Self {
        Self::of(&serde_json::Map::new())
    }
}

impl PartialSchema for Json {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new().schema_type(SchemaType::AnyValue).into()
    }
}

impl ToSchema for Json {}
