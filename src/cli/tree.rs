//! The jobs around one job: what it waits for, and what it has started.

use super::{prelude::*, render::state};
use crate::client::{Error, JobOutcome, JobSummary};

/// Each row costs a request, and a longer tree is of little use in a terminal.
const MOST_ROWS: usize = 200;
const MOST_SIBLINGS: usize = 50;

pub async fn say_tree(client: &Client, job: &JobSummary) -> Result<(), Error> {
    if !job.after.is_empty() {
        say("Dependencies");
        say(table(&[], client.dependencies(job.job_id).await?.iter().map(dependency_row)));
    }
    let mut rows = Vec::new();
    let client = client.clone().in_workspace(&job.workspace_id.to_string());
    add_children(&client, job, "  ", &mut rows).await?;
    if !rows.is_empty() {
        say("Children");
        say(table(&[], rows));
    }
    Ok(())
}

fn dependency_row(outcome: &JobOutcome) -> Vec<String> {
    let state = match outcome.status {
        JobStatus::Completed if !outcome.settled => "completed, held".to_owned(),
        JobStatus::Completed if !outcome.succeeded => "completed, not released".to_owned(),
        status => status.to_string(),
    };
    vec![format!("  {}", outcome.job_type), state, outcome.job_id.to_string()]
}

async fn add_children(
    client: &Client,
    parent: &JobSummary,
    indent: &str,
    rows: &mut Vec<Vec<String>>,
) -> Result<(), Error> {
    if parent.worker.is_none() {
        return Ok(());
    }
    let page = client.jobs(&json!({"spawnedByJobId": parent.job_id, "limit": MOST_SIBLINGS})).await?;
    if page.next_cursor.is_some() {
        rows.push(left_out(indent, "earlier", parent.job_id));
    }
    for (newer_siblings, child) in page.items.iter().enumerate().rev() {
        if rows.len() >= MOST_ROWS {
            rows.push(left_out(indent, "later", parent.job_id));
            break;
        }
        let (branch, trunk) = if newer_siblings == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        let waiting = child.waiting_for.as_ref().map_or(String::new(), |reason| format!(" ({reason})"));
        rows.push(vec![
            format!("{indent}{branch}{}", child.step.as_deref().unwrap_or_default()),
            child.job_type.clone(),
            state(child) + &waiting,
            child.job_id.to_string(),
        ]);
        Box::pin(add_children(client, child, &format!("{indent}{trunk}"), rows)).await?;
    }
    Ok(())
}

fn left_out(indent: &str, which: &str, parent: JobId) -> Vec<String> {
    vec![format!("{indent}…"), String::new(), format!("{which} children of"), parent.to_string()]
}
