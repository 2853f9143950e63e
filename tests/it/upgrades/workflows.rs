use super::{Upgraded, time_has_come_for};
use crate::support::*;

#[tokio::test]
async fn a_sleeping_job_sleeps_on() {
    for release in Release::since(2) {
        Upgraded::initech(&release, "").await.assert_waits("asleep", "time").await;
    }
}

#[tokio::test]
async fn a_sleeping_job_wakes_with_its_steps_and_keeps_its_output_and_its_charges() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, &time_has_come_for("sleeper")).await;
        let claimed = upgraded.claim_named("asleep").await;
        assert_eq!(claimed["steps"], json!({"quote": {"price": 1.1}, "order": "A-17"}));

        upgraded.report(&claimed, "fail", json!({"retryAfterSeconds": 0})).await;
        let again = upgraded.claim_named("asleep").await;
        upgraded.report(&again, "complete", json!({"creditsCharged": 1})).await;
        let job = upgraded.job(&again).await;
        assert_has(&job, json!({"status": "completed", "creditsCharged": 3}));
        assert_eq!(upgraded.output(&job).await.as_bytes(), upgraded.file_bytes("kept.txt"));
    }
}

#[tokio::test]
async fn a_running_job_adds_to_its_old_steps_and_cannot_replace_them() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        let steps = json!({"steps": {"first": "again", "second": 2}});
        assert_eq!(upgraded.report(upgraded.lease_on("betweenSteps"), "requeue", steps).await, "ok");
        assert_eq!(upgraded.claim_named("betweenSteps").await["steps"], json!({"first": 1, "second": 2}));
    }
}

#[tokio::test]
async fn a_parent_wakes_after_its_last_child_and_starts_none_of_them_again() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        upgraded.complete(upgraded.lease_on("branch"), json!("running")).await;
        let last = upgraded.claim_next("branch").await;
        upgraded.assert_waits("fannedOut", "children").await;
        upgraded.complete(&last, json!("last")).await;

        let parent = upgraded.claim_named("fannedOut").await;
        for step in ["done", "running", "last"] {
            assert_has(&parent["children"][step], json!({"succeeded": true, "result": step}));
        }
        let repeated = json!({"children": [{"step": "done", "type": "branch"}]});
        let answer = upgraded.report_result(&parent, "complete", repeated).await;
        assert_has(
            &answer,
            json!({"outcome": "ok", "children": {"done": parent["children"]["done"]["jobId"]}}),
        );
    }
}

#[tokio::test]
async fn a_parent_wakes_at_the_first_of_a_race_and_its_end_cancels_all_but_a_detached_child() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        upgraded.complete(&upgraded.claim_named("hare").await, json!("won")).await;
        let parent = upgraded.claim_named("racing").await;
        assert_has(&parent["children"], json!({"hare": {"result": "won"}, "tortoise": {"settled": false}}));

        upgraded.complete(&parent, json!(null)).await;
        assert_eq!(upgraded.ended(&upgraded.job_named("tortoise")).await["status"], "cancelled");
        upgraded.claim_named("steward").await;
    }
}

#[tokio::test]
async fn a_map_gives_the_results_from_before_and_after_the_upgrade() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        upgraded.assert_waits("mapping", "children").await;
        upgraded.complete(&upgraded.claim_next("page").await, json!(2)).await;
        let parent = upgraded.claim_named("mapping").await;
        assert_eq!(pluck(&parent["children"]["pages"]["result"]["items"], "result"), json!([1, 2]));
    }
}

#[tokio::test]
async fn an_old_callback_url_wakes_its_job_and_stays_the_same() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        upgraded.assert_waits("awaitingCallback", "callback").await;
        upgraded.anonymous().post(upgraded.link("callback"), json!({"paid": true})).await.ok();

        let claimed = upgraded.claim_named("awaitingCallback").await;
        assert_eq!(claimed["steps"], json!({"address": {"city": "Lisbon"}, "payment": {"paid": true}}));
        // A worker tells by the URL whether it has to ask the outside service again.
        let asked = upgraded.report_result(&claimed, "heartbeat", json!({"callbacks": ["payment"]})).await;
        assert_eq!(asked["callbacks"]["payment"], format!("{}{}", upgraded.url, upgraded.link("callback")));
    }
}

#[tokio::test]
async fn a_wait_for_a_callback_ends_at_its_deadline() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, &time_has_come_for("checkout")).await;
        let claimed = upgraded.claim_named("awaitingCallback").await;
        assert_eq!(claimed["steps"], json!({"address": {"city": "Lisbon"}}));
    }
}

#[tokio::test]
async fn a_parent_wakes_with_the_decision_on_its_review() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        upgraded.assert_waits("awaitingReview", "children").await;
        let decision = json!({"result": "A better draft.", "note": "Reworded."});
        upgraded.act(&upgraded.job_named("underReview"), "release", decision).await.ok();

        assert_has(
            &upgraded.claim_named("awaitingReview").await["children"]["check"],
            json!({"succeeded": true, "result": "A better draft.", "decision": {"note": "Reworded."}}),
        );
    }
}

#[tokio::test]
async fn a_retry_resumes_from_the_steps_of_an_old_job() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        let retry = upgraded.act(&upgraded.job_named("failedMidway"), "retry", json!({})).await.ok();
        let claimed = upgraded.claim_next("importer").await;
        assert_has(&claimed, json!({"jobId": retry["jobId"], "steps": {"fetched": 40}}));
    }
}

#[tokio::test]
async fn a_dependent_starts_when_its_last_dependency_completes() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        upgraded.assert_waits("dependent", "dependencies").await;
        upgraded.complete(upgraded.lease_on("runningDependency"), json!("second")).await;
        let claimed = upgraded.claim_named("dependent").await;
        assert_eq!(pluck(&claimed["dependencies"], "result"), json!(["first", "second"]));
    }
}

#[tokio::test]
async fn a_failed_dependency_cancels_a_dependent_unless_that_runs_anyway() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        upgraded.report(upgraded.lease_on("runningDependency"), "fail", json!({"retry": false})).await;
        assert_eq!(upgraded.ended(&upgraded.job_named("dependent")).await["status"], "cancelled");
        let claimed = upgraded.claim_named("dependentAnyway").await;
        assert_eq!(pluck(&claimed["dependencies"], "succeeded"), json!([true, false]));
    }
}
