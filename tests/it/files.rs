use crate::support::*;

fn as_worker(claimed: &Value) -> String {
    format!("jobId={}&lease={}", text(&claimed["jobId"]), text(&claimed["lease"]))
}

#[tokio::test]
async fn a_file_of_many_chunks_comes_back_whole_and_only_as_a_download() {
    let world = World::new().await;
    let content: String = (0..300_000).map(|n| format!("{n}\n")).collect();
    let stored = world.send("POST", "/v1/files?name=a%22%0D%0Ab.html", content.clone()).await.ok();
    let digest = hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, content.as_bytes()));
    assert_has(&stored, json!({"size": content.len(), "sha256": digest}));
    let read = world.get(&format!("/v1/files/{}", text(&stored["fileId"]))).await;
    assert!(read.text == content);
    assert_eq!(
        read.headers["content-disposition"],
        r#"attachment; filename="a___b.html"; filename*=UTF-8''a%22%0D%0Ab.html"#
    );
    assert_eq!(read.headers["content-type"], "application/octet-stream");
}

#[tokio::test]
async fn an_upload_link_works_once_for_its_own_purpose_and_survives_a_failed_try() {
    let world = World::with(&[("JOBDOCK_MAX_FILE_BYTES", "10")]).await;
    let upload = world.post("/v1/uploads", json!({"name": "a.txt"})).await.ok();
    let (link, file) = (text(&upload["uploadUrl"]), format!("/v1/files/{}", text(&upload["fileId"])));
    world.get(&file).await.refused(404, "not_found");
    world.anonymous().send("PUT", link, "far too many bytes").await.refused(413, "too_large");
    eventually("the link works again", async || {
        world.anonymous().send("PUT", link, "hello").await.status == 200
    })
    .await;
    world.anonymous().send("PUT", link, "other").await.refused(409, "already_exists");
    assert_eq!(world.get(&file).await.text, "hello");

    world.anonymous().get(&link.replace("uploads", "downloads")).await.refused(401, "unauthorized");
    Api::new(&world.url, link.rsplit('/').next().unwrap()).get("/v1/me").await.refused(401, "unauthorized");
    world.anonymous().get(&format!("/v1/downloads/{}", world.token)).await.refused(401, "unauthorized");
}

#[tokio::test]
async fn a_worker_reads_only_its_jobs_input_and_only_while_it_holds_the_lease() {
    let world = World::new().await;
    let worker = world.token(&["work"]).await;
    let (input, unrelated) = (world.upload("in", "12345").await, world.upload("other", "x").await);
    let job = world.submit(json!({"inputFileIds": [input]})).await;
    assert_eq!(job["jobSize"], 7);
    let claimed = worker.claim().await;
    let read =
        async |file: &Value, query: &str| worker.get(&format!("/v1/files/{}?{query}", text(file))).await;
    assert_eq!(read(&input, &as_worker(&claimed)).await.text, "12345");
    read(&input, "").await.refused(403, "forbidden");
    read(&unrelated, &as_worker(&claimed)).await.refused(404, "not_found");
    worker.report(&claimed, "complete", json!({})).await;
    read(&input, &as_worker(&claimed)).await.refused(409, "lease_lost");

    let theirs = world.workspace("other").await.upload("theirs", "x").await;
    let request = json!({"type": "echo", "workspaceId": "main", "inputFileIds": [input, theirs]});
    assert_eq!(
        world.root.post("/v1/jobs", request).await.refused(404, "not_found")["field"],
        "inputFileIds[1]"
    );
}

#[tokio::test]
async fn output_files_of_a_superseded_attempt_are_dropped() {
    let world = World::new().await;
    let job = world.submit(json!({})).await;
    let add = async |claimed: &Value, name: &'static str| {
        world.send("POST", &format!("/v1/files?name={name}&{}", as_worker(claimed)), name).await
    };
    let first = world.claim().await;
    let stale = add(&first, "stale").await.ok();
    world.report(&first, "fail", json!({})).await;
    let second = world.claim().await;
    add(&first, "late").await.refused(409, "lease_lost");
    add(&second, "fresh").await.ok();
    world.report(&second, "complete", json!({})).await;

    let job = world.job(&job).await;
    assert_eq!(
        (pluck(&job["outputFiles"], "name"), world.output(&job).await),
        (json!(["fresh"]), "fresh".into())
    );
    world.get(&format!("/v1/files/{}", text(&stale["fileId"]))).await.refused(404, "not_found");
}

#[tokio::test]
async fn a_job_without_a_lease_lets_no_worker_upload() {
    let world = World::new().await;
    let batch = world.submit_batch(1, json!({})).await;
    world.claim().await;
    world
        .send("POST", &format!("/v1/files?jobId={}&lease=x", text(&batch["jobId"])), "x")
        .await
        .refused(409, "lease_lost");
}

#[tokio::test]
async fn an_output_that_is_sent_again_is_listed_once() {
    let world = World::new().await;
    world.submit(json!({})).await;
    let claimed = world.claim().await;
    let mut ids = Vec::new();
    for (name, bytes) in [("a", "one"), ("a", "one"), ("a", "two"), ("b", "one")] {
        let path = format!("/v1/files?name={name}&{}", as_worker(&claimed));
        ids.push(world.send("POST", &path, bytes).await.ok()["fileId"].take());
    }
    assert_eq!(ids.remove(0), ids[0]);
    assert_eq!(pluck(&world.job(&claimed).await["outputFiles"], "fileId"), Value::from(ids));
    eventually("the repeat is gone", async || world.count("jobdock.files").await == 3).await;
}
