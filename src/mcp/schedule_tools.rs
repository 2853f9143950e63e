//! The rows for schedules in the table of tools.

use serde::Serialize;
use utoipa::ToSchema;

use super::{
    brief::Brief,
    listing::Impact::*,
    preferences::Group::*,
    tool::{About, Call, Tool},
};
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

impl Brief for Deleted {}

pub fn all() -> Vec<Tool> {
    vec![
        Tool::new(
            About {
                name: "put_schedule",
                title: "Create or replace a schedule",
                groups: &[Schedules],
                scopes: &[Write],
                impact: Runs,
                id: NAME,
                description: "Use this to run a job again and again. Choose a name: it replaces any schedule of that \
                    name. Pass the user's timeZone. Stop after one call. Next, tell the user its nextRunAt, which is \
                    in UTC.",
            },
            |call: Call<PutSchedule>| async move {
                call.service.schedules.put(&call.caller, &call.id::<Name>()?, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "update_schedule",
                title: "Change, pause or resume a schedule",
                groups: &[Schedules],
                scopes: &[Write],
                impact: Runs,
                id: NAME,
                description: "Use this to pause, resume or change a schedule. job is replaced whole. Stop after one \
                    call. Next, tell the user its nextRunAt.",
            },
            |call: Call<UpdateSchedule>| async move {
                call.service.schedules.update(&call.caller, &call.id::<Name>()?, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "list_schedules",
                title: "List schedules",
                groups: &[Schedules],
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this to see the schedules, and in lastSkip why a run made no job. Stop when there is \
                    no nextCursor. Next, call get_job with a lastJobId.",
            },
            |call: Call<PageRequest>| async move { call.service.schedules.list(&call.caller, call.request).await },
        ),
        Tool::new(
            About {
                name: "trigger_schedule",
                title: "Run a schedule now",
                groups: &[Schedules],
                scopes: &[Write],
                impact: Runs,
                id: NAME,
                description: "Use this to make a schedule's job now. Stop if it answers overlap: the last job is not \
                    over. Next, call get_job.",
            },
            |call: Call<Nothing>| async move {
                call.service.schedules.run_now(&call.caller, &call.id::<Name>()?).await
            },
        ),
        Tool::new(
            About {
                name: "delete_schedule",
                title: "Delete a schedule",
                groups: &[Schedules],
                scopes: &[Write],
                impact: Overrides,
                id: NAME,
                description: "Use this when a schedule is no longer wanted. Stop after one call. Its jobs go on: next, \
                    cancel_job any that should not.",
            },
            |call: Call<Nothing>| async move {
                let name: Name = call.id()?;
                call.service.schedules.delete(&call.caller, &name).await?;
                Ok(Deleted { deleted: name })
            },
        ),
        Tool::new(
            About {
                name: "list_schedule_times",
                title: "List the next times of a cron expression",
                groups: &[Schedules],
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this to check a cron expression. Stop when the times, in UTC, are right. Next, call \
                    put_schedule.",
            },
            |call: Call<PreviewTimes>| async move {
                call.service.schedules.list_times(&call.caller, call.request).await
            },
        ),
    ]
}
