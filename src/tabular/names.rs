//! Column names that PostgreSQL takes, from any headers.

use std::collections::{HashMap, HashSet};

use crate::tabular::model::table::{Column, header_key};

const MAX_BYTES: usize = 63;
const RESERVED: [&str; 7] = ["_row", "tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

/// A text column for each header, with distinct names.
pub fn columns_for(headers: &[String]) -> Vec<Column> {
    let wishes: Vec<String> =
        headers.iter().enumerate().map(|(index, header)| wish(header, index + 1)).collect();
    let wished: HashSet<&String> = wishes.iter().collect();
    let mut taken: HashSet<String> = RESERVED.map(str::to_owned).into();
    let mut occurrences = HashMap::new();

    let columns = headers.iter().zip(&wishes).map(|(header, wish)| {
        let (mut name, mut number) = (wish.clone(), 1);
        // A numbered name leaves room for a header that really is `total_2`.
        while taken.contains(&name) || (number > 1 && wished.contains(&name)) {
            number += 1;
            let suffix = format!("_{number}");
            name = format!("{}{suffix}", cut(wish, MAX_BYTES - suffix.len()));
        }
        taken.insert(name.clone());
        let occurrence = *occurrences.entry(header_key(header)).and_modify(|count| *count += 1).or_insert(1);
        Column { inferred_name: name.clone(), name, source: header.clone(), occurrence, ..Column::default() }
    });
    columns.collect()
}

/// Why a name that someone chose cannot be used.
pub fn fault(name: &str) -> Option<String> {
    if name.is_empty() || name.len() > MAX_BYTES {
        Some(format!("must have 1 to {MAX_BYTES} bytes"))
    } else if name.trim() != name || name.contains(char::is_control) {
        Some("must have no control characters, and no space at either end".to_owned())
    } else {
        RESERVED.contains(&name).then(|| "is reserved".to_owned())
    }
}

/// The header's words in lower case, joined by underscores.
pub fn slug(header: &str) -> String {
    let lower = header.to_lowercase();
    let is_accent = |c| matches!(c, '\u{300}'..='\u{36f}');
    let words = lower.split(|c: char| !c.is_alphanumeric() && !is_accent(c)).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

fn wish(header: &str, position: usize) -> String {
    let name = match slug(header) {
        slug if slug.is_empty() => format!("column_{position}"),
        slug if slug.starts_with(|c: char| c.is_ascii_digit()) => format!("column_{slug}"),
        slug => slug,
    };
    cut(&name, MAX_BYTES).to_owned()
}

fn cut(name: &str, bytes: usize) -> &str {
    name[..name.floor_char_boundary(bytes)].trim_end_matches('_')
}
