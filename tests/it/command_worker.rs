use std::time::Duration;

use axum::http::StatusCode;
use nix::sys::signal::{Signal, kill};
use tokio::{net::TcpListener, time::sleep};

use crate::support::*;

/// Runs the script for each `echo` job. In it, `$0` is the `jobdock` binary.
fn worker(world: &World, options: &[&str], script: &str) -> Running {
    let command = ["--", "sh", "-c", script, env!("CARGO_BIN_EXE_jobdock")];
    Running::start(world.command(&["work", "echo"]).args(options).args(command).env("JOBDOCK_LOG", "error"))
}

async fn logged_lines(world: &World, job: &Value) -> Vec<String> {
    let entries = world.under(job, "/logs?limit=1000").await.ok();
    list(&entries["items"])
        .iter()
        .filter(|entry| entry["kind"] == "log")
        .map(|entry| text(&entry["message"]).into())
        .collect()
}

#[tokio::test]
async fn a_command_gets_input_and_files_and_gives_result_log_and_files() {
    let world = World::new().await;
    let _worker = worker(
        &world,
        &[],
        r#"echo working >&2; "$0" report --stage zipping; cp "$JOBDOCK_INPUT_DIR"/* "$JOBDOCK_OUTPUT_DIR"; cat"#,
    );
    let files = [world.upload("..%2F..%2Fa.txt", "first").await, world.upload("a.txt", "second").await];
    let input = json!({"text": "$(reboot); `reboot`"});
    let job = world.ended(&world.submit(json!({"input": input, "inputFileIds": files})).await).await;
    assert_has(&job, json!({"status": "completed", "result": input, "stage": "zipping"}));
    assert_eq!(pluck(&job["outputFiles"], "name"), json!([format!("{}-a.txt", text(&files[1])), "a.txt"]));
    assert_eq!(
        (world.output(&job).await, logged_lines(&world, &job).await),
        ("second".into(), vec!["working".into()])
    );
}

#[tokio::test]
async fn the_exit_code_and_stdout_decide_how_the_job_ends() {
    let world = World::new().await;
    let script = r#"read input; case "$input" in 1) echo plain;; 2) printf 'a\0b';; 3) head -c 2000000 /dev/zero | tr '\0' x;; *) echo "bad $input" >&2; exit "$input";; esac"#;
    let _worker = worker(&world, &["--concurrency", "3"], script);
    for (input, expected) in [
        (1, json!({"status": "completed", "result": {"output": "plain\n"}})),
        (2, json!({"status": "failed", "attempt": 1, "errorDetails": {"code": "invalid_result"}})),
        (3, json!({"status": "failed", "attempt": 1, "errorDetails": {"code": "invalid_result"}})),
        (65, json!({"status": "failed", "attempt": 1, "errorDetails": {"exitCode": 65}})),
        (7, json!({"status": "failed", "attempt": 3, "error": "bad 7 (exit status: 7)"})),
    ] {
        assert_has(&world.ended(&world.submit(json!({"input": input})).await).await, expected);
    }
}

#[tokio::test]
async fn a_job_is_cancelled_only_once_the_command_and_its_children_are_gone() {
    let world = World::new().await;
    let _worker = worker(
        &world,
        &["--grace", "1", "--lease-seconds", "3"],
        r#"(trap "" TERM; exec sleep 300) & echo $! >&2; wait"#,
    );
    for ending in ["cancel", "lost lease"] {
        let job = world.submit(json!({})).await;
        eventually("the child runs", async || !logged_lines(&world, &job).await.is_empty()).await;
        let child = nix::unistd::Pid::from_raw(logged_lines(&world, &job).await[0].parse().unwrap());
        if ending == "cancel" {
            world.act(&job, "cancel", json!({})).await.ok();
            assert_eq!(
                (world.ended(&job).await["status"].take(), kill(child, None).is_err()),
                (json!("cancelled"), true)
            );
        } else {
            world.execute("update jobdock.running_jobs set times_out_at = now()").await;
            eventually("the child is gone", async || kill(child, None).is_err()).await;
        }
    }
}

