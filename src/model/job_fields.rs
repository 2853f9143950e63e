//! Asking for only some keys of a job's document.

use std::{borrow::Cow, sync::LazyLock};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{RefOr, Schema},
};

use super::{
    arguments::comma_separated,
    error::{Error, Result},
    job::Job,
    json::Json,
    schema,
};

pub const FIELDS_KEY: &str = "fields";

static KEYS_OF_A_JOB: LazyLock<Vec<String>> = LazyLock::new(|| {
    schema::of::<Job>()["properties"].as_object().into_iter().flat_map(|keys| keys.keys().cloned()).collect()
});

/// `jobId`, and then each key that was asked for, once.
pub struct Fields(Vec<&'static str>);

impl Fields {
    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().copied()
    }

    /// For an answer with many jobs.
    pub fn refuse_payloads(&self) -> Result<()> {
        match self.keys().find(|key| matches!(*key, "input" | "result")) {
            Some(key) => {
                Err(Error::invalid(FIELDS_KEY, format!("must not name {key}, which lists leave out")))
            }
            None => Ok(()),
        }
    }

    /// The values stay text, so that no digit is lost.
    pub fn pick(&self, document: &impl Serialize) -> Result<Json> {
        let whole = Json::of(document);
        let values: IndexMap<&str, &RawValue> =
            serde_json::from_str(whole.text()).map_err(Error::internal)?;
        Ok(Json::of(&self.keys().map(|key| (key, values.get(key))).collect::<IndexMap<_, _>>()))
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut keys = vec!["jobId"];
        for name in comma_separated(deserializer)?.split_terminator(',').map(str::trim) {
            let Some(key) = KEYS_OF_A_JOB.iter().map(String::as_str).find(|key| *key == name) else {
                return Err(de::Error::custom(format!(
                    "must be keys of a job, spelled like \"createdAt\", and {name:?} is not one"
                )));
            };
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        Ok(Self(keys))
    }
}

/// The answer to a request that may have `fields`. Its schema is that of the whole document.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Picked<Document> {
    Whole(Document),
    Part(Json),
}

impl<Document> Picked<Document> {
    pub fn map<Other>(self, convert: impl FnOnce(Document) -> Other) -> Picked<Other> {
        match self {
            Self::Whole(document) => Picked::Whole(convert(document)),
            Self::Part(part) => Picked::Part(part),
        }
    }
}

impl<Document: ToSchema> PartialSchema for Picked<Document> {
    fn schema() -> RefOr<Schema> {
        Document::schema()
    }
}

impl<Document: ToSchema> ToSchema for Picked<Document> {
    fn name() -> Cow<'static, str> {
        Document::name()
    }

    fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
        Document::schemas(schemas);
    }
}
