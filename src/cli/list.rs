use super::{
    job_filter::JobFilter,
    prelude::*,
    remote::workspace_names,
    render::{duration, state},
};
use crate::client::{JobSummary, Page};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  jobdock list --status failed,interrupted\n  jobdock list --releases")]
pub struct Args {
    /// List the release jobs that wait for a decision, oldest first
    #[arg(long, conflicts_with = "JobFilter")]
    releases: bool,
    /// With --releases: held results, jobs that wait for approval, or both [default: result]
    #[arg(long, value_parser = ["result", "start", "all"], requires = "releases")]
    gate: Option<String>,
    /// The most jobs to show, up to 1000
    #[arg(long, default_value_t = 50)]
    limit: u32,
    /// Go on from an earlier page
    #[arg(long)]
    cursor: Option<String>,
    #[command(flatten)]
    filter: JobFilter,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(args: Args) -> Exit {
    let client = args.remote.connection.client()?;
    let path = if args.releases { "releases" } else { "jobs" };
    let mut cursor = args.cursor;
    // A filter that few jobs match may leave a page empty, and that is no answer for a person.
    let page = loop {
        let query =
            args.filter.query_with(json!({"gate": args.gate, "limit": args.limit, "cursor": cursor}))?;
        let page: Page<JobSummary> = client.get(path, &query).await?;
        if !page.items.is_empty() || page.next_cursor.is_none() {
            break page;
        }
        cursor = page.next_cursor;
    };
    if args.remote.json {
        say_json(&page);
    } else if page.items.is_empty() {
        eprintln!("No jobs match.");
        if args.releases && args.gate.is_none() {
            eprintln!("Add --gate start for the jobs that wait for approval.");
        }
    } else {
        let mut headings = vec!["JOB", "TYPE", "STATUS", "PROGRESS", "CREATED (UTC)", "TOOK", "REF"];
        let mut rows = Vec::from_iter(page.items.iter().map(row));
        if args.remote.connection.names_all_workspaces() {
            let names = workspace_names(&client).await?;
            headings.insert(1, "WORKSPACE");
            for (row, job) in rows.iter_mut().zip(&page.items) {
                row.insert(1, names(&job.workspace_id.to_string()));
            }
        }
        say(table(&headings, rows));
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
