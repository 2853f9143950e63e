//! What callers say about a file, and what they are told about its table.

pub mod options;
pub mod table;
