//! Ids, documents, requests and their rules. No I/O.

pub mod access;
pub mod address;
pub mod arguments;
pub mod built_in;
pub mod error;
pub mod file;
pub mod guidance;
pub mod id;
pub mod job;
pub mod job_request;
pub mod job_type;
pub mod json;
pub mod limits;
pub mod page;
pub mod scalar;
pub mod schema;
pub mod spec;
pub mod table;
pub mod usage;
pub mod webhook;
pub mod worker;
pub mod workspace;
