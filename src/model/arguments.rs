//! Reading a request, with errors that name the field. `workspaceId` is allowed in every request, so it is
//! taken out here and no request type has it.

use std::{collections::BTreeMap, fmt::Display};

use serde::{
    Deserialize,
    de::{DeserializeOwned, Deserializer, value::MapDeserializer},
};
use serde_json::value::RawValue;

use super::{
    error::{Code, Error, Result},
    json::Json,
    scalar::Name,
};

pub const WORKSPACE_KEY: &str = "workspaceId";

/// A request that takes nothing but the workspace.
#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

pub struct Arguments<T> {
    pub workspace: Option<Name>,
    pub request: T,
}

impl<T: DeserializeOwned> Arguments<T> {
    /// An empty body stands for `{}`.
    pub fn from_json(body: &[u8]) -> Result<Self> {
        let body = if body.trim_ascii().is_empty() { b"{}" } else { body };
        let mut fields: BTreeMap<String, &RawValue> = serde_json::from_slice(body).map_err(|error| {
            Error::new(Code::InvalidRequest, format!("The body must be a JSON object: {}.", shorten(&error)))
        })?;
        let workspace = match fields.remove(WORKSPACE_KEY).filter(|value| value.get() != r#""""#) {
            Some(value) => read(value).map_err(|error| error.named(WORKSPACE_KEY))?,
            None => None,
        };
        let request = read(MapDeserializer::new(fields.into_iter())).map_err(Misread::at_top)?;
        Ok(Self { workspace, request })
    }

    /// A parameter with an empty value counts as absent. Those named `metadata.KEY` are gathered into one object.
    pub fn from_query(query: &str) -> Result<Self> {
        let mut workspace = None;
        let mut metadata = BTreeMap::new();
        let mut rest = form_urlencoded::Serializer::new(String::new());
        for (key, value) in form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty()) {
            if key == WORKSPACE_KEY {
                workspace = Some(from_text(WORKSPACE_KEY, &value)?);
            } else if let Some(name) = key.strip_prefix("metadata.") {
                if metadata.insert(name.to_owned(), value).is_some() {
                    return Err(Error::invalid(&shorten(&key), "is given twice"));
                }
            } else {
                rest.append_pair(&key, &value);
            }
        }
        if !metadata.is_empty() {
            rest.append_pair("metadata", Json::of(&metadata).text());
        }
        let rest = rest.finish();
        let request = read(serde_urlencoded::Deserializer::new(form_urlencoded::parse(rest.as_bytes())));
        Ok(Self { workspace, request: request.map_err(Misread::at_top)? })
    }
}

/// Reads a path segment, a header or a cursor.
pub fn from_text<T: DeserializeOwned>(field: &str, text: &str) -> Result<T> {
    read(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(text))
        .map_err(|error| error.named(field))
}

/// Reads a part of a request that was left as JSON until its shape was known.
pub fn from_part<T: DeserializeOwned>(field: &str, part: &Json) -> Result<T> {
    read(&*part.0).map_err(|error| error.named(field))
}

/// Reads names with commas between, which a JSON request may also give as a list.
pub fn comma_separated<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "must be a name, or several")]
    enum Given {
        Text(String),
        List(Vec<String>),
    }
    Ok(match Given::deserialize(deserializer)? {
        Given::Text(text) => text,
        Given::List(names) => names.join(","),
    })
}

struct Misread {
    path: String,
    cause: String,
}

fn read<'de, T: DeserializeOwned, D: Deserializer<'de>>(source: D) -> Result<T, Misread> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        let path = error.path().to_string();
        let cause = error.inner().to_string();
        // A position would be relative to one field's text, which the caller never saw alone.
        let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
        Misread { path: path.trim_start_matches('.').to_owned(), cause: shorten(&cause) }
    })
}

impl Misread {
    fn named(self, field: &str) -> Error {
        match self.path.is_empty() {
            true if !self.cause.starts_with("missing field") => {
                Self { path: field.to_owned(), ..self }.at_top()
            }
            _ => self.at_top().within(field),
        }
    }

    fn at_top(self) -> Error {
        let Self { path, cause } = self;
        let path = shorten(&path);
        if let Some(missing) = cause.strip_prefix("missing field `").and_then(|name| name.strip_suffix('`')) {
            let field = if path.is_empty() { missing.to_owned() } else { format!("{path}.{missing}") };
            Error::invalid(&field, "is required")
        } else if path.is_empty() {
            Error::new(Code::InvalidRequest, format!("The request is invalid: {cause}."))
        } else if cause.starts_with("must ") {
            Error::invalid(&path, cause)
        } else {
            Error::invalid(&path, format!("is invalid: {cause}"))
        }
    }
}

/// Parsers quote the value at fault, which may be a megabyte long.
pub fn shorten(cause: &impl Display) -> String {
    const MOST_CHARACTERS: usize = 500;
    let cause = cause.to_string();
    match cause.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}…", &cause[..end]),
        None => cause,
    }
}
