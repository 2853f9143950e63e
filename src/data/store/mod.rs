//! The data feature's queries. The rules that must hold inside a transaction are functions in `sql/`.

mod specs;
mod table_writer;
mod tables;

use std::sync::Arc;

use include_dir::{Dir, include_dir};
use tokio::sync::Semaphore;

pub use self::{
    specs::{Recipe, SpecRow},
    table_writer::{Access, TableWriter},
    tables::{Cells, Table},
};
use crate::database::Database;

pub static SQL: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/data/store/sql");

pub struct Store {
    database: Arc<Database>,
    /// A scan may be long or wait for a lock, so readers of tables get only a part of the pool.
    table_readers: Semaphore,
}

impl Store {
    pub fn new(database: Arc<Database>) -> Self {
        let pool_size = database.pool().options().get_max_connections();
        Self { database, table_readers: Semaphore::new(pool_size.div_ceil(3) as usize) }
    }
}
