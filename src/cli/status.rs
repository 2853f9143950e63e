use super::{
    prelude::*,
    render::{JobFields, exit_code, say_fields, say_job, say_spec},
    timeline::say_timeline,
    tree::say_tree,
};

const LATEST_ENTRIES: u16 = 50;

#[derive(clap::Args)]
#[command(
    after_help = "Shows a job with its timeline, its dependencies and the tree of jobs that it has started. For a job that has ended, exits as `jobdock wait` does.

Example:
  jobdock status $JOB --json | jq .result"
)]
pub struct Args {
    /// A job's id, or a spec's
    #[arg(value_parser = whole_id)]
    id: uuid::Uuid,
    /// Show only these keys of a job, such as status,progress, and exit with 0 however it has ended
    #[arg(long, value_name = "KEYS")]
    fields: Option<String>,
    /// Show the whole timeline, and not only its last 50 entries
    #[arg(long, conflicts_with_all = ["fields", "json"])]
    all_steps: bool,
    #[command(flatten)]
    remote: Remote,
}

fn whole_id(text: &str) -> Result<uuid::Uuid, &'static str> {
    text.parse().map_err(|_| "must be the whole id of a job or a spec, a UUID")
}

pub async fn run(args: Args) -> Exit {
    let client = args.remote.connection.client()?;
    if let Some(fields) = args.fields {
        let job: JobFields = client.get(&format!("jobs/{}", args.id), &[("fields", fields)]).await?;
        match args.remote.json {
            true => say_json(&job),
            false => say_fields(&[job]),
        }
        return DONE;
    }
    match client.job(JobId(args.id), Duration::ZERO).await {
        Err(no_job) if no_job.code() == Some("not_found") => {
            say_spec(
                &client.get("status", &[("specId", args.id)]).await.map_err(|_| no_job)?,
                args.remote.json,
            );
            DONE
        }
        job => {
            let job = job?;
            say_job(&job, args.remote.json);
            if !args.remote.json {
                say_timeline(&client, &job, (!args.all_steps).then_some(LATEST_ENTRIES)).await?;
                say_tree(&client, &job).await?;
            }
            if job.terminal { Ok(exit_code(&job)) } else { DONE }
        }
    }
}
