//! `run_TYPE`: a job type as a tool of its own, whose arguments are the job's input.

use std::sync::{Arc, LazyLock};

use rmcp::model::{self, CallToolResponse, CreateTaskResult, JsonObject};
use serde_json::{Value, json};

use super::{
    agent::Agent,
    input_schema::{DEEPEST_LEVEL, Writer, cut, is_accepted_name},
    listing::{Impact, Listing},
    mending, output_schema, schema_reader,
    shape::{Kind, Shape, Variant},
    tasks,
    waits::RemainingWait,
};
use crate::{
    model::{
        arguments::{Arguments, WORKSPACE_KEY},
        error::Result,
        job::Job,
        job_request::SubmitJob,
        job_type::JobType,
        long_numbers, schema,
    },
    queue::KnownType,
};

pub const PREFIX: &str = "run_";
const INPUT: &str = "input";
const SHORT_WAIT_SECONDS: u8 = 10;
/// With what is added to it, a tool's description stays within 1,024 characters.
const LONGEST_PURPOSE: usize = 700;
/// A longer schema is listed with fewer levels.
const LONGEST_SCHEMA: usize = 16_000;

/// The arguments that are not input, unless the type has fields of these names.
static OPTIONS: LazyLock<Shape> = LazyLock::new(|| {
    schema_reader::read(&json!({"type": "object", "properties": {
        WORKSPACE_KEY: schema::workspace_property(),
        "idempotencyKey": {"type": "string", "description": "Calling again with the same key gives the same job."},
        "wait": {"type": "number", "minimum": 0, "maximum": 50, "description": "Seconds to wait for the job to end."},
    }}))
});

fn is_option(key: &str) -> bool {
    OPTIONS.variants[&Kind::Object].properties.contains_key(&mending::camel_case(key))
}

/// The one argument of a tool whose input cannot be spread over several. It is never the name of a field.
fn wrapper(input: &Shape) -> &'static str {
    let has_own = input.variant(Kind::Object).is_some_and(|object| object.properties.contains_key(INPUT));
    if has_own { "jobInput" } else { INPUT }
}

/// The input's fields, if each can be an argument.
fn as_arguments(input: &Shape) -> Option<&Variant> {
    let is_object = input.is_any() || input.meant().all(|(kind, _)| kind == Kind::Object);
    let object = input.variant(Kind::Object).filter(|_| is_object)?;
    let fits = || Writer { levels: 1 }.arguments(object).to_string().len() <= LONGEST_SCHEMA;
    (object.properties.keys().all(|name| is_accepted_name(name)) && fits()).then_some(object)
}

pub fn listing(job_type: &JobType, agent: &Agent) -> model::Tool {
    static OUTPUT: LazyLock<Arc<JsonObject>> = LazyLock::new(output_schema::of::<Job>);
    let shape = schema_reader::input_of(job_type);
    let mut arguments = as_arguments(&shape).cloned().unwrap_or_else(|| Variant {
        required: [wrapper(&shape).into()].into(),
        properties: [(wrapper(&shape).into(), shape)].into(),
        ..Variant::default()
    });
    for (name, option) in &OPTIONS.variants[&Kind::Object].properties {
        if name != WORKSPACE_KEY || agent.needs_workspace_argument() {
            arguments.properties.entry(name.clone()).or_insert_with(|| option.clone());
        }
    }
    let with_levels = |levels| Writer { levels }.arguments(&arguments);
    let mut schemas = (2..=DEEPEST_LEVEL).rev().map(with_levels);
    let input =
        schemas.find(|schema| schema.to_string().len() <= LONGEST_SCHEMA).unwrap_or_else(|| with_levels(1));

    let (name, title) = (&format!("{PREFIX}{}", job_type.name), &format!("Run {}", job_type.name));
    Listing { name, title, description: &description(job_type), impact: Impact::Runs, input, output: &OUTPUT }
        .for_client(&agent.preferences)
}

fn description(job_type: &JobType) -> String {
    let purpose = match job_type.description.as_deref().filter(|text| !text.trim().is_empty()) {
        Some(text) => cut(text, LONGEST_PURPOSE),
        None => format!("Runs a {} job.", job_type.name),
    };
    let guidance = if job_type.requires_approval {
        "It needs a person's approval before it starts, and this call asks for that. Stop after one call, and do not \
         poll. Next, tell the user that it waits for approval and has not run yet."
    } else {
        "Stop if terminal is true in the answer. Otherwise, next follow its pollHint."
    };
    let held = if job_type.requires_release {
        " Its result is held until a person releases it: do not poll for that."
    } else {
        ""
    };
    format!("{purpose}\n\nUse this to run it as a durable job, and pass an idempotencyKey. {guidance}{held}")
}

pub async fn call(
    agent: &Agent,
    known: &KnownType,
    arguments: JsonObject,
    as_task: bool,
) -> Result<CallToolResponse> {
    let shape = schema_reader::input_of(&known.job_type);
    let (mut submit, mut input) = split(&shape, arguments);
    mending::mend_input(&mut input, known, &shape)?;
    mending::retype(&mut submit, &OPTIONS)?;
    (submit["type"], submit[INPUT]) = (known.job_type.name.clone().into(), input);
    if as_task {
        submit["wait"] = Value::Null;
    } else if submit["wait"].is_null() && !known.job_type.requires_approval {
        submit["wait"] = SHORT_WAIT_SECONDS.into();
    }

    let Arguments::<SubmitJob> { workspace, mut request } =
        Arguments::from_json(long_numbers::text_of(&submit).as_bytes())?;
    let caller = agent.caller.clone().within(workspace)?;
    let remaining = RemainingWait::cut_from(&mut request.wait, agent.preferences.is_brief);
    let job = agent.service.submit.submit_job(&caller, request).await?.job;
    let job = remaining.spend_on(job, &agent.service, &caller).await?;
    Ok(match as_task {
        true => CallToolResponse::Task(CreateTaskResult::new(tasks::task(job.job_id, &job))),
        false => agent.job_result(&job)?.into(),
    })
}

/// Gives the options, and the input. An object's fields may come as arguments, even where the tool lists only the
/// wrapper.
fn split(shape: &Shape, arguments: JsonObject) -> (Value, Value) {
    let wrapper = wrapper(shape);
    let is_wrapped = as_arguments(shape).is_none()
        && arguments.contains_key(wrapper)
        && arguments.keys().all(|key| key == wrapper || is_option(key));
    let object = shape.variant(Kind::Object).filter(|_| !is_wrapped);
    let is_field = |key: &str| object.is_some_and(|object| object.properties.contains_key(key));
    let (options, mut fields): (JsonObject, JsonObject) =
        arguments.into_iter().partition(|(key, _)| is_option(key) && !is_field(key));
    let mut options = mending::respelled(options);
    options.retain(|_, value| value != "");

    let input = if object.is_some() { fields.into() } else { fields.shift_remove(wrapper).into() };
    (options.into(), input)
}
