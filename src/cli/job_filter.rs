//! The flags by which `list`, `count` and `bulk` pick out jobs.

use std::collections::HashSet;

use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use serde::{Serializer, ser::Error};
use serde_json::Map;

use super::prelude::*;
use crate::client::SpecId;

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Filters")]
#[serde(rename_all = "camelCase")]
pub struct JobFilter {
    /// pending, processing, completed, failed, cancelled or interrupted; commas join several
    #[arg(long)]
    status: Option<String>,
    /// Only jobs of this type
    #[arg(long = "type", value_name = "TYPE")]
    #[serde(rename = "type")]
    job_type: Option<String>,
    /// Only jobs submitted with this ref
    #[arg(long = "ref", value_name = "REF")]
    #[serde(rename = "ref")]
    reference: Option<String>,
    /// Only this spec's jobs
    #[arg(long = "spec")]
    spec_id: Option<SpecId>,
    /// Only this batch's items
    #[arg(long = "batch")]
    parent_job_id: Option<JobId>,
    /// Only the children that this job started
    #[arg(long = "spawned-by", value_name = "JOB_ID")]
    spawned_by_job_id: Option<JobId>,
    /// Only jobs created at or after this time, such as 2030-01-31T09:00:00Z or 2030-01-31
    #[arg(long, value_name = "TIME", value_parser = time_or_date)]
    created_after: Option<DateTime<Utc>>,
    /// Only jobs created before this time
    #[arg(long, value_name = "TIME", value_parser = time_or_date)]
    created_before: Option<DateTime<Utc>>,
    /// Only jobs that ended at or after this time
    #[arg(long, value_name = "TIME", value_parser = time_or_date)]
    ended_after: Option<DateTime<Utc>>,
    /// Only jobs that ended before this time
    #[arg(long, value_name = "TIME", value_parser = time_or_date)]
    ended_before: Option<DateTime<Utc>>,
    /// batch, release, or work for all other jobs; commas join several
    #[arg(long)]
    kind: Option<String>,
    /// Only pending jobs that are ready, limited or not_due
    #[arg(long, value_name = "STATE")]
    queue_state: Option<String>,
    /// Only jobs whose error has this code
    #[arg(long, value_name = "CODE")]
    error_code: Option<String>,
    /// Only jobs that this subject submitted
    #[arg(long, value_name = "SUBJECT")]
    created_by: Option<String>,
    /// Only jobs that have a retry, or with false those that have none
    #[arg(long)]
    retried: Option<bool>,
    /// Only jobs with this in their metadata; repeat it for several keys
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    #[serde(serialize_with = "as_object", skip_serializing_if = "Vec::is_empty")]
    metadata: Vec<(String, String)>,
}

fn time_or_date(text: &str) -> Result<DateTime<Utc>, &'static str> {
    let start_of_day = |_| text.parse::<NaiveDate>().map(|day| day.and_time(NaiveTime::MIN).and_utc());
    text.parse()
        .or_else(start_of_day)
        .map_err(|_| "write it as in 2030-01-31T09:00:00Z, or 2030-01-31 for UTC")
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as in customer=42")
}

fn as_object<S: Serializer>(pairs: &[(String, String)], serializer: S) -> Result<S::Ok, S::Error> {
    let mut keys = HashSet::new();
    if let Some((key, _)) = pairs.iter().find(|(key, _)| !keys.insert(key)) {
        return Err(S::Error::custom(format!(
            "--metadata names {key} twice, but a job has one value for it"
        )));
    }
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

impl JobFilter {
    /// As the parameters of a query, with these `others`.
    pub fn query_with(&self, others: Value) -> serde_json::Result<Map<String, Value>> {
        let objects = [serde_json::to_value(self)?, others];
        let mut query: Map<_, _> = objects.iter().filter_map(Value::as_object).flat_map(Map::clone).collect();
        query.retain(|_, value| !value.is_null());
        if let Some(metadata) = query.get_mut("metadata") {
            *metadata = metadata.to_string().into();
        }
        Ok(query)
    }
}
