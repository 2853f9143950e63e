//! Picking out jobs, for a list, a count or a bulk action.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::{Map, Value, json};
use utoipa::{IntoParams, ToSchema};

use super::{
    access::AllowedTypes,
    arguments::comma_separated,
    id::{JobId, SpecId, WorkspaceId},
    job::JobStatus,
    job_fields::Fields,
    job_request::Statuses,
    job_state::{JobKind, QueueState},
    scalar::{Limit, Name, Note, Time},
};

const MOST_METADATA_KEYS: usize = 20;

/// Declares a request that has the filters, and then fields of its own. serde's `flatten` would let unknown keys pass.
macro_rules! with_filters {
    ($(#[$attribute:meta])* pub struct $request:ident { $($own:tt)* }) => {
        #[derive(Default, Deserialize, ToSchema, IntoParams)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        #[into_params(parameter_in = Query)]
        $(#[$attribute])*
        pub struct $request {
            /// `pending`, `processing`, `completed`, `failed`, `cancelled` or `interrupted`; commas join several.
            #[schema(value_type = Option<String>)]
            #[param(value_type = Option<String>)]
            pub status: Option<Statuses>,
            /// Only jobs of this type.
            #[serde(rename = "type")]
            pub job_type: Option<Name>,
            /// Only jobs submitted with this `ref`.
            #[serde(rename = "ref")]
            pub reference: Option<Name>,
            /// Only this spec's jobs.
            pub spec_id: Option<SpecId>,
            /// Only this batch's items.
            pub parent_job_id: Option<JobId>,
            /// Only the children that this job started.
            pub spawned_by_job_id: Option<JobId>,
            /// Only jobs created at or after this time.
            pub created_after: Option<Time>,
            /// Only jobs created before this time.
            pub created_before: Option<Time>,
            /// Only jobs that ended at or after this time.
            pub ended_after: Option<Time>,
            /// Only jobs that ended before this time.
            pub ended_before: Option<Time>,
            /// `batch`, `release`, or `work` for all other jobs; commas join several.
            #[schema(value_type = Option<String>)]
            #[param(value_type = Option<String>)]
            pub kind: Option<Kinds>,
            /// Only the pending jobs that a queue counts as `ready`, `limited` or `not_due`.
            #[param(inline)]
            pub queue_state: Option<QueueState>,
            /// Only jobs whose `errorDetails` has this `code`.
            pub error_code: Option<Note>,
            /// Only jobs that this subject submitted.
            pub created_by: Option<Name>,
            /// Only jobs that have a retry, or that have none.
            pub retried: Option<bool>,
            /// Only jobs whose metadata has these values. In a query, write `metadata.KEY=VALUE`.
            #[schema(value_type = Option<Object>)]
            #[param(value_type = Option<String>)]
            pub metadata: Option<WantedMetadata>,
            $($own)*
        }

        impl $request {
            pub fn conditions(&self, types: &AllowedTypes) -> Conditions {
                Conditions::new(self.given(), Statuses::or_all(&self.status), types)
            }

            /// The keys that pick out jobs.
            pub fn given(&self) -> Map<String, Value> {
                without_empty_values([
                    ("status", json!(self.status)),
                    ("type", json!(self.job_type)),
                    ("ref", json!(self.reference)),
                    ("specId", json!(self.spec_id)),
                    ("parentJobId", json!(self.parent_job_id)),
                    ("spawnedByJobId", json!(self.spawned_by_job_id)),
                    ("createdAfter", json!(self.created_after.map(readable_in_sql))),
                    ("createdBefore", json!(self.created_before.map(readable_in_sql))),
                    ("endedAfter", json!(self.ended_after.map(readable_in_sql))),
                    ("endedBefore", json!(self.ended_before.map(readable_in_sql))),
                    ("kind", json!(self.kind)),
                    ("queueState", json!(self.queue_state)),
                    ("errorCode", json!(self.error_code)),
                    ("createdBy", json!(self.created_by)),
                    ("retried", json!(self.retried)),
                    ("metadata", json!(self.metadata)),
                ])
            }
        }
    };
}

with_filters! {
    pub struct ListJobs {
        /// The most jobs to answer; 50 by default.
        pub limit: Option<Limit>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<Name>,
        /// Gives each job only these keys and `jobId`, such as `status,progress`.
        #[schema(value_type = Option<String>)]
        #[param(value_type = Option<String>)]
        pub fields: Option<Fields>,
    }
}

with_filters! {
    pub struct CountJobs {
        /// Any of `workspaceId`, `type`, `status` and `errorCode`, with commas between.
        #[schema(value_type = Option<String>)]
        #[param(value_type = Option<String>)]
        pub group_by: Option<Grouping>,
    }
}

with_filters! {
    /// A job must match every key that is given.
    pub struct JobFilter {
        /// A workspace's id or name, or `*` for all of the caller's.
        pub workspace_id: Option<Name>,
    }
}

fn without_empty_values<const N: usize>(entries: [(&str, Value); N]) -> Map<String, Value> {
    let given = entries.into_iter().filter(|(_, value)| !value.is_null() && *value != json!({}));
    given.map(|(key, value)| (key.to_owned(), value)).collect()
}

/// PostgreSQL reads neither the year 0 nor one with a sign, and no job is from such a time.
fn readable_in_sql(Time(time): Time) -> DateTime<Utc> {
    const START_OF_9999: DateTime<Utc> = DateTime::from_timestamp(253_370_764_800, 0).unwrap();
    time.clamp(DateTime::UNIX_EPOCH, START_OF_9999)
}

/// A filter as `queue/jobs/filters.sql` reads it.
#[derive(Serialize)]
pub struct Conditions(Map<String, Value>);

impl Conditions {
    fn new(mut conditions: Map<String, Value>, statuses: &[JobStatus], types: &AllowedTypes) -> Self {
        if conditions.insert("status".into(), json!(statuses)).is_none() {
            conditions.insert("anyStatus".into(), true.into());
        }
        conditions.extend(types.names().map(|names| ("allowedTypes".into(), json!(names))));
        Self(conditions)
    }

    pub fn among(mut self, ids: Option<&[JobId]>) -> Self {
        self.0.extend(ids.map(|ids| ("jobIds".into(), json!(ids))));
        self
    }
}

#[derive(Serialize)]
pub struct Kinds(Vec<JobKind>);

impl<'de> Deserialize<'de> for Kinds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let kinds: Result<_, _> =
            comma_separated(deserializer)?.split(',').map(|kind| kind.trim().parse()).collect();
        kinds.map(Self).map_err(|_| D::Error::custom("must be among work, batch and release"))
    }
}

