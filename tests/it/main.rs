//! Tests of the real binary on real PostgreSQL, through its public surface. Each has a database of its own.

mod authorization;
mod bad_input;
mod batches;
mod cancelling;
mod command_line;
mod command_worker;
mod data_files;
mod data_jobs;
mod documents;
mod embedded;
mod fairness;
mod files;
mod invariants;
mod jobs;
mod limits;
mod live_updates;
mod mcp;
mod operating;
mod releases;
mod retention;
mod sharing;
mod specs;
mod support;
mod webhooks;
mod workers;
