use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Exit,
    remote::{Remote, json_argument},
    render::{exit_code, plain, say, say_json, say_spec},
    submit::upload,
    wait::watch,
};
use crate::{
    client::{Client, Job, JobStatus, Json, SpecId},
    data::model::{
        spec::{Spec, SpecStatus},
        table::Warning,
    },
};

#[derive(clap::Args)]
#[command(after_help = "Takes CSV, TSV, JSON Lines, a JSON array or xlsx. Exits as `jobdock wait` does.

Examples:
  jobdock load sales.csv
  jobdock load umsatz.csv --encoding windows-1252 --date-order dmy
  jobdock load february.csv --spec $SPEC --mode append --on-bad-row skip")]
pub struct Args {
    /// The file to load
    file: PathBuf,
    /// The new spec's name [default: the file's]
    #[arg(long, conflicts_with = "spec")]
    name: Option<String>,
    /// Columns to rename, retype, drop or mask, as JSON: [{"source": "Zip", "type": "text"}]
    #[arg(long, conflicts_with = "spec", value_parser = json_argument)]
    columns: Option<Json>,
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
            let request = json!({"name": name, "fileId": file_id, "options": args.options, "columns": args.columns, "autoLoad": false});
            let (spec, analysis) = analyze(&client, client.post("specs", &request).await?).await?;
            if spec.status != SpecStatus::Ready {
                say_spec(&if args.remote.json { spec } else { respelled(spec) }, args.remote.json);
                return Ok(exit_code(analysis.status));
            }
            spec.spec_id
        }
    };
    let mode = args.mode.as_deref().unwrap_or("append");
    let input = json!({"specId": spec_id, "fileId": file_id, "mode": mode, "onBadRow": args.on_bad_row});
    let load =
        watch(&client, client.submit(&json!({"type": "data_load", "input": input})).await?, None).await?;

    let mut spec: Spec = client.get(&format!("specs/{spec_id}"), &()).await?;
    // They were about the spec's own file, and this load has said for itself what became of bad rows.
    spec.warnings.retain(|warning| args.spec.is_none() && warning.code != "bad_rows");
    let result: Value = load.result.clone().unwrap_or_default().parse()?;
    let of_load: Vec<Warning> = serde_json::from_value(result["warnings"].clone()).unwrap_or_default();
    for warning in of_load {
        if !spec.warnings.contains(&warning) {
            spec.warnings.push(warning);
        }
    }
    if args.remote.json {
        spec.warnings
            .iter()
            .for_each(|warning| eprintln!("warning: {}", plain(&with_flags(&warning.message))));
        say_json(&load);
    } else {
        say_spec(&respelled(spec), false);
        say_outcome(&load, &result)?;
    }
    Ok(exit_code(load.status))
}

/// The server names options as its API spells them. Here they are flags.
fn with_flags(message: &str) -> String {
    const FLAGS: [(&str, &str); 8] = [
        ("options.encoding", "--encoding"),
        ("options.delimiter", "--delimiter"),
        ("options.headerRow", "--header-row"),
        ("options.sheet", "--sheet"),
        ("options.dateOrder", "--date-order"),
        ("options.decimalMark", "--decimal-mark"),
        ("options.nullWords", "--null-words"),
        ("onBadRow", "--on-bad-row"),
    ];
    FLAGS.iter().fold(message.replace(" in columns", " in --columns"), |message, (option, flag)| {
        message.replace(option, flag)
    })
}

fn respelled(mut spec: Spec) -> Spec {
    let messages = spec.warnings.iter_mut().map(|warning| &mut warning.message).chain(&mut spec.error);
    messages.for_each(|message| *message = with_flags(message));
    spec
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

fn say_outcome(load: &Job, result: &Value) -> serde_json::Result<()> {
    if load.status != JobStatus::Completed {
        let cause = with_flags(load.error.as_deref().unwrap_or_default());
        say(format_args!("\nThe load ended {}, and changed nothing. {}", load.status, plain(&cause)));
        return Ok(());
    }
    let written = load.metrics.clone().unwrap_or_default().parse::<Value>()?["recordsWritten"].take();
    let noun = if written == 1 { "row" } else { "rows" };
    say(format_args!("\nLoaded {written} {noun}; the table has {}.", result["rowCount"]));
    let rejects = load.output_files.iter().map(|file| &*file.download_url);
    load.status_message.as_deref().into_iter().chain(rejects).for_each(|line| say(plain(line)));
    Ok(())
}