#[tokio::test]
async fn on_sigterm_the_worker_drains_then_requeues_but_lets_a_committed_command_finish() {
    let world = World::new().await;
    let script = r#"read seconds; [ "$seconds" = 3 ] && "$0" report --commit; "$0" report --stage asleep; sleep "$seconds""#;
    let mut worker = worker(&world, &["--concurrency", "2", "--drain", "500ms"], script);
    let (long, committed) =
        (world.submit(json!({"input": 300})).await, world.submit(json!({"input": 3})).await);
    for job in [&long, &committed] {
        world.until(job, |job| job["stage"] == "asleep").await;
    }
    assert!(worker.stop(Signal::SIGTERM).success());
    assert_has(&world.job(&long).await, json!({"status": "pending", "attempt": 0}));
    assert_eq!(world.job(&committed).await["status"], "completed");
}

#[tokio::test]
async fn the_worker_outlives_a_restart_of_the_server_and_keeps_its_job() {
    let mut world = World::new().await;
    let gate = tempfile::tempdir().unwrap();
    let _worker = worker(
        &world,
        &["--lease-seconds", "3"],
        &format!(r#"until [ -e "{}/open" ]; do sleep 0.05; done"#, gate.path().display()),
    );
    let job = world.submit(json!({})).await;
    world.until(&job, |job| job["status"] == "processing").await;
    world.server.process.stop(Signal::SIGKILL);
    std::fs::write(gate.path().join("open"), "").unwrap();
    world.server =
        Server::start(&world.database.url, &[("JOBDOCK_LISTEN", world.url.trim_start_matches("http://"))]);
    assert_has(&world.ended(&job).await, json!({"status": "completed", "attempt": 1}));
    assert_eq!(world.ended(&world.submit(json!({})).await).await["status"], "completed");
}

/// Replaces the server with a new one. Each stage of the gap is longer than a lease of three seconds.
async fn upgrade_slowly(world: &mut World, in_the_gap: impl FnOnce()) {
    const STAGE: Duration = Duration::from_secs(4);
    let address = world.url.trim_start_matches("http://").to_owned();
    world.server.process.stop(Signal::SIGTERM);
    in_the_gap();
    sleep(STAGE).await;

    let proxy = axum::Router::new().fallback(async || (StatusCode::BAD_GATEWAY, [("connection", "close")]));
    let proxy = axum::serve(TcpListener::bind(&address).await.unwrap(), proxy);
    proxy.with_graceful_shutdown(sleep(STAGE)).await.unwrap();

    // The new server has its address, but is held up in the database.
    let mut obstacle = world.pool.begin().await.unwrap();
    sqlx::raw_sql("lock jobdock.job_types").execute(&mut *obstacle).await.unwrap();
    let url = world.database.url.clone();
    let starting = tokio::task::spawn_blocking(move || Server::start(&url, &[("JOBDOCK_LISTEN", &address)]));
    sleep(STAGE).await;
    assert!(!starting.is_finished());
    obstacle.rollback().await.unwrap();
    world.server = starting.await.unwrap();
}

#[tokio::test]
async fn commands_results_and_waits_outlast_an_upgrade_that_is_longer_than_the_lease() {
    let mut world = World::new().await;
    let gates = tempfile::tempdir().unwrap();
    let open = |gate: &str| std::fs::write(gates.path().join(gate), "").unwrap();
    let script = format!(
        r#"read gate; "$0" report --stage waiting; until [ -e "{}/$gate" ]; do sleep 0.05; done
        if [ "$gate" = 2 ]; then "$0" report --step saved true || exit 65; fi; echo "$gate""#,
        gates.path().display()
    );
    let _worker = worker(&world, &["--lease-seconds", "3", "--concurrency", "3"], &script);
    let (ends_in_gap, saves_in_gap) =
        (world.submit(json!({"input": 1})).await, world.submit(json!({"input": 2})).await);
    let waits = [
        world.command(&["wait", text(&ends_in_gap["jobId"]), text(&saves_in_gap["jobId"])]),
        world.command(&["submit", "echo", "3", "--wait"]),
    ];
    let waits = waits.map(|mut wait| wait.stdout(std::process::Stdio::piped()).spawn().unwrap());
    eventually("all three run", async || world.count("jobdock.jobs where stage = 'waiting'").await == 3)
        .await;

    upgrade_slowly(&mut world, || ["1", "2"].into_iter().for_each(open)).await;
    open("3");
    for wait in waits {
        assert!(stdout(wait.wait_with_output().unwrap()).contains("completed"));
    }
    for (job, result) in list(&world.get("/v1/jobs").await.ok()["items"]).iter().zip([3, 2, 1]) {
        assert_has(&world.job(job).await, json!({"status": "completed", "attempt": 1, "result": result}));
    }
}

#[tokio::test]
async fn a_missing_type_is_created_only_if_the_token_may() {
    let world = World::new().await;
    let refused = world.command(&["work", "fresh", "--", "cat"]).output().unwrap();
    assert!(
        refused.status.code() == Some(1) && String::from_utf8_lossy(&refused.stderr).contains("unknown_type")
    );
    let _worker = Running::start(
        world
            .command(&["work", "fresh", "--", "cat"])
            .env("JOBDOCK_TOKEN", &world.root.token)
            .env("JOBDOCK_LOG", "error"),
    );
    eventually("the type exists", async || {
        world.post("/v1/jobs", json!({"type": "fresh", "wait": 50})).await.json()["status"] == "completed"
    })
    .await;
}

/// A zombie has ended too, and a container's first process may never reap it.
fn has_ended(pid: &str) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

#[tokio::test]
async fn a_command_does_not_outlive_a_worker_that_is_killed_or_cut_off() {
    for is_killed in [true, false] {
        let mut world = World::new().await;
        let stubborn = "trap '' TERM; sleep 300 & echo $! >&2; wait";
        let mut worker = worker(&world, &["--lease-seconds", "2", "--grace", "5m"], stubborn);
        let job = world.submit(json!({})).await;
        eventually("the child runs", async || !logged_lines(&world, &job).await.is_empty()).await;
        let child = logged_lines(&world, &job).await.remove(0);
        assert!(!has_ended(&child));
        match is_killed {
            true => worker.signal(Signal::SIGKILL),
            false => world.server.process.signal(Signal::SIGSTOP),
        }
        eventually("the child is gone", async || has_ended(&child)).await;
        worker.stop(Signal::SIGKILL);
    }
}

#[tokio::test]
async fn only_a_proxy_that_reports_the_server_down_keeps_a_command_running_past_its_lease() {
    for (status, runs_on) in [(502, true), (404, false)] {
        let mut world = World::new().await;
        let mut worker = worker(&world, &["--lease-seconds", "2"], "sleep 300 & echo $! >&2; wait");
        let job = world.submit(json!({})).await;
        eventually("the child runs", async || !logged_lines(&world, &job).await.is_empty()).await;
        let child = logged_lines(&world, &job).await.remove(0);

        world.server.process.stop(Signal::SIGTERM);
        let address = world.server.url.trim_start_matches("http://");
        let listener = tokio::net::TcpListener::bind(address).await.unwrap();
        let answer = axum::http::StatusCode::from_u16(status).unwrap();
        let proxy = axum::Router::new().fallback(move |_body: String| async move { answer });
        let proxy = tokio::spawn(axum::serve(listener, proxy).into_future());
        if runs_on {
            tokio::time::sleep(std::time::Duration::from_secs(5)).await;
            assert!(!has_ended(&child));
        } else {
            eventually("the child is gone", async || has_ended(&child)).await;
        }
        worker.stop(Signal::SIGKILL);
        proxy.abort();
    }
}
