//! A job's timeline, as `jobdock status` shows it.

use super::{
    prelude::*,
    render::{duration, plain, plain_lines},
};
use crate::{
    client::{Error, JobSummary},
    model::timeline::{Timeline, TimelineEntry},
};

const LARGEST_PAGE: i32 = 1_000;
const LONGEST_DETAIL: usize = 80;

/// Shows the last `most` entries. A job that has only run once, and not failed, has nothing to add.
pub async fn say_timeline(client: &Client, job: &JobSummary, most: Option<u16>) -> Result<(), Error> {
    let path = format!("jobs/{}/timeline", job.job_id);
    let query = match most {
        Some(most) => json!({"latest": true, "limit": most}),
        None => json!({"limit": LARGEST_PAGE}),
    };
    let mut timeline: Timeline = client.get(&path, &query).await?;
    while let Some(cursor) = timeline.next_cursor.take() {
        let page: Timeline = client.get(&path, &json!({"limit": LARGEST_PAGE, "cursor": cursor})).await?;
        timeline.items.extend(page.items);
        timeline.next_cursor = page.next_cursor;
    }

    if let Some(run) = timeline.latest_run.as_ref().filter(|run| run.error.is_some()) {
        say_failure(run);
    }
    if !timeline.awaited.is_empty() {
        let mut names = Vec::from_iter(timeline.awaited.iter().map(title));
        let more = timeline.counts.awaited as usize - names.len();
        names.extend((more > 0).then(|| format!("and {more} more")));
        say(format_args!("Awaits {}", plain(&names.join(", "))));
    }
    if timeline.counts.all > timeline.counts.runs.min(1) {
        say("Timeline");
        if timeline.skipped > 0 {
            say(format_args!("  … {} earlier entries, which --all-steps shows", timeline.skipped));
        }
        say(table(&[], timeline.items.iter().map(row)));
    }
    if timeline.held && timeline.counts.runs > 0 {
        say("Its steps and errors are held. Reading them needs the release scope.");
    }
    Ok(())
}

fn say_failure(run: &TimelineEntry) {
    let Some(text) = run.traceback.as_ref().or(run.name.as_ref().and(run.error.as_ref())) else { return };
    let place = run.name.as_ref().map_or(String::new(), |step| format!(" in step {}", plain(step)));
    say(format_args!("Attempt {} failed{place}", run.attempt.unwrap_or_default()));
    plain_lines(text).lines().for_each(|line| say(format_args!("  {line}")));
}

fn title(entry: &TimelineEntry) -> String {
    if let Some((run, attempt)) = entry.run.zip(entry.attempt) {
        return format!("run {run}, attempt {attempt}");
    }
    match (&entry.name, &entry.job) {
        (Some(name), _) => format!("{} {name}", entry.kind),
        (None, Some(job)) if entry.kind == "dependency" => format!("dependency {}", job.job_type),
        _ => entry.kind.clone(),
    }
}

fn row(entry: &TimelineEntry) -> Vec<String> {
    let is_degraded = entry.job.as_ref().is_some_and(|job| job.degraded);
    let notes = [
        is_degraded.then_some(", degraded"),
        entry.handled.then_some(", handled"),
        entry.inherited.then_some(", inherited"),
    ];
    vec![
        entry.start_time.or(entry.end_time).map_or(String::new(), |time| time.format("  %F %TZ").to_string()),
        title(entry),
        entry.state.replace('_', " ") + &String::from_iter(notes.into_iter().flatten()),
        entry.duration_ms.map(duration).unwrap_or_default(),
        shortened(&detail(entry).unwrap_or_default()),
    ]
}

fn detail(entry: &TimelineEntry) -> Option<String> {
    let failed_items = |job: &JobSummary| {
        let failed = job.failed_items.filter(|failed| *failed > 0)?;
        Some(format!("{failed} of {} items did not complete", job.total_items?))
    };
    let error = entry
        .error
        .clone()
        .or_else(|| entry.job.as_ref().and_then(|job| job.error.clone().or(failed_items(job))));
    let value = || entry.value.as_ref().map(|value| value.text().to_owned());
    let large_value = || {
        entry.value_bytes.filter(|bytes| *bytes > "null".len() as i32).map(|bytes| format!("({bytes} bytes)"))
    };
    let deadline = || entry.deadline.map(|time| time.format("until %F %TZ").to_string());
    error.or_else(value).or_else(large_value).or_else(deadline).or_else(|| entry.worker.clone())
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(LONGEST_DETAIL) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
