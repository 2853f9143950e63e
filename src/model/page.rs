//! Lists, a page at a time.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    error::{Error, Result},
    scalar::{Limit, Name},
};

/// One page of a list.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass as `cursor` for the next page. Null on the last.
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    pub(crate) fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }
}

#[derive(Default, Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PageRequest {
    /// The most items to answer; 50 by default.
    pub limit: Option<Limit>,
    /// The `nextCursor` of the page before.
    pub cursor: Option<Name>,
}

/// Where a page starts, by the key that its list is ordered on, and how long it is.
pub struct Window<K> {
    pub after: Option<K>,
    limit: i32,
}

impl<K: FromStr + ToString> Window<K> {
    pub fn new(limit: Option<Limit>, cursor: Option<&str>) -> Result<Self> {
        let after = cursor.map(str::parse).transpose();
        let after =
            after.map_err(|_| Error::invalid("cursor", "must be the nextCursor of an earlier page"))?;
        Ok(Self { after, limit: limit.map_or(50, |limit| limit.0) })
    }

    pub fn limit(&self) -> i32 {
        self.limit
    }

    /// One more than the page holds, to learn whether another follows.
    pub fn fetch(&self) -> i32 {
        self.limit + 1
    }

    pub fn page<T>(&self, items: Vec<T>, key: impl Fn(&T) -> K) -> Page<T> {
        self.page_cut_at(items, usize::MAX, key)
    }

    /// As [`Self::page`], but holds at most `most` items.
    pub fn page_cut_at<T>(&self, mut items: Vec<T>, most: usize, key: impl Fn(&T) -> K) -> Page<T> {
        let length = most.min(self.limit as usize);
        let next_cursor = (items.len() > length).then(|| key(&items[length - 1]).to_string());
        items.truncate(length);
        Page { items, next_cursor }
    }
}

impl PageRequest {
    pub fn window<K: FromStr + ToString>(&self) -> Result<Window<K>> {
        Window::new(self.limit, self.cursor.as_deref())
    }
}
