//! The data feature's documents, requests and their rules. No I/O.

pub mod guidance;
pub mod inputs;

pub mod plan;
pub mod query;
pub mod spec;
pub mod status;
