//! JSON that Jobdock carries but does not interpret.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::{Captures, Regex};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{ObjectBuilder, RefOr, Schema, schema::SchemaType},
};

use super::{
    error::{Code, Error, Result},
    json_survey::{RESERVED_KEY, Survey},
    json_tokens,
};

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

/// One level of a value.
pub(crate) enum Parts {
    /// An object's entries, or a list's items by their places from 0.
    Inner(IndexMap<String, Json>),
    /// A string's content, or any other value as it is written.
    Leaf(String),
}

impl Json {
    pub(crate) fn parts(&self) -> Parts {
        let by_place = |items: Vec<Self>| (0..).map(|place: usize| place.to_string()).zip(items).collect();
        let parts = match self.text().chars().next() {
            Some('{') => self.parse().map(Parts::Inner).ok(),
            Some('[') => self.parse().map(by_place).map(Parts::Inner).ok(),
            _ => self.parse().map(Parts::Leaf).ok(),
        };
        parts.unwrap_or_else(|| Parts::Leaf(self.text().into()))
    }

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

    /// Refuses what is too large, too deep or not storable.
    pub(crate) fn check(&self, field: &str, limit: JsonLimit) -> Result<()> {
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
        let survey = match self.parse::<Survey>() {
            Ok(survey) => survey,
            // The parser gives up at a depth of its own, which is beyond any limit.
            Err(_) if json_tokens::depth(self.text()) > limit.depth => return Err(too_deep()),
            Err(cause) => return Err(Error::invalid(field, format!("cannot be stored: {cause}"))),
        };
        if survey.depth > limit.depth {
            return Err(too_deep());
        }
        if survey.has_reserved_key {
            return Err(Error::invalid(field, format!("must not have the reserved key {RESERVED_KEY:?}")));
        }
        match survey.path_to_nul {
            Some(path) => Err(Error::invalid(&format!("{field}{path}"), "must not contain NUL (\\u0000)")),
            None => Ok(()),
        }
    }

    pub(crate) fn check_object(&self, field: &str, limit: JsonLimit) -> Result<()> {
        self.check(field, limit)?;
        self.text().starts_with('{').then_some(()).ok_or_else(|| Error::invalid(field, "must be an object"))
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
