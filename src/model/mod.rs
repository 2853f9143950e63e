//! Ids, documents, requests and their rules. No I/O.

pub mod access;
pub mod address;
pub mod arguments;
pub mod cron;
pub mod decision;
pub mod error;
pub mod file;
pub mod guidance;
pub mod id;
pub mod job;
pub mod job_request;
pub mod job_state;
pub mod job_type;
pub mod json;
mod json_survey;
pub mod limits;
pub mod link;
pub mod next_step;
pub mod page;
pub mod scalar;
pub mod schedule;
pub mod schema;
pub mod usage;
pub mod webhook;
pub mod worker;
pub mod workflow;
pub mod workspace;
