//! The data feature's queries. The rules that must hold inside a transaction are in the SQL files beside them.

mod origins;
mod queries;
mod search;
mod spec_writer;
mod specs;
mod staging;
mod table_writer;
mod tables;

use std::sync::Arc;

pub use self::{
    origins::{RowOrigin, SoleLoad},
    search::{Search, SearchIndex},
    specs::{Recipe, SpecRow},
    staging::Step,
    table_writer::{Access, Copy, TableWriter},
    tables::{Cells, ROWS_PER_STEP, Table},
};
use crate::{
    budget::Shares,
    database::{Database, Script, scripts},
};

pub const SQL: &[Script] =
    scripts!["spec_rows.sql", "analyses.sql", "cleanup.sql", "origins.sql", "staging.sql"];

pub struct Store {
    database: Arc<Database>,
    /// A scan may be long or wait for a lock, so readers of tables get only a part of the pool.
    table_readers: Arc<Shares>,
}

impl Store {
    pub fn new(database: Arc<Database>) -> Self {
        Self { table_readers: Shares::new(database.pool().size().div_ceil(2)), database }
    }
}
