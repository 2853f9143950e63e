use std::path::PathBuf;

use super::{
    prelude::*,
    remote::{Connection, through_outage},
};
use crate::client::{
    Outcome,
    worker::{COMMIT_MARK, JOB_ID, LEASE, Report},
};

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 4 if the job has been cancelled or its lease lost. Do nothing lasting then.

Examples:
  jobdock report --stage rendering --progress 40
  jobdock report --step download '{\"rows\": 120}'
  jobdock report --commit && send-the-invoices"
)]
pub struct Args {
    /// Pass the point of no return: from here on the job cannot be cancelled, and is never run again
    #[arg(long)]
    commit: bool,
    /// Save a value for the job's later attempts: JSON, or @FILE, or - for stdin. The first under a name stays
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    step: Vec<String>,
    #[command(flatten)]
    progress: Progress,
    #[arg(long, env = JOB_ID, hide = true)]
    job_id: Option<JobId>,
    #[arg(long, env = LEASE, hide = true)]
    lease: Option<String>,
    #[arg(long, env = COMMIT_MARK, hide = true)]
    commit_mark: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
struct Progress {
    /// What the job is doing now
    #[arg(long)]
    stage: Option<String>,
    /// From 0 to 100
    #[arg(long)]
    progress: Option<f64>,
    /// A sentence for whoever is watching
    #[arg(long = "message", value_name = "MESSAGE", visible_alias = "status-message")]
    status_message: Option<String>,
    /// How many items the job has
    #[arg(long)]
    total_items: Option<u64>,
    /// How many of them are done
    #[arg(long)]
    processed_items: Option<u64>,
}

pub async fn run(args: Args) -> Exit {
    let (job_id, lease) =
        args.job_id.zip(args.lease).context("this is for a command that `jobdock work` runs")?;
    let client = args.connection.client()?;
    let mut report =
        Report::new(if args.commit { "commit" } else { "heartbeat" }, serde_json::json!(args.progress));
    for [name, value] in args.step.as_chunks().0 {
        let value =
            json_argument(value).map_err(|why| anyhow::anyhow!("the value of the step {name}: {why}"))?;
        report.steps.entry(name.clone()).or_insert(value);
    }
    let must_arrive = args.commit || !report.steps.is_empty();
    // Made first: a worker that leaves must not kill a command whose commit is on its way.
    if let Some(mark) = args.commit_mark.filter(|_| args.commit) {
        std::fs::write(mark, "")?;
    }
    let send = || report.send(&client, job_id, &lease, None);
    let sent = if must_arrive { through_outage(None, send).await } else { send().await };
    let result = match sent {
        // Progress is not worth failing a command for.
        Err(error) if error.is_transient() && !must_arrive => return DONE,
        answered => answered?,
    };
    match result.outcome {
        Outcome::Ok => DONE,
        Outcome::Invalid => anyhow::bail!(result.error.unwrap_or_default()),
        Outcome::CancelRequested | Outcome::LeaseLost => {
            eprintln!("The job has been cancelled, or is no longer this worker's.");
            Ok(ExitCode::from(4))
        }
    }
}
