//! Charges the present request for the rows of a statement as they arrive, before anything is made of them.

use sqlx::{Row, Type, ValueRef, postgres::PgRow};

use crate::{budget, model::error::Result};

/// As read, as a document, and as the text of the answer.
const COPIES: usize = 3;
const BYTES_OF_A_COLUMN: usize = 48;
/// A statement that writes answers little, and must not be refused once it has run.
const FREE_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(super) struct RowMeter {
    unbooked: usize,
}

impl RowMeter {
    pub fn count(&mut self, row: &PgRow) -> Result<()> {
        let values = (0..row.len()).filter_map(|column| row.try_get_raw(column).ok());
        for value in values.filter(|value| !value.is_null()) {
            let bytes = value.as_bytes().unwrap_or_default();
            // Such a column is read into a tree, where a `json` one stays text.
            let is_jsonb = bytes.len() > 256 && *value.type_info() == serde_json::Value::type_info();
            self.unbooked += COPIES * bytes.len() + if is_jsonb { budget::tree_weight(bytes) } else { 0 };
        }
        self.unbooked += BYTES_OF_A_COLUMN * row.len();
        if self.unbooked > FREE_BYTES {
            budget::charge(std::mem::take(&mut self.unbooked))?;
        }
        Ok(())
    }
}
