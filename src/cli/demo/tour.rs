//! The demo's steps. They use the public API alone.

use std::{path::Path, time::Duration};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use super::{
    receiver::{ADDRESS, Receiver},
    workflow,
};
use crate::{
    cli::{
        load::{analyze, name_of},
        render::{plain, plain_lines, say},
        submit::upload,
        wait::{next_version, watch},
    },
    client::{Client, Job, JobStatus, Json, WebhookStatus},
    data::model::spec::Spec,
};

const WEBHOOK_DESCRIPTION: &str = "The demo's own receiver";

pub(super) fn step(number: u8, title: &str, detail: impl AsRef<str>) {
    let heading = format!("{number}. {title}");
    say(format_args!("{heading:<12} {}", plain(detail.as_ref())));
}

pub async fn run(client: &Client, file: &Path) -> anyhow::Result<()> {
    let spec = load(client, file).await?;
    let listener = tokio::net::TcpListener::bind((ADDRESS, 0)).await?;
    let url = format!("http://{}/", listener.local_addr()?);
    remove_webhooks(client).await?;
    let endpoint = json!({"url": url, "events": ["release.released"], "description": WEBHOOK_DESCRIPTION});
    let webhook: Value = client.post("webhooks", &endpoint).await?;
    let mut receiver = Receiver::serve(listener, webhook["secret"].as_str().unwrap_or_default())?;
    let released = export_and_release(client, &spec, &mut receiver).await;
    remove_webhooks(client).await?;
    let released = released?;
    ask_through_mcp(client, &released).await?;
    workflow::run(client, &released).await
}

async fn load(client: &Client, file: &Path) -> anyhow::Result<Spec> {
    let draft: Spec =
        client.post("specs", &json!({"name": name_of(file), "fileId": upload(client, file).await?})).await?;
    step(1, "Spec", format!("{:?} is a {}: {}", draft.name, draft.status, draft.spec_id));

    let (spec, _) = analyze(client, draft).await?;
    let load = spec
        .last_job_id
        .with_context(|| format!("the analysis failed: {}", spec.error.as_deref().unwrap_or_default()))?;
    step(
        2,
        "Analysis",
        format!("found {} columns in {} ms", spec.columns.len(), spec.analysis_duration_ms.unwrap_or(0)),
    );
    plain_lines(spec.sql.as_deref().unwrap_or_default())
        .lines()
        .for_each(|line| say(format_args!("{:13}{line}", "")));
    spec.warnings
        .iter()
        .for_each(|warning| say(format_args!("{:13}Warning: {}", "", plain(&warning.message))));

    let load = completed(client, client.job(load, Duration::ZERO).await?).await?;
    let result = value(&load.result)?;
    let (rows, score) = (&result["rowCount"], &result["qualityScore"]);
    step(
        3,
        "Load",
        format!("wrote {rows} rows in {} ms, with a quality score of {score}", load.duration_ms.unwrap_or(0)),
    );
    Ok(spec)
}

async fn export_and_release(client: &Client, spec: &Spec, receiver: &mut Receiver) -> anyhow::Result<Job> {
    let request = json!({"type": "data_export", "input": {"specId": spec.spec_id, "format": "csv"}, "requiresRelease": true});
    let export = completed(client, client.submit(&request).await?).await?;
    step(4, "Export", format!("completed, and is held until a person releases it: {}", export.job_id));

    let mut release = client.release(export.job_id, &json!({"note": "Released by the demo."})).await?;
    let file = release.output_files.first().context("the export has no file")?;
    step(
        5,
        "Release",
        format!("freed {} ({} rows, {} bytes)", file.name, value(&release.result)?["rowCount"], file.size),
    );
    say(format_args!("{:13}{}", "", file.download_url));

    let event = tokio::time::timeout(Duration::from_secs(30), receiver.event_about(release.job_id))
        .await
        .context("no webhook arrived")??;
    step(6, "Webhook", format!("{event} arrived, and its signature is verified"));
    while release.webhook_status == WebhookStatus::Pending {
        release = next_version(client, &release, None).await?;
    }
    Ok(release)
}

async fn ask_through_mcp(client: &Client, job: &Job) -> anyhow::Result<()> {
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get_job", "arguments": {"jobId": job.job_id}}});
    let answer: Value = client
        .mcp()
        .header("mcp-protocol-version", "2025-11-25")
        .json(&call)
        .send()
        .await?
        .error_for_status()?
        .json()
        .await?;
    let seen = &answer["result"]["structuredContent"];
    ensure!(seen["status"] == json!(job.status), "MCP and REST disagree: {answer}");
    step(
        7,
        "MCP",
        format!(
            "get_job says the same as REST: status {}, webhookStatus {}",
            seen["status"], seen["webhookStatus"]
        ),
    );
    Ok(())
}

/// The receiver lives only as long as the run, and a run that was killed has left its endpoint behind.
async fn remove_webhooks(client: &Client) -> anyhow::Result<()> {
    let webhooks: Value = client.get("webhooks", &()).await?;
    for webhook in webhooks["items"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|webhook| webhook["description"] == WEBHOOK_DESCRIPTION)
    {
        client.delete(&format!("webhooks/{}", webhook["webhookId"].as_str().unwrap_or_default())).await?;
    }
    Ok(())
}

pub(super) async fn completed(client: &Client, job: Job) -> anyhow::Result<Job> {
    let job = watch(client, job, None).await?;
    ensure!(
        job.status == JobStatus::Completed,
        "the {} ended {}: {}",
        job.job_type,
        job.status,
        job.error.as_deref().unwrap_or_default()
    );
    Ok(job)
}

pub(super) fn value(json: &Option<Json>) -> serde_json::Result<Value> {
    json.clone().unwrap_or_default().parse()
}
