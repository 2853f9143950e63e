use super::{HELD, Upgraded};
use crate::support::*;

#[tokio::test]
async fn an_old_review_link_shows_its_job_and_decides_on_it() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        let (reviewer, link) = (upgraded.anonymous(), upgraded.link("review"));
        assert_has(&reviewer.get(link).await.ok(), json!({"canDecide": true, "job": {"result": HELD}}));

        reviewer.post(link, json!({"decision": "release"})).await.ok();
        assert_has(
            &upgraded.read_job("heldAndLinked").await,
            json!({"releaseStatus": "released", "decision": {"by": "ana@example.org", "via": "initech"}}),
        );
    }
}

#[tokio::test]
async fn an_old_progress_link_and_an_old_stream_link_follow_their_job_to_its_end() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        let (visitor, progress) = (upgraded.anonymous(), upgraded.link("progress"));
        assert_eq!(visitor.get(progress).await.ok()["status"], "pending");
        let streams = [
            visitor.events(&format!("{progress}/events")).await,
            visitor.events(upgraded.link("jobStream")).await,
        ];

        upgraded.complete(&upgraded.claim_named("errand").await, json!(null)).await;
        for mut stream in streams {
            let ended = stream.until("job", |job| job["status"] == "completed").await;
            assert_has(&ended, upgraded.job_named("errand"));
        }
    }
}

#[tokio::test]
async fn an_old_stream_link_of_a_limited_token_shows_only_its_types() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        let mut stream = upgraded.anonymous().events(upgraded.link("limitedStream")).await;
        stream.until("resync", |_| true).await;

        for job_type in ["chore", "errand"] {
            upgraded.submit(json!({"type": job_type})).await;
        }
        assert_eq!(stream.until("job", |_| true).await["type"], "errand");
    }
}

#[tokio::test]
async fn old_download_links_give_their_files_and_a_held_one_stops_with_its_makers_token() {
    for release in Release::since(2) {
        let upgraded = Upgraded::at_rest(&release).await.called_by("root");
        let open = async |link| upgraded.anonymous().get(upgraded.link(link)).await;
        assert_eq!(open("heldDownload").await.text, HELD);

        upgraded.revoke("initech").await;
        eventually("the link stops", async || open("heldDownload").await.status == 401).await;
        assert_eq!(open("download").await.text.as_bytes(), upgraded.file_bytes("linked.txt"));
    }
}
