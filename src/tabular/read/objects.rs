//! JSON objects as rows. Values stay as written, so that no digit is lost.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::Feed;
use crate::tabular::{
    Error, MAX_COLUMNS, Result,
    error::excerpt,
    headers,
    row::{Origin, Row},
};

pub fn not_objects() -> Error {
    Error::no_table("JSON must have objects, in an array or one after another")
}

/// Turns objects into rows, with a column for every key seen so far.
#[derive(Default)]
pub struct Objects {
    headers: Vec<String>,
    columns: HashMap<String, usize>,
    /// Which columns the current object has given.
    given: Vec<bool>,
    row: Row,
}

impl Objects {
    pub fn pass_on(&mut self, object: &str, line: u64, feed: &mut Feed) -> Result<()> {
        let known = self.headers.len();
        self.row.start(line);
        self.given.fill(false);
        let mut parser = serde_json::Deserializer::from_str(object);
        let parsed = parser.deserialize_map(&mut *self).and_then(|()| parser.end());
        if self.headers.len() > MAX_COLUMNS {
            return Err(Error::too_many_columns());
        } else if parsed.is_err() {
            // Keys from a broken object are not to be trusted as columns.
            self.columns.retain(|_, index| *index < known);
            self.headers.truncate(known);
            self.given.truncate(known);
            let flaw = self.row.flaw.take().unwrap_or_else(|| "it is not a valid JSON object".to_owned());
            self.row.start(line);
            self.row.flaw = Some(flaw);
            self.row.set(known, object, Origin::Bare);
        } else if self.headers.len() > known {
            feed.headers(&self.headers, false)?;
        }
        feed.row(&self.row)
    }

    fn column(&mut self, key: &str) -> usize {
        self.columns.get(key).copied().unwrap_or_else(|| {
            self.columns.insert(key.to_owned(), self.headers.len());
            self.headers.push(headers::tidy(key));
            self.given.push(false);
            self.headers.len() - 1
        })
    }

    pub fn finish(self) -> Result<()> {
        if self.headers.is_empty() { Err(not_objects()) } else { Ok(()) }
    }
}

impl<'de> Visitor<'de> for &mut Objects {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some((key, value)) = entries.next_entry::<&RawValue, &RawValue>()? {
            let key = unquote(key.get())?;
            let index = self.column(&key);
            if index >= MAX_COLUMNS {
                return Err(de::Error::custom("too many keys"));
            }
            if std::mem::replace(&mut self.given[index], true) {
                self.row.flaw = Some(format!("it has the key {} twice", excerpt(&key)));
                return Err(de::Error::custom("repeated key"));
            }
            match value.get() {
                "null" => {}
                string if string.starts_with('"') => {
                    self.row.set(index, &unquote(string)?, Origin::JsonString)
                }
                other => self.row.set(index, other, Origin::Native),
            }
        }
        Ok(())
    }
}

fn unquote<E: de::Error>(string: &str) -> Result<Cow<'_, str>, E> {
    if string.contains('\\') {
        serde_json::from_str(string).map(Cow::Owned).map_err(E::custom)
    } else {
        Ok(Cow::Borrowed(&string[1..string.len() - 1]))
    }
}
