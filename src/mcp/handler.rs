//! The protocol's methods.

use std::{sync::Arc, time::Duration};

use axum::http::request::Parts;
use rmcp::{ErrorData, RoleServer, ServerHandler, model::*, service::RequestContext};
use serde_json::{Value, json};

use super::{run_tool, tasks, tools::TOOLS};
use crate::{
    budget::Account,
    data::Data,
    model::{
        access::Scope,
        error::{Code, Error, Result},
        job_request::GetJob,
    },
    service::{Caller, Service},
};

const INSTRUCTIONS: &str = "Jobdock runs slow work as durable jobs.
1. list_job_types shows what can be run. Start work with submit_job, submit_batch or a run_ tool, and pass an idempotencyKey.
2. Call get_job with wait: 45, and again until terminal is true. For several jobs use wait_for_jobs. A failed job is a normal answer: read its error.
3. When pollAfterMs is null, stop asking. A release job waits for a person, perhaps for days: tell the user, and do not poll.
4. To load a file into a table: create_spec, then follow nextSteps until read_rows.
Every job and spec has a pollHint, and nextSteps that you can call as they stand.";

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Handler {
    pub service: Arc<Service>,
    pub data: Arc<Data>,
}

type Context = RequestContext<RoleServer>;

fn caller(context: &Context) -> Result<Caller, ErrorData> {
    let caller = context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get::<Caller>());
    caller.cloned().ok_or_else(|| ErrorData::internal_error("The request has no caller.", None))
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
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let caller = caller(&context)?;
        let mut tools: Vec<_> = TOOLS
            .iter()
            .filter(|tool| tool.check_scope(&caller).is_ok())
            .map(|tool| tool.listing.clone())
            .collect();
        if caller.has_anywhere(Scope::Write) {
            tools.extend(
                self.service.tool_types().await.map_err(protocol_error)?.iter().map(run_tool::listing),
            );
        }
        Ok(ListToolsResult::with_all_items(tools).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let caller = caller(&context)?.in_trace(context.meta.get_traceparent());
        let arguments = request.arguments.unwrap_or_default();
        let job = arguments.get("jobId").or(arguments.get("job_id")).cloned();
        tokio::select! {
            response = under_account(&context, self.dispatch(&caller, &request.name, arguments, &context)) => response,
            () = self.send_progress(&caller, job, &context) => unreachable!("progress goes on until the call ends"),
            // The client has hung up. That ends the wait, and leaves the job alone.
            () = context.ct.cancelled() => Err(ErrorData::internal_error("The request was cancelled.", None)),
        }
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> Result<GetTaskResult, ErrorData> {
        under_account(&context, tasks::get(&self.service, &caller(&context)?, &request.task_id))
            .await
            .map(GetTaskResult::new)
            .map_err(protocol_error)
    }

    /// A job never asks for input, so there is nothing to apply.
    async fn update_task(&self, request: UpdateTaskParams, context: Context) -> Result<(), ErrorData> {
        under_account(&context, tasks::get(&self.service, &caller(&context)?, &request.task_id))
            .await
            .map(drop)
            .map_err(protocol_error)
    }

    async fn cancel_task(&self, request: CancelTaskParams, context: Context) -> Result<(), ErrorData> {
        under_account(&context, tasks::cancel(&self.service, &caller(&context)?, &request.task_id))
            .await
            .map_err(protocol_error)
    }
}

impl Handler {
    async fn dispatch(
        &self,
        caller: &Caller,
        name: &str,
        arguments: JsonObject,
        context: &Context,
    ) -> Result<CallToolResponse, ErrorData> {
        if let Some(tool) = TOOLS.iter().find(|tool| tool.listing.name == name) {
            let answer = tool.call(&self.service, &self.data, caller, arguments).await;
            return Ok(answer.map_or_else(tool_error, |answer| CallToolResult::structured(answer).into()));
        }
        let types = self.service.tool_types().await.map_err(protocol_error)?;
        let job_type =
            types.iter().find(|job_type| name.strip_prefix(run_tool::PREFIX) == Some(&job_type.name));
        let job_type =
            job_type.ok_or_else(|| ErrorData::invalid_params(format!("There is no tool {name:?}."), None))?;
        let as_task = context.client_capabilities().is_some_and(|client| client.supports_tasks());
        Ok(run_tool::call(&self.service, caller, job_type, arguments, as_task)
            .await
            .unwrap_or_else(tool_error))
    }

    /// Counts seconds waited, since the protocol wants a number that only grows, and a job's may not.
    async fn send_progress(&self, caller: &Caller, job: Option<Value>, context: &Context) {
        let Some(token) = context.meta.get_progress_token() else { return std::future::pending().await };
        let job = job.and_then(|id| serde_json::from_value(id).ok());
        for seconds in 1_u32.. {
            tokio::time::sleep(PROGRESS_INTERVAL).await;
            let mut message = "Waiting".to_owned();
            if let Some(id) = job
                && let Ok(job) = self.service.get_job(caller, id, GetJob::default()).await
            {
                message =
                    format!("{}: {}%", job.stage.clone().unwrap_or(job.status.to_string()), job.progress);
            }
            let _ = context
                .peer
                .notify_progress(
                    ProgressNotificationParam::new(token.clone(), seconds.into()).with_message(message),
                )
                .await;
        }
    }
}
