use serde::Deserialize;
use serde_json::value::RawValue;
use sqlx::{Connection, PgConnection};

use super::{HELD, Upgraded, recorded::differences};
use crate::support::*;

#[derive(Deserialize)]
struct Read {
    token: String,
    path: String,
    status: u16,
    answer: Box<RawValue>,
}

/// Version 0.1.0 said that a job waited for a worker even when there was none, or its type was paused.
fn with_hints_of_release_one(answer: &str) -> String {
    let no_worker = "It is waiting for a worker, but no worker has asked for its type in the last two minutes. \
        Either none is running or all are busy.";
    let paused = "Its type is paused, so it cannot start until an operator resumes the type.";
    answer.replace(no_worker, "It is waiting for a worker.").replace(paused, "It is waiting for a worker.")
}

/// It also told the caller to go on waiting for such a job.
fn without_corrected_advice(mut changed: Vec<String>) -> Vec<String> {
    let correction = ".pollHint was \"It is waiting for a worker. Ask again with wait, which answers as soon as it \
        ends.\", and is \"It is waiting for a worker. Do not keep waiting: tell the user. The job stays queued.\"";
    let jobs = changed.iter().filter_map(|change| change.strip_suffix(correction));
    let expected =
        Vec::from_iter(jobs.flat_map(|job| {
            [format!("{job}{correction}"), format!("{job}.nextSteps had 1 items, and has 0")]
        }));
    changed.retain(|change| !expected.contains(change));
    changed
}

/// The upgrade takes the shape from masked values.
fn with_plain_masks(recorded: &str) -> String {
    recorded.replace("***@*******.***", "***")
}

pub async fn assert_reads_are_as_recorded(upgraded: &Upgraded, release: &Release) {
    // The answers were recorded once the job from SQL had joined its queue.
    eventually("the job from SQL is checked", async || {
        let stats = upgraded.get("/v1/stats").await.ok();
        list(&stats["queues"]).iter().any(|queue| queue["type"] == "report" && queue["runnable"] == 1)
    })
    .await;

    let mut changed = Vec::new();
    for Read { token, path, status, answer } in release.json::<Vec<Read>>("reads.json") {
        let reply = upgraded.with_token(&token).get(&path).await;
        let read = format!("{path} for {token}: ");
        assert_eq!(reply.status, status, "{read}{}", reply.text);
        let actual = upgraded.with_recorded_addresses(&reply.text);
        let recorded = with_plain_masks(answer.get());
        changed.extend(match release.number {
            1 => without_corrected_advice(differences(&read, &recorded, &with_hints_of_release_one(&actual))),
            _ => differences(&read, &recorded, &actual),
        });
    }
    assert!(changed.is_empty(), "{}", changed.join("\n"));
}

#[tokio::test]
async fn every_read_answers_as_it_did_before_the_upgrade() {
    for release in Release::all() {
        assert_reads_are_as_recorded(&Upgraded::at_rest(&release).await, &release).await;
    }
}

#[tokio::test]
async fn files_come_back_byte_for_byte() {
    for release in Release::all() {
        let upgraded = Upgraded::at_rest(&release).await.called_by("root");
        for name in upgraded.contents["files"].as_object().unwrap().keys() {
            assert_eq!(
                upgraded.download(&upgraded.file_path(name)).await,
                upgraded.file_bytes(name),
                "{name}"
            );
        }

        let completed = upgraded.job(&upgraded.job_named("completed")).await;
        let by_link = upgraded.download(text(&completed["outputFiles"][0]["downloadUrl"])).await;
        assert_eq!(by_link, upgraded.file_bytes("output.bin"));
    }
}

#[tokio::test]
async fn loaded_rows_export_to_the_same_bytes_as_before_the_upgrade() {
    for release in Release::all() {
        let upgraded = Upgraded::working(&release, "").await;
        let input = json!({"specId": upgraded.spec_named("ready")["specId"], "format": "csv"});
        let export = upgraded.run("data_export", input).await;
        assert_eq!(
            upgraded.output(&export).await,
            with_plain_masks(str::from_utf8(&upgraded.file_bytes("export.csv")).unwrap())
        );
    }
}

#[tokio::test]
async fn held_data_is_still_held() {
    for release in Release::all() {
        let upgraded = Upgraded::at_rest(&release).await;
        let reader = upgraded.with_token("reader");
        // Searched as text, so that a key which the release did not have cannot leak it either.
        for name in ["undecided", "rejected", "withdrawn", "heldBatch"] {
            let job = upgraded.job_named(name);
            assert!(upgraded.job(&job).await.to_string().contains(HELD), "{name}");
            assert!(!reader.job(&job).await.to_string().contains(HELD), "{name}");
            assert!(!reader.tool("get_job", job.clone()).await.unwrap().to_string().contains(HELD), "{name}");
            assert!(!reader.under(&job, "/logs").await.text.contains(HELD), "{name}");
        }
        assert!(
            !reader.under(&upgraded.job_named("heldBatch"), "/items").await.ok().to_string().contains(HELD)
        );
        assert!(!reader.get("/v1/jobs?status=failed").await.ok().to_string().contains(HELD));

        reader.get(&upgraded.file_path("undecided.txt")).await.refused(403, "held");
        reader.get(&upgraded.file_path("rejected.txt")).await.refused(403, "held");
        assert_eq!(reader.get(&upgraded.file_path("released.txt")).await.text, HELD);
    }
}

#[tokio::test]
async fn the_running_totals_begin_at_what_the_files_and_tallies_add_up_to() {
    for release in Release::all() {
        let upgraded = Upgraded::at_rest(&release).await;
        let mut connection = PgConnection::connect(&upgraded.database.url).await.unwrap();
        let agree = sqlx::query_as(
            "select (select sum(bytes) from jobdock.storage_counts) = (select sum(size) from jobdock.files),
                (select sum(completed) from jobdock.read_type_totals()) = (select sum(completed) from jobdock.tallies)",
        );
        let agree: (bool, bool) = agree.fetch_one(&mut connection).await.unwrap();
        assert_eq!(agree, (true, true));
    }
}
