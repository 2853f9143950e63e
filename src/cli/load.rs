use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Exit,
    remote::Remote,
    render::{exit_code, plain, say, say_job, say_json, say_spec},
    submit::upload,
    wait::watch,
};
use crate::{
    client::{Client, Job, JobStatus, SpecId},
    model::spec::{Spec, SpecStatus},
};

#[derive(clap::Args)]
#[command(after_help = "Takes CSV, TSV, JSON Lines, a JSON array or xlsx. Exits as `jobdock wait` does.

Examples:
  jobdock load sales.csv
  jobdock load umsatz.csv --encoding windows-1252 --date-order dmy
  jobdock load february.csv --spec $SPEC --mode append --on-bad-row skip")]
pub struct Args {
    file: PathBuf,
    /// The new spec's name [default: the file's]
    #[arg(long, conflicts_with = "spec")]
    name: Option<String>,
    /// Load into this spec's table, in place of making a spec
    #[arg(long, conflicts_with = "Options", requires = "mode")]
    spec: Option<SpecId>,
    /// Whether to keep the rows that the table has
    #[arg(long, value_parser = ["append", "replace"])]
    mode: Option<String>,
    /// With skip, bad rows go to a file of rejects
    #[arg(long, value_parser = ["fail", "skip"], default_value = "fail")]
    on_bad_row: String,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Reading the file")]
#[serde(rename_all = "camelCase")]
struct Options {
    /// Of text that is not UTF-8, such as windows-1252
    #[arg(long)]
    encoding: Option<String>,
    /// The character between cells, or tab
    #[arg(long)]
    delimiter: Option<String>,
    /// The line that holds the headers, from 1; 0 if there are none
    #[arg(long)]
    header_row: Option<u32>,
    /// The workbook's sheet
    #[arg(long)]
    sheet: Option<String>,
    /// How to read a date such as 03/04/2025
    #[arg(long, value_parser = ["dmy", "mdy", "ymd"])]
    date_order: Option<String>,
    /// What stands before a number's fraction
    #[arg(long, value_parser = [".", ","])]
    decimal_mark: Option<String>,
    /// Cells that mean "no value", with commas between
    #[arg(long, value_delimiter = ',')]
    null_words: Option<Vec<String>>,
}

pub async fn run(args: Args) -> Exit {
    let client = args.remote.connection.client()?;
    let file_id = upload(&client, &args.file).await?;
    let spec_id = match args.spec {
        Some(id) => id,
        None => {
            let name = args.name.unwrap_or_else(|| name_of(&args.file));
            let request =
                json!({"name": name, "fileId": file_id, "options": args.options, "autoLoad": false});
            let (spec, analysis) = analyze(&client, client.post("specs", &request).await?).await?;
            if spec.status != SpecStatus::Ready {
                say_spec(&spec, args.remote.json);
                eprintln!("An option that the error names is a flag here: see `jobdock load --help`.");
                return Ok(exit_code(analysis.status));
            }
            spec.spec_id
        }
    };
    let mode = args.mode.as_deref().unwrap_or("append");
    let input = json!({"specId": spec_id, "fileId": file_id, "mode": mode, "onBadRow": args.on_bad_row});
    let load =
        watch(&client, client.submit(&json!({"type": "data_load", "input": input})).await?, None).await?;

    if args.remote.json {
        say_json(&load);
    } else if load.status == JobStatus::Completed {
        let spec = client.get(&format!("specs/{spec_id}"), &()).await?;
        say_spec(&spec, false);
        say_outcome(&spec, &load)?;
    } else {
        say_job(&load, false);
    }
    Ok(exit_code(load.status))
}

pub fn name_of(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The spec once its analysis has ended, and that job.
pub async fn analyze(client: &Client, draft: Spec) -> anyhow::Result<(Spec, Job)> {
    let path = format!("specs/{}", draft.spec_id);
    let started: Spec = client.post(&format!("{path}/analyze"), &json!({})).await?;
    let analysis =
        client.job(started.analysis_job_id.context("the spec was edited meanwhile")?, Duration::ZERO).await?;
    let analysis = watch(client, analysis, None).await?;
    Ok((client.get(&path, &()).await?, analysis))
}

fn say_outcome(spec: &Spec, load: &Job) -> anyhow::Result<()> {
    let (metrics, result): (Value, Value) =
        (load.metrics.clone().unwrap_or_default().parse()?, load.result.clone().unwrap_or_default().parse()?);
    say(format_args!("\nLoaded {} rows; the table has {}.", metrics["recordsWritten"], result["rowCount"]));
    let warnings =
        result["warnings"].as_array().into_iter().flatten().filter_map(|warning| warning["message"].as_str());
    let unsaid = warnings.filter(|message| spec.warnings.iter().all(|warning| warning.message != *message));
    let rejects = load.output_files.iter().map(|file| &*file.download_url);
    unsaid.chain(load.status_message.as_deref()).chain(rejects).for_each(|line| say(plain(line)));
    Ok(())
}