/// Values are compared as text, since a query cannot tell the number 7 from the string.
#[derive(Serialize)]
pub struct WantedMetadata(BTreeMap<String, String>);

impl<'de> Deserialize<'de> for WantedMetadata {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = match Value::deserialize(deserializer)? {
            Value::String(from_query) => serde_json::from_str(&from_query).unwrap_or_default(),
            given => given,
        };
        let as_text = |(key, value): (&String, &Value)| {
            let text = match value {
                Value::String(text) => text.clone(),
                Value::Number(_) | Value::Bool(_) => value.to_string(),
                _ => return None,
            };
            (!key.contains('\0') && !text.contains('\0')).then(|| (key.clone(), text))
        };
        let entries = given.as_object().filter(|entries| entries.len() <= MOST_METADATA_KEYS);
        entries.and_then(|entries| entries.iter().map(as_text).collect()).map(Self).ok_or_else(|| {
            D::Error::custom(format!(
                "must have up to {MOST_METADATA_KEYS} keys, each with a number, true, false or a text without NUL"
            ))
        })
    }
}

#[derive(Clone, Copy, PartialEq, strum::EnumString, sqlx::Type)]
#[strum(serialize_all = "camelCase")]
#[sqlx(type_name = "text", rename_all = "camelCase")]
pub enum GroupKey {
    WorkspaceId,
    Type,
    Status,
    ErrorCode,
}

#[derive(Default)]
pub struct Grouping(pub Vec<GroupKey>);

impl<'de> Deserialize<'de> for Grouping {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let keys: Result<_, _> =
            String::deserialize(deserializer)?.split(',').map(|key| key.trim().parse()).collect();
        keys.map(Self).map_err(|_| D::Error::custom("must be among workspaceId, type, status and errorCode"))
    }
}

/// It has the keys of `groupBy`, and `count`.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobCount {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace_id: Option<WorkspaceId>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub job_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<JobStatus>,
    /// Null for the jobs that have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_code: Option<Option<String>>,
    pub count: i64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct JobCounts {
    /// The largest group first. Without `groupBy`, one item.
    pub items: Vec<JobCount>,
}
