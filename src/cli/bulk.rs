use std::collections::HashSet;

use anyhow::bail;
use indicatif::{ProgressBar, ProgressStyle};

use super::{job_filter::JobFilter, prelude::*};
use crate::{
    client,
    model::{
        bulk::{BulkAction, BulkOutcome},
        job_filter::JobCounts,
    },
};

const MOST_TRIES: u32 = 30;

#[derive(clap::Args)]
#[command(after_help = "It acts only on jobs that exist when it starts. If it is cut off, run it again.

Examples:
  jobdock bulk cancel --workspace '*' --type report --status pending --dry-run
  jobdock bulk retry --status failed --error-code timeout --created-after 2030-01-31T09:00:00Z")]
pub struct Args {
    action: BulkAction,
    /// Up to 1000 jobs, in place of filters. `release` takes only these
    job_ids: Vec<JobId>,
    /// Change nothing, and say how many jobs match
    #[arg(long)]
    dry_run: bool,
    /// Why. It is kept in the audit log, and with each decision
    #[arg(long)]
    note: Option<String>,
    #[command(flatten)]
    filter: JobFilter,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(args: Args) -> Exit {
    let client = args.remote.connection.client()?;
    let job_ids = Some(HashSet::<_>::from_iter(args.job_ids)).filter(|ids| !ids.is_empty());
    if job_ids.is_none() && args.filter.query_with(json!({}))?.is_empty() {
        bail!("give the ids of jobs, or a filter such as --type or --status");
    }
    let filter = serde_json::to_value(&args.filter)?;
    let mut request = json!({"action": args.action, "filter": filter, "jobIds": job_ids, "note": args.note, "dryRun": true});
    let expected = match call(&client, &request).await {
        // Jobs that are too many to count can still be acted on.
        Err(error) if !args.dry_run && error.code() == Some("limit_exceeded") => BulkOutcome::default(),
        counted => counted?,
    };
    if let Some(ids) = job_ids.as_ref().filter(|ids| expected.matched < ids.len() as i64) {
        bail!(
            "only {} of the {} ids name jobs that you can act on here. Nothing was changed",
            expected.matched,
            ids.len()
        );
    }
    if args.dry_run {
        if args.remote.json {
            say_json(&expected);
            return DONE;
        }
        let statuses =
            if job_ids.is_none() { by_status(&client, &args.filter).await? } else { String::new() };
        say(format_args!("{} jobs match{statuses}. Nothing was changed.", expected.matched));
        return DONE;
    }

    request["dryRun"] = false.into();
    let total = work_through(&client, request, expected.matched).await?;
    if args.remote.json {
        say_json(&total);
        return DONE;
    }
    say(format_args!("{} matched, {} changed, {} skipped.", total.matched, total.changed, total.skipped));
    if total.matched < expected.matched {
        let others = expected.matched - total.matched;
        say(format_args!(
            "{others} more no longer matched by their turn, as when a batch takes its items with it."
        ));
    }
    DONE
}

/// Such as ": 12 failed, 4 pending".
async fn by_status(client: &Client, filter: &JobFilter) -> anyhow::Result<String> {
    let counts: JobCounts =
        client.get("jobs/counts", &filter.query_with(json!({"groupBy": "status"}))?).await?;
    let groups = counts.items.iter().filter_map(|group| Some(format!("{} {}", group.count, group.status?)));
    let list = Vec::from_iter(groups).join(", ");
    Ok(if list.is_empty() { list } else { format!(": {list}") })
}

async fn work_through(client: &Client, mut request: Value, expected: i64) -> anyhow::Result<BulkOutcome> {
    let bar = ProgressBar::new(expected as u64)
        .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} jobs")?);
    bar.tick();
    let mut total = BulkOutcome::default();
    loop {
        let stopped = || format!("stopped after changing at least {} jobs", total.changed);
        let part = call(client, &request).await.with_context(stopped)?;
        total.matched += part.matched;
        total.changed += part.changed;
        total.skipped += part.skipped;
        bar.inc(part.matched as u64);
        request["cursor"] = json!(part.next_cursor);
        if part.next_cursor.is_none() {
            bar.finish_and_clear();
            return Ok(total);
        }
    }
}

/// Repeating a call does no harm.
async fn call(client: &Client, request: &Value) -> Result<BulkOutcome, client::Error> {
    for _ in 1..MOST_TRIES {
        match client.post("jobs/bulk", request).await {
            Err(error) if error.code().is_some() && error.is_transient() => {
                tokio::time::sleep(Duration::from_secs(1)).await
            }
            answer => return answer,
        }
    }
    client.post("jobs/bulk", request).await
}
