//! What has changed in a result since the round before.

use std::time::{Duration, Instant};

use indexmap::IndexSet;
use serde::Serialize;
use similar::{ChangeTag, TextDiff};
use utoipa::ToSchema;

use super::json::{Json, Parts};

const MOST_DIFFERENCES: usize = 200;
/// After this, what is left of a text is shown as replaced whole.
const TIME_FOR_TEXTS: Duration = Duration::from_millis(50);

#[derive(Serialize, ToSchema)]
pub struct Differences {
    pub items: Vec<Difference>,
    /// There are more than these 200.
    pub truncated: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Difference {
    /// The keys that lead to the value. An item of a list is counted from 1.
    pub path: Vec<String>,
    pub words: Vec<Words>,
}

#[derive(Serialize, ToSchema)]
pub struct Words {
    /// `kept`, `removed` or `added`.
    pub change: &'static str,
    pub text: String,
}

pub fn between(before: Option<&Json>, after: Option<&Json>) -> Differences {
    let mut comparison =
        Comparison { found: Vec::new(), path: Vec::new(), deadline: Instant::now() + TIME_FOR_TEXTS };
    comparison.compare(before, after);
    let truncated = comparison.found.len() > MOST_DIFFERENCES;
    comparison.found.truncate(MOST_DIFFERENCES);
    Differences { items: comparison.found, truncated }
}

struct Comparison {
    found: Vec<Difference>,
    path: Vec<String>,
    deadline: Instant,
}

impl Comparison {
    fn compare(&mut self, before: Option<&Json>, after: Option<&Json>) {
        if before.map(Json::text) == after.map(Json::text) || self.found.len() > MOST_DIFFERENCES {
            return;
        }
        let first_character = |value: Option<&Json>| value.and_then(|value| value.text().chars().next());
        let is_same_kind = first_character(before) == first_character(after);
        match (before.map(Json::parts), after.map(Json::parts)) {
            (Some(Parts::Inner(old)), Some(Parts::Inner(new))) if is_same_kind => {
                let is_list = first_character(after) == Some('[');
                for (index, key) in
                    new.keys().chain(old.keys()).collect::<IndexSet<_>>().into_iter().enumerate()
                {
                    self.path.push(if is_list { (index + 1).to_string() } else { key.clone() });
                    self.compare(old.get(key), new.get(key));
                    self.path.pop();
                }
            }
            (Some(Parts::Leaf(old)), Some(Parts::Leaf(new))) if is_same_kind => {
                self.compare_texts(&old, &new)
            }
            _ => self.compare_texts(before.map_or("", Json::text), after.map_or("", Json::text)),
        }
    }

    fn compare_texts(&mut self, before: &str, after: &str) {
        if before == after {
            return;
        }
        let mut words: Vec<Words> = Vec::new();
        for word in TextDiff::configure().deadline(self.deadline).diff_words(before, after).iter_all_changes()
        {
            let change = match word.tag() {
                ChangeTag::Equal => "kept",
                ChangeTag::Delete => "removed",
                ChangeTag::Insert => "added",
            };
            match words.last_mut().filter(|last| last.change == change) {
                Some(last) => last.text += word.value(),
                None => words.push(Words { change, text: word.value().into() }),
            }
        }
        self.found.push(Difference { path: self.path.clone(), words });
    }
}
