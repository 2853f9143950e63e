//! `run_TYPE`: a job type as a tool of its own, whose arguments are the job's input.

use std::sync::LazyLock;

use rmcp::model::{self, CallToolResponse, CreateTaskResult, JsonObject};
use serde_json::{Value, json};

use super::{
    fit, schemas, tasks,
    tool::{self, Impact, camel_case},
};
use crate::{
    model::{
        arguments::{Arguments, WORKSPACE_KEY},
        error::Result,
        job::Job,
        job_type::JobType,
        schema,
    },
    service::{Caller, Service},
};

pub const PREFIX: &str = "run_";
const SHORT_WAIT_SECONDS: u8 = 10;

/// The arguments that are not input, unless the type has fields of these names.
fn options() -> [(&'static str, Value); 3] {
    [
        (WORKSPACE_KEY, schema::workspace_property()),
        (
            "idempotencyKey",
            json!({"type": "string", "description": "Calling again with the same key gives the same job."}),
        ),
        (
            "wait",
            json!({"type": "number", "minimum": 0, "maximum": 50, "description": "Seconds to wait for the job to end; 10 by default."}),
        ),
    ]
}

/// The type's schema, and whether it had to become the argument `input`, as a tool takes only an object.
fn own_schema(job_type: &JobType) -> (Value, bool) {
    let root: Value =
        job_type.input_schema.as_ref().and_then(|schema| schema.parse().ok()).unwrap_or(json!({}));
    let schema = schema::inlined(&root, &root);
    let is_object = schema["type"] == "object" || schema["type"].is_null();
    match is_object {
        true => (schemas::input(schema), false),
        false => (schemas::input(json!({"properties": {"input": schema}, "required": ["input"]})), true),
    }
}

pub fn listing(job_type: &JobType) -> model::Tool {
    static OUTPUT: LazyLock<Value> = LazyLock::new(schemas::output::<Job>);
    let (mut input, _) = own_schema(job_type);
    for (name, property) in options() {
        if input["properties"].get(name).is_none() {
            input["properties"][name] = property;
        }
    }
    let name = &job_type.name;
    let purpose = job_type.description.clone().unwrap_or_else(|| format!("Runs a {name} job."));
    let held = if job_type.requires_release {
        " Its result is held until a person releases it: do not poll for that."
    } else if job_type.requires_approval {
        " It starts only once a person has approved it: do not poll for that."
    } else {
        ""
    };
    let description = format!(
        "{purpose}\n\nUse this to run it as a durable job, and pass an idempotencyKey. Stop if terminal is true in the \
        answer. Otherwise, next call get_job with the jobId from it and wait: 45.{held}"
    );
    tool::listing(
        format!("{PREFIX}{name}"),
        &format!("Run {name}"),
        description,
        Impact::Runs,
        input,
        OUTPUT.clone(),
    )
}

pub async fn call(
    service: &Service,
    caller: &Caller,
    job_type: &JobType,
    mut arguments: JsonObject,
    as_task: bool,
) -> Result<CallToolResponse> {
    let (schema, is_wrapped) = own_schema(job_type);
    let mut submit = json!({"type": job_type.name, "wait": SHORT_WAIT_SECONDS});
    arguments.retain(|key, value| {
        let option = options()
            .into_iter()
            .find(|(name, _)| *name == camel_case(key) && schema["properties"].get(key).is_none());
        if let Some((name, _)) = option.as_ref().filter(|_| !value.is_null() && value != "") {
            submit[name] = value.take();
        }
        option.is_none()
    });
    submit["input"] = if is_wrapped { arguments.shift_remove("input").into() } else { arguments.into() };
    if as_task {
        submit["wait"] = Value::Null;
    }

    let Arguments { workspace, request } = Arguments::from_json(submit.to_string().as_bytes())?;
    let job = service.submit_job(&caller.clone().within(workspace)?, request).await?.job;
    Ok(match as_task {
        true => CallToolResponse::Task(CreateTaskResult::new(tasks::task(&job))),
        false => fit::job_result(&job, &service.settings.public_url).into(),
    })
}
