//! The protocol's methods.

use std::{sync::Arc, time::Duration};

use axum::http::request::Parts;
use rmcp::{ErrorData, RoleServer, ServerHandler, model::*, service::RequestContext};
use serde_json::{Value, json};

use super::{
    agent::{Agent, tool_result},
    run_tool, tasks, tool_pages,
    tools::TOOLS,
};
use crate::{
    budget::Account,
    model::error::{Code, Error, Result},
    queue::KnownType,
};

const INSTRUCTIONS: &str = "Jobdock runs slow work as durable jobs. Of the tools below, use those that you were given.
1. list_job_types shows what can be run. Start work with a run_ tool, submit_job or submit_batch, and pass an idempotencyKey.
2. Call get_job with wait: 45 until terminal is true. For several jobs use wait_for_jobs. A failed job is a normal answer: read its error.
3. Stop waiting when pollHint says so: the job waits for a person, or has no worker. Tell the user.
4. To answer a question about a file, call load_table and then query_rows.
Jobs and specs have a pollHint, and nextSteps that you can call as they stand.";

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Handler;

type Context = RequestContext<RoleServer>;

fn agent(context: &Context) -> Result<Agent, ErrorData> {
    let agent = context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get::<Agent>());
    agent.cloned().ok_or_else(|| ErrorData::internal_error("The request has no caller.", None))
}

/// rmcp runs each call on a task of its own, which does not have the request's account.
async fn under_account<T>(context: &Context, work: impl Future<Output = T>) -> T {
    let parts = context.extensions.get::<Parts>();
    match parts.and_then(|parts| parts.extensions.get::<Option<Account>>()?.as_ref()) {
        Some(account) => account.run(Box::pin(work)).await,
        None => work.await,
    }
}

fn protocol_error(error: Error) -> ErrorData {
    let data = Some(json!({"code": error.code.to_string()}));
    match error.code {
        Code::Internal | Code::Unavailable | Code::WorkspaceBusy => {
            ErrorData::internal_error(error.message, data)
        }
        _ => ErrorData::invalid_params(error.message, data),
    }
}

/// Text alone: clients check `structuredContent` against the output schema, even on an error.
fn tool_error(error: Error) -> CallToolResponse {
    let text = json!({"code": error.code.to_string(), "detail": error.message, "field": error.field, "choices": error.choices});
    CallToolResult::error(vec![ContentBlock::text(text.to_string())]).into()
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
            .with_server_info(Implementation::new("jobdock", env!("CARGO_PKG_VERSION")).with_title("Jobdock"))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let cursor = request.and_then(|request| request.cursor);
        let page = under_account(&context, tool_pages::page(&agent(&context)?, cursor)).await;
        Ok(page.map_err(protocol_error)?.with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut agent = agent(&context)?;
        agent.caller = agent.caller.in_trace(context.meta.get_traceparent());
        let arguments = request.arguments.unwrap_or_default();
        let job = arguments.get("jobId").or(arguments.get("job_id")).cloned();
        tokio::select! {
            response = under_account(&context, dispatch(&agent, &request.name, arguments, &context)) => response,
            () = send_progress(&agent, job, &context) => unreachable!("progress goes on until the call ends"),
            // The client has hung up. That ends the wait, and leaves the job alone.
            () = context.ct.cancelled() => Err(ErrorData::internal_error("The request was cancelled.", None)),
        }
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> Result<GetTaskResult, ErrorData> {
        read_task(&context, &request.task_id).await.map(GetTaskResult::new)
    }

    /// A job never asks for input, so there is nothing to apply.
    async fn update_task(&self, request: UpdateTaskParams, context: Context) -> Result<(), ErrorData> {
        read_task(&context, &request.task_id).await.map(drop)
    }

    async fn cancel_task(&self, request: CancelTaskParams, context: Context) -> Result<(), ErrorData> {
        under_account(&context, tasks::cancel(&agent(&context)?, &request.task_id))
            .await
            .map_err(protocol_error)
    }
}

async fn read_task(context: &Context, id: &str) -> Result<DetailedTask, ErrorData> {
    under_account(context, tasks::get(&agent(context)?, id)).await.map_err(protocol_error)
}

async fn dispatch(
    agent: &Agent,
    name: &str,
    arguments: JsonObject,
    context: &Context,
) -> Result<CallToolResponse, ErrorData> {
    if let Some(tool) = TOOLS.iter().find(|tool| tool.about.name == name && !agent.unlisted.contains(&name)) {
        let answer = tool.call(agent, arguments).await;
        return Ok(answer.map_or_else(tool_error, |answer| tool_result(answer).into()));
    }
    let is_named = |known: &Arc<KnownType>| name.strip_prefix(run_tool::PREFIX) == Some(&known.job_type.name);
    let known = agent.tool_types().await.map_err(protocol_error)?.into_iter().find(is_named);
    let known =
        known.ok_or_else(|| ErrorData::invalid_params(format!("There is no tool {name:?}."), None))?;
    let as_task = context.client_capabilities().is_some_and(|client| client.supports_tasks());
    Ok(run_tool::call(agent, &known, arguments, as_task).await.unwrap_or_else(tool_error))
}

/// Counts seconds waited, since the protocol wants a number that only grows, and a job's may not.
async fn send_progress(agent: &Agent, job: Option<Value>, context: &Context) {
    let Some(token) = context.meta.get_progress_token().filter(|_| agent.preferences.reads_events) else {
        return std::future::pending().await;
    };
    let job = job.and_then(|id| serde_json::from_value(id).ok());
    for seconds in 1_u32.. {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let mut message = "Waiting".to_owned();
        // Each read has an account of its own, so that its charges end with it.
        let account = Account::open(&agent.service.common.budget);
        if let Some(id) = job
            && let Ok(job) = account.run(agent.service.jobs.get(&agent.caller, id, None)).await
        {
            message = format!("{}: {}%", job.stage.clone().unwrap_or(job.status.to_string()), job.progress);
        }
        let progress = ProgressNotificationParam::new(token.clone(), seconds.into()).with_message(message);
        let _ = context.peer.notify_progress(progress).await;
    }
}
