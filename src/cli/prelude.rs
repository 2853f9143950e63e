//! What most commands need.

pub(super) use std::{process::ExitCode, time::Duration};

pub(super) use anyhow::Context;
pub(super) use serde::Serialize;
pub(super) use serde_json::{Value, json};

pub(super) use super::{
    DONE, Exit,
    remote::{Remote, json_argument},
    render::{say, say_json, table},
};
pub(super) use crate::client::{Client, Job, JobId, JobStatus, Json};
