use serde::Serialize;

use super::{
    DONE, Exit,
    remote::Remote,
    render::{duration, say, say_json, state, table},
};
use crate::client::{JobId, JobSummary, SpecId};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  jobdock list --status failed,interrupted\n  jobdock list --releases")]
pub struct Args {
    /// List the release jobs that wait for a decision, oldest first
    #[arg(long, conflicts_with_all = ["status", "job_type", "reference", "spec_id", "parent_job_id", "spawned_by_job_id"])]
    releases: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
struct Filter {
    /// With --releases: held results, jobs that wait for approval, or both [default: result]
    #[arg(long, value_parser = ["result", "start", "all"], requires = "releases")]
    gate: Option<String>,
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
    /// The most jobs to show, up to 1000
    #[arg(long, default_value_t = 50)]
    limit: u32,
    /// Go on from an earlier page
    #[arg(long)]
    cursor: Option<String>,
}

pub async fn run(args: Args) -> Exit {
    let client = args.remote.connection.client()?;
    let page = if args.releases {
        client.get("releases", &args.filter).await?
    } else {
        client.jobs(&args.filter).await?
    };
    if args.remote.json {
        say_json(&page);
    } else if page.items.is_empty() {
        eprintln!("No jobs match.");
        if args.releases && args.filter.gate.is_none() {
            eprintln!("Add --gate start for the jobs that wait for approval.");
        }
    } else {
        say(table(
            &["JOB", "TYPE", "STATUS", "PROGRESS", "CREATED (UTC)", "TOOK", "REF"],
            page.items.iter().map(row),
        ));
        page.next_cursor.inspect(|cursor| eprintln!("There are more: add --cursor {cursor}"));
    }
    DONE
}

fn row(job: &JobSummary) -> Vec<String> {
    vec![
        job.job_id.to_string(),
        job.job_type.clone(),
        state(job),
        format!("{:>3}%", job.progress),
        job.created_at.format("%F %T").to_string(),
        job.duration_ms.map(duration).unwrap_or_default(),
        job.reference.clone().unwrap_or_default(),
    ]
}
