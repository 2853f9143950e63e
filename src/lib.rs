//! Jobdock is a job server for agents and dashboards: one binary on PostgreSQL.
//!
//! This crate is mainly that binary. As a library it offers a [`client::Client`] of the REST API, the
//! documents that it answers, and the binary's entry point, [`run`].

mod auth;

mod budget;
mod cli;
pub mod client;
mod dashboard;
mod data;
mod database;
mod embedded;
mod mcp;
mod model;
mod queue;
mod rest;
mod server;
mod tabular;

pub use cli::run;
