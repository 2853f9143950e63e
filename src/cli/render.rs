//! Printing for people. Whatever a user or a worker wrote goes through [`plain`] first.

use std::{fmt::Display, io::Write, process::ExitCode, time::Duration};

use comfy_table::{Table, presets};
use indexmap::IndexMap;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::{
    client::{Gate, Job, JobStatus, JobSummary, ReleaseStatus},
    data::model::spec::Spec,
    model::json::Json,
};

/// A reader that has gone, as after `| head`, is no error.
pub type JobFields = IndexMap<String, Json>;

pub fn say(text: impl Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// Still JSON: what a terminal would obey can only stand inside a string, and is escaped there.
pub fn say_json(document: &impl Serialize) {
    let text = serde_json::to_string_pretty(document).unwrap_or_default();
    say(escaped(&text, |letter| !letter.is_ascii_whitespace(), |letter| format!("\\u{:04x}", letter as u32)));
}

/// One line, with nothing that a terminal would obey.
pub fn plain(text: &str) -> String {
    escaped(text, |_| true, |letter| letter.escape_default().to_string())
}

pub fn plain_lines(text: &str) -> String {
    text.lines().map(plain).collect::<Vec<_>>().join("\n")
}

fn escaped(text: &str, applies: fn(char) -> bool, escape: fn(char) -> String) -> String {
    let turns_text_round = |letter| matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().fold(String::new(), |mut out, letter| {
        match (letter.is_control() || turns_text_round(letter)) && applies(letter) {
            true => out += &escape(letter),
            false => out.push(letter),
        }
        out
    })
}

pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .add_rows(rows.into_iter().map(|row| row.iter().map(|cell| plain(cell)).collect::<Vec<_>>()));
    if !header.is_empty() {
        table.set_header(header);
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// Jobs that were read with `fields`, with a column for each key.
pub fn say_fields(jobs: &[JobFields]) {
    let keys = Vec::from_iter(jobs.iter().take(1).flat_map(|job| job.keys().map(String::as_str)));
    let cell = |value: &Json| match value.text() {
        "null" => String::new(),
        text => value.parse().unwrap_or_else(|_| text.to_owned()),
    };
    say(table(&keys, jobs.iter().map(|job| job.values().map(cell).collect())));
}

pub fn facts(facts: impl IntoIterator<Item = (&'static str, Option<String>)>) -> String {
    table(&[], facts.into_iter().filter_map(|(name, value)| Some(vec![name.to_owned(), value?])))
}

pub fn state(job: &JobSummary) -> String {
    match job.release_status {
        Some(refused @ (ReleaseStatus::Rejected | ReleaseStatus::Withdrawn))
            if job.status == JobStatus::Completed =>
        {
            format!("completed, {refused}")
        }
        _ if job.held_items > Some(0) && job.terminal => format!("{}, items held", job.status),
        _ if job.rejected_items > Some(0) && job.terminal => format!("{}, items rejected", job.status),
        _ if job.held && job.status == JobStatus::Completed => "completed, held".into(),
        _ if job.degraded => "completed, degraded".into(),
        Some(decided) if job.source_job_id.is_some() && job.terminal => format!("{}, {decided}", job.status),
        _ => job.status.to_string(),
    }
}

pub fn duration(milliseconds: i64) -> String {
    if milliseconds <= 0 {
        return "0ms".into();
    }
    let rounded = if milliseconds < 10_000 { milliseconds } else { milliseconds / 1000 * 1000 };
    humantime::format_duration(Duration::from_millis(rounded as u64)).to_string()
}

pub fn say_job(job: &Job, json: bool) {
    if json {
        return say_json(job);
    }
    let items = job.total_items.map(|total| {
        format!(
            "{} of {total} done, {} failed",
            job.processed_items.unwrap_or(0),
            job.failed_items.unwrap_or(0)
        )
    });
    let progress = format!("{}% {}", job.progress, job.stage.as_deref().unwrap_or_default());
    let files = job
        .output_files
        .iter()
        .map(|file| ("File", Some(format!("{} ({} bytes) {}", file.name, file.size, file.download_url))));
    say(facts(
        [
            ("Job", Some(job.job_id.to_string())),
            ("Type", Some(job.job_type.clone())),
            ("Ref", job.reference.clone()),
            ("Status", Some(state(job))),
            ("Waiting for", job.waiting_for.clone()),
            (
                "Started by",
                job.spawned_by_job_id
                    .zip(job.step.as_ref())
                    .map(|(id, step)| format!("{id}, as step {step}")),
            ),
            ("Schedule", job.schedule_name.clone()),
            ("Key", job.concurrency_key.clone()),
            ("Retry of", job.retry_of.map(|id| id.to_string())),
            ("Retried as", job.retry_job_id.map(|id| id.to_string())),
            ("Revised as", job.revised_as_job_id.map(|id| id.to_string())),
            ("Progress", Some(progress).filter(|_| job.status == JobStatus::Processing)),
            ("Items", items),
            ("Message", job.status_message.clone()),
            (
                "Attempt",
                job.max_attempts.filter(|_| job.attempt > 1).map(|most| format!("{} of {most}", job.attempt)),
            ),
            ("Took", job.duration_ms.map(duration)),
            ("Error", job.error.clone()),
            (
                if job.gate == Some(Gate::Start) { "Approval" } else { "Release" },
                job.release_job_id.zip(job.release_status).map(|(id, status)| format!("{status} ({id})")),
            ),
        ]
        .into_iter()
        .chain(files),
    ));
    if let Some(result) = job.result.as_ref().filter(|_| job.job_type != "batch") {
        say("Result");
        say_json(result);
    }
}

pub fn say_spec(spec: &Spec, json: bool) {
    if json {
        return say_json(spec);
    }
    let warnings = spec.warnings.iter().map(|warning| ("Warning", Some(warning.message.clone())));
    say(facts(
        [
            ("Spec", Some(spec.spec_id.to_string())),
            ("Name", Some(spec.name.clone())),
            ("Status", Some(spec.status.to_string())),
            ("Table", spec.table.clone()),
            ("Last load", spec.last_job_id.map(|id| id.to_string())),
            ("Error", spec.error.clone()),
        ]
        .into_iter()
        .chain(warnings),
    ));
    if !spec.columns.is_empty() {
        let columns = spec.columns.iter().filter(|column| !column.drop);
        let rows = columns.map(|column| {
            let unit =
                column.unit.as_ref().filter(|_| column.kind.is_number()).map(|unit| format!(" ({unit})"));
            let kind = format!("{}{}", column.kind.sql(), unit.unwrap_or_default());
            vec![column.name.clone(), kind, column.source.clone()]
        });
        say(format_args!("\n{}", table(&["COLUMN", "TYPE", "HEADER"], rows)));
    }
}

/// Draws on stderr, and only if that is a terminal.
pub fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {bar:30} {pos:>3}% {elapsed} {wide_msg}")
        .expect("a valid template");
    let bar = ProgressBar::new(100).with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(120));
    bar
}

pub fn exit_code(job: &JobSummary) -> ExitCode {
    ExitCode::from(match job.status {
        JobStatus::Completed if job.settled && !job.succeeded => 3,
        JobStatus::Completed => 0,
        JobStatus::Failed => 3,
        JobStatus::Cancelled => 4,
        JobStatus::Interrupted => 5,
        JobStatus::Pending | JobStatus::Processing => 6,
    })
}
