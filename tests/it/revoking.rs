//! What a token has handed out does not outlive it, and a hold outlives the job that made the file.

use crate::support::*;

async fn id_of(world: &World, subject: &str) -> Value {
    let tokens = world.get("/v1/tokens").await.ok();
    list(&tokens["items"]).iter().find(|token| token["subject"] == subject).unwrap()["tokenId"].clone()
}

async fn issue(issuer: &Api, subject: &str) -> (Api, Value) {
    let mut issued = issuer.post("/v1/tokens", json!({"subject": subject, "scopes": EVERY_SCOPE})).await.ok();
    (Api::new(&issuer.url, text(&issued["token"])), issued["issuedByTokenId"].take())
}

async fn revoke(world: &World, subject: &str, query: &str) {
    world
        .call("DELETE", &format!("/v1/tokens/{}{query}", text(&id_of(world, subject).await)), None)
        .await
        .ok();
}

/// Gives the running job, and its file.
async fn held_output(world: &World) -> (Value, Value) {
    world.submit(json!({"requiresRelease": true})).await;
    let claimed = world.claim().await;
    let path = format!("/v1/files?jobId={}&lease={}", text(&claimed["jobId"]), text(&claimed["lease"]));
    (claimed, world.send("POST", &path, "secret\n1\n").await.ok()["fileId"].take())
}

#[tokio::test]
async fn a_token_shows_its_issuer_and_can_be_revoked_with_all_that_it_has_issued() {
    let world = World::new().await;
    let (lead, _) = issue(&world, "lead").await;
    let (deputy, issuer) = issue(&lead, "deputy").await;
    let (helper, _) = issue(&deputy, "helper").await;
    assert_eq!(issuer, id_of(&world, "lead").await);

    revoke(&world, "deputy", "").await;
    helper.get("/v1/me").await.ok();
    revoke(&world, "lead", "?withIssued=true").await;
    helper.get("/v1/me").await.refused(401, "unauthorized");
    world.get("/v1/me").await.ok();
}

#[tokio::test]
async fn links_to_held_files_and_upload_links_end_with_their_token() {
    let world = World::new().await;
    let (lead, _) = issue(&world, "lead").await;
    let mut stream = lead.events("/v1/events").await;
    let (job, _) = held_output(&world).await;
    let streamed = stream.until("job", |job| job["outputFiles"] != json!([])).await;
    let links = [lead.job(&job).await, streamed].map(|mut job| job["outputFiles"][0]["downloadUrl"].take());
    let upload = lead.post("/v1/uploads", json!({})).await.ok();
    for link in &links {
        assert_eq!(world.anonymous().get(text(link)).await.text, "secret\n1\n");
    }

    revoke(&world, "lead", "").await;
    for link in &links {
        world.anonymous().get(text(link)).await.refused(401, "unauthorized");
    }
    world.anonymous().send("PUT", text(&upload["uploadUrl"]), "x").await.refused(401, "unauthorized");
}

#[tokio::test]
async fn a_reviewers_spec_does_not_open_a_held_file_to_others_even_once_it_is_dropped() {
    let world = World::new().await;
    let writer = world.token(&["write"]).await;
    let (job, file) = held_output(&world).await;
    let spec = world.post("/v1/specs", json!({"name": "peek", "fileId": file})).await.ok();
    let score = json!({"type": "data_quality", "input": {"specId": spec["specId"]}});
    for _ in ["while it is the job's", "once it is dropped"] {
        writer.spec("POST", &spec, "/analyze", None).await.refused(403, "held");
        writer.post("/v1/jobs", score.clone()).await.refused(403, "held");
        world.report(&job, "requeue", json!({})).await;
    }
    assert_eq!(world.analyze(&spec).await["status"], "ready");
}
