use super::*;

fn run(world: &World, arguments: &[&str]) -> String {
    stdout(world.command(arguments).output().unwrap()).trim().to_owned()
}

#[tokio::test]
async fn a_command_gets_dependencies_steps_and_feedback() {
    let world = world().await;
    let mut after = Vec::new();
    for letter in ["x", "y"] {
        world.submit(json!({})).await;
        after.push(text(&world.complete_next(letter.repeat(700_000).into()).await["jobId"]).to_owned());
    }
    let script = r#"grep -q '"steps"' "$JOBDOCK_JOB_FILE" || { "$0" report --step first -1.50; exit 1; }
        tr -s xy < "$JOBDOCK_JOB_FILE""#;
    let command = ["work", "flow", "--", "sh", "-c", script, env!("CARGO_BIN_EXE_jobdock")];
    let _worker = Running::start(world.command(&command).env("JOBDOCK_LOG", "error"));

    let id = run(&world, &["submit", "flow", "--after", &after.join(","), "--requires-release"]);
    let seen = world.ended(&job_of(&id.clone().into())).await["result"].take();
    assert_eq!(
        (&seen["steps"], pluck(&seen["dependencies"], "result")),
        (&json!({"first": -1.5}), json!(["x", "y"]))
    );

    let again = run(&world, &["request-changes", &id, "--note", "Once more."]);
    assert_eq!(world.ended(&job_of(&again.into())).await["result"]["feedback"][0]["note"], "Once more.");
}

#[tokio::test]
async fn status_shows_a_jobs_tree() {
    let world = world().await;
    let id = run(&world, &["submit", "flow", "--requires-approval"]);
    assert!(run(&world, &["status", &id]).contains("approval"));
    assert_eq!(run(&world, &["list", "--releases"]), "");
    assert!(run(&world, &["list", "--releases", "--gate", "start"]).contains("flow_release"));
    run(&world, &["release", &id, "--input", "7"]);
    let parent = claim_flow(&world).await;
    assert_eq!(parent["input"], 7);
    let children =
        json!([{"step": "inner", "type": "flow"}, with(child("mail\u{1b}"), json!({"after": ["inner"]}))]);
    let ids = send(&world, &parent, "suspend", json!({"children": children, "waitFor": ["inner"]})).await["children"].take();
    send(&world, &claim_flow(&world).await, "heartbeat", json!({"children": [child("leaf")]})).await;

    let status = run(&world, &["status", &id]);
    let tree = status.split_once("Children\n").unwrap().1.lines();
    let tree: Vec<_> = tree
        .map(|line| Vec::from_iter(line.split_whitespace()))
        .map(|words| words[..words.len() - 1].join(" "))
        .collect();
    assert_eq!(
        tree,
        [
            "├─ inner flow processing",
            "│ └─ leaf echo pending (no_worker)",
            "└─ mail\\u{1b} echo pending (dependencies)"
        ]
    );
    assert!(run(&world, &["status", text(&ids["mail\u{1b}"])]).contains("Dependencies\n  flow  processing"));
}
