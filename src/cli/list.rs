use super::{
    job_filter::JobFilter,
    prelude::*,
    remote::workspace_names,
    render::{JobFields, duration, say_fields, state},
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
    /// Show only these keys of each job, such as status,progress
    #[arg(long, value_name = "KEYS")]
    fields: Option<String>,
    #[command(flatten)]
    filter: JobFilter,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(args: Args) -> Exit {
    let client = args.remote.connection.client()?;
    let page = read_page(&client, &args).await?;
    if args.remote.json {
        say_json(&page);
    } else if page.items.is_empty() {
        eprintln!("No jobs match.");
        if args.releases && args.gate.is_none() {
            eprintln!("Add --gate start for the jobs that wait for approval.");
        }
    } else {
        match args.fields {
            Some(_) => say_fields(&page.items),
            None => say_jobs(&client, &args, &Json::of(&page.items).parse::<Vec<_>>()?).await?,
        }
        page.next_cursor.inspect(|cursor| eprintln!("There are more: add --cursor {cursor}"));
    }
    DONE
}

/// A filter that few jobs match may leave a page empty, and that is no answer for a person.
async fn read_page(client: &Client, args: &Args) -> anyhow::Result<Page<JobFields>> {
    let path = if args.releases { "releases" } else { "jobs" };
    let mut cursor = args.cursor.clone();
    loop {
        let own = json!({"gate": args.gate, "limit": args.limit, "cursor": cursor, "fields": args.fields});
        let page: Page<JobFields> = client.get(path, &args.filter.query_with(own)?).await?;
        if !page.items.is_empty() || page.next_cursor.is_none() {
            return Ok(page);
        }
        cursor = page.next_cursor;
    }
}

async fn say_jobs(client: &Client, args: &Args, jobs: &[JobSummary]) -> anyhow::Result<()> {
    let mut headings = vec!["JOB", "TYPE", "STATUS", "PROGRESS", "CREATED (UTC)", "TOOK", "REF"];
    let mut rows = Vec::from_iter(jobs.iter().map(row));
    if args.remote.connection.names_all_workspaces() {
        let names = workspace_names(client).await?;
        headings.insert(1, "WORKSPACE");
        for (row, job) in rows.iter_mut().zip(jobs) {
            row.insert(1, names(&job.workspace_id.to_string()));
        }
    }
    say(table(&headings, rows));
    Ok(())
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
