//! Database errors as callers may hear of them. PostgreSQL's own text never reaches one.

use sqlx::postgres::PgDatabaseError;

use crate::model::error::{Code, Error};

/// Raised by `jobdock.refuse`, with the code as its detail.
const REFUSED: &str = "JD000";
const FOREIGN_KEY_VIOLATION: &str = "23503";
const READ_ONLY_AFTER_FAILOVER: &str = "25006";

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::*;
        match &error {
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed => unavailable(&error),
            Database(cause) => from_database(cause.downcast_ref()),
            _ => Error::internal(error),
        }
    }
}

fn from_database(error: &PgDatabaseError) -> Error {
    let state = error.code();
    match (state, &state[..2]) {
        (REFUSED, _) => Error::new(
            error.detail().and_then(|code| code.parse().ok()).unwrap_or(Code::Internal),
            error.message(),
        ),
        (FOREIGN_KEY_VIOLATION, _) => {
            Error::new(Code::NotFound, "A file or workspace that this needs has just been removed.")
        }
        // Connection, deadlock with an operator, resources, operator intervention, and a database that is gone or refuses us.
        (READ_ONLY_AFTER_FAILOVER, _) | (_, "08" | "40" | "53" | "57" | "28" | "3D" | "55") => {
            unavailable(error)
        }
        // These messages quote the value at fault.
        (_, "22" | "23") => {
            Error::internal(format!("SQLSTATE {state} in {}", error.routine().unwrap_or("?")))
        }
        _ => Error::internal(format!("SQLSTATE {state}: {error}; {}", error.r#where().unwrap_or_default())),
    }
}

fn unavailable(cause: &dyn std::fmt::Display) -> Error {
    tracing::warn!(%cause, "the database is unavailable");
    Error::unavailable()
}

/// The statement gave up waiting for a lock, by its own `lock_timeout`.
pub(super) fn is_lock_timeout(error: &sqlx::Error) -> bool {
    has_state(error, &["55P03"])
}

pub fn has_state(error: &sqlx::Error, states: &[&str]) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|state| states.contains(&&*state))
}
