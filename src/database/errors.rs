//! Database errors as callers may hear of them. PostgreSQL's own text never reaches one.

use std::sync::atomic::{AtomicBool, Ordering};

use sqlx::postgres::PgDatabaseError;

use crate::model::error::{Code, Error};

/// Raised by `jobdock.refuse`, with the code as its detail.
const REFUSED: &str = "JD000";
const FOREIGN_KEY_VIOLATION: &str = "23503";
const DEADLOCK: &str = "40P01";
/// The statement gave up waiting for a lock, by its own `lock_timeout`.
pub(super) const LOCK_TIMEOUT: &str = "55P03";
pub const LOCK_TIMEOUT_OR_DEADLOCK: [&str; 2] = [LOCK_TIMEOUT, DEADLOCK];
pub const STATEMENT_TIMEOUT: &str = "57014";
pub(super) const READ_ONLY: &str = "25006";
/// As when the queue of notifications is full.
pub(super) const PROGRAM_LIMIT: &str = "54000";
const DISK_FULL: &str = "53100";

/// Set here, where the error of every statement passes, on whatever connection it ran.
pub(super) static DISK_MAY_BE_FULL: AtomicBool = AtomicBool::new(false);

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        if let sqlx::Error::AnyDriverError(carried) = &error
            && let Some(refusal) = carried.downcast_ref::<Self>()
        {
            return refusal.clone();
        }
        use sqlx::Error::*;
        match &error {
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed => unavailable(&error),
            Database(cause) => from_database(cause.downcast_ref()),
            _ => Error::internal(error),
        }
    }
}

/// Carries a refusal through sqlx, to be unpacked above.
pub(super) fn carried(refusal: Error) -> sqlx::Error {
    sqlx::Error::AnyDriverError(Box::new(refusal))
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
        (LOCK_TIMEOUT, _) => locked(),
        (DEADLOCK, _) => passing_trouble("The call was undone to end a deadlock with another transaction"),
        // The announcer logs this once, and not for each statement.
        (READ_ONLY, _) => {
            Error::new(Code::Unavailable, "The database takes no writes at the moment. Try again shortly.")
        }
        (DISK_FULL, _) => {
            DISK_MAY_BE_FULL.store(true, Ordering::Relaxed);
            passing_trouble("The database's disk is full")
        }
        // Connection, rollback, resources, operator intervention, and a database that is gone or refuses us.
        (_, "08" | "40" | "53" | "57" | "28" | "3D" | "55") => unavailable(error),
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

pub fn locked() -> Error {
    passing_trouble("Another transaction has locked something that this call needs")
}

fn passing_trouble(cause: &str) -> Error {
    tracing::warn!(cause, "a statement was not carried out");
    Error::new(Code::Unavailable, format!("{cause}. Try again shortly."))
}

pub fn has_state(error: &sqlx::Error, states: &[&str]) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|state| states.contains(&&*state))
}
