use std::path::{Path, PathBuf};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{job_options::JobOptions, prelude::*, wait::show_new};
use crate::client::FileId;

#[derive(clap::Args)]
#[command(after_help = r#"Prints the job's id.

Examples:
  jobdock submit report '{"month": "2030-01"}' --wait
  jobdock submit gzip --file big.log --requires-release
  jobdock submit send_email @email.json --after $REPORT --requires-approval
  jobdock submit report @input.json --json"#)]
pub struct Args {
    /// The job type
    #[arg(value_name = "TYPE")]
    job_type: String,
    /// JSON, or @FILE, or - for stdin [default: {}]
    #[arg(value_parser = json_argument)]
    input: Option<Json>,
    /// The same as INPUT
    #[arg(long = "input", value_name = "INPUT", value_parser = json_argument, conflicts_with = "input")]
    named_input: Option<Json>,
    /// Upload this file and give it to the job; repeat it for several
    #[arg(long)]
    file: Vec<PathBuf>,
    /// Wait for the job to end, and exit as `jobdock wait` does
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    #[command(flatten)]
    #[serde(flatten)]
    job: JobOptions,
    /// Start only once this job has ended, and has been released if it is held; repeat it for several
    #[arg(long, value_name = "JOB_ID", value_delimiter = ',')]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    after: Vec<JobId>,
    /// What to do if one of those does not succeed [default: cancel]
    #[arg(long, value_parser = ["cancel", "run"], requires = "after")]
    on_dependency_failure: Option<String>,
    /// Do not start before this RFC 3339 time
    #[arg(long)]
    run_at: Option<String>,
    /// Fail if not started by this RFC 3339 time
    #[arg(long)]
    start_by: Option<String>,
    /// Submitting the same again with this key gives the same job
    #[arg(long)]
    idempotency_key: Option<String>,
}

/// A job as a submit or a schedule asks for it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobRequest<Options> {
    #[serde(rename = "type")]
    pub job_type: String,
    pub input: Option<Json>,
    pub input_file_ids: Option<Vec<FileId>>,
    #[serde(flatten)]
    pub options: Options,
}

pub async fn run(args: Args) -> Exit {
    let client = args.remote.connection.client()?;
    let request = JobRequest {
        job_type: args.job_type,
        input: args.input.or(args.named_input),
        input_file_ids: Some(upload_all(&client, &args.file).await?),
        options: args.options,
    };
    show_new(&client, client.submit(&request).await?, args.wait, args.remote.json).await
}

pub async fn upload_all(client: &Client, paths: &[PathBuf]) -> anyhow::Result<Vec<FileId>> {
    stream::iter(paths).then(|path| upload(client, path)).try_collect().await
}

pub async fn upload(client: &Client, path: &Path) -> anyhow::Result<FileId> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(client
        .upload(path, &name, None)
        .await
        .with_context(|| format!("cannot upload {}", path.display()))?
        .file_id)
}
