//! The rows for schedules in the table of tools.

use serde::Serialize;
use utoipa::ToSchema;

use super::tool::{About, Call, Impact::*, Tool};
use crate::model::{
    access::Scope::{Read, Write},
    arguments::Nothing,
    page::PageRequest,
    scalar::Name,
    schedule::{PreviewTimes, PutSchedule, UpdateSchedule},
};

const NAME: Option<&str> = Some("name");

#[derive(Serialize, ToSchema)]
struct Deleted {
    /// The schedule's name.
    deleted: Name,
}

pub fn all() -> Vec<Tool> {
    vec![
        Tool::new(
            About {
                name: "put_schedule",
                title: "Create or replace a schedule",
                scopes: &[Write],
                impact: Runs,
                id: NAME,
                description: "Use this to run a job again and again. Choose the name yourself; job.type comes from list_job_types. \
                    Pass the user's timeZone. One call is enough, so stop there. Next, tell the user its nextRunAt.",
            },
            |call: Call<PutSchedule>| async move {
                call.service.put_schedule(&call.caller, &call.id::<Name>()?, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "update_schedule",
                title: "Change, pause or resume a schedule",
                scopes: &[Write],
                impact: Runs,
                id: NAME,
                description: "Use this to pause or resume a schedule, or to change only some of its keys. name comes from \
                    list_schedules. Stop after one call. Next, tell the user its nextRunAt.",
            },
            |call: Call<UpdateSchedule>| async move {
                call.service.update_schedule(&call.caller, &call.id::<Name>()?, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "list_schedules",
                title: "List schedules",
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this to see what runs on a schedule, when it runs next, and in lastSkip why its last run made no \
                    job. Stop when nextCursor is null. Next, call get_job with a lastJobId from the answer.",
            },
            |call: Call<PageRequest>| async move { call.service.list_schedules(&call.caller, call.request).await },
        ),
        Tool::new(
            About {
                name: "trigger_schedule",
                title: "Run a schedule now",
                scopes: &[Write],
                impact: Runs,
                id: NAME,
                description: "Use this to make a schedule's job at once. name comes from list_schedules. Stop if it answers overlap: \
                    the last job has not settled. Next, call get_job with the jobId and wait: 45.",
            },
            |call: Call<Nothing>| async move {
                call.service.run_schedule(&call.caller, &call.id::<Name>()?).await
            },
        ),
        Tool::new(
            About {
                name: "delete_schedule",
                title: "Delete a schedule",
                scopes: &[Write],
                impact: Overrides,
                id: NAME,
                description: "Use this when a schedule is no longer wanted. name comes from list_schedules. Stop after one call. \
                    The jobs that it made go on: next, call cancel_job on any that should not.",
            },
            |call: Call<Nothing>| async move {
                let name: Name = call.id()?;
                call.service.delete_schedule(&call.caller, &name).await?;
                Ok(Deleted { deleted: name })
            },
        ),
        Tool::new(
            About {
                name: "list_schedule_times",
                title: "List the next times of a cron expression",
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this to check that a cron expression means what the user asked for. The times in the answer are \
                    in UTC. Stop when they are right. Next, call put_schedule with the cron and timeZone from this call.",
            },
            |call: Call<PreviewTimes>| async move {
                call.service.list_schedule_times(&call.caller, call.request).await
            },
        ),
    ]
}
