//! One call for the status of either a spec or a job.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::spec::Spec;
use crate::model::{
    id::{JobId, SpecId},
    job::Job,
    job_fields::Fields,
    scalar::Wait,
};

#[derive(Deserialize, ToSchema, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct GetStatus {
    /// A spec. Pass exactly one of `specId` and `jobId`.
    pub spec_id: Option<SpecId>,
    /// A job. Pass exactly one of `specId` and `jobId`.
    pub job_id: Option<JobId>,
    /// Seconds to hold the answer until `terminal` is true.
    pub wait: Option<Wait>,
    /// For a job, answers only these keys and `jobId`, such as `status,progress`.
    #[schema(value_type = Option<String>)]
    #[param(value_type = Option<String>)]
    pub fields: Option<Fields>,
}

/// A spec or a job, whichever was asked for.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum Status {
    Spec(Box<Spec>),
    Job(Box<Job>),
}
