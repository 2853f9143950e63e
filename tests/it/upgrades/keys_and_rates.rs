use super::{Upgraded, time_has_come_for};
use crate::support::*;

const RATED_TYPES: [&str; 3] = ["rated_by_type", "rated_by_workspace", "rated_by_key"];

#[tokio::test]
async fn a_key_passes_from_its_old_holder_to_one_waiter_at_a_time_by_priority() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        let mut holder = upgraded.lease_on("keyHolder").clone();
        for waiter in ["urgentKeyWaiter", "keyWaiter"] {
            upgraded.assert_waits(waiter, "key").await;
            upgraded.complete(&holder, json!(null)).await;
            holder = upgraded.claim_named(waiter).await;
        }
    }
}

#[tokio::test]
async fn old_starts_count_against_their_rate_limit_and_no_other() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        for job_type in RATED_TYPES {
            // This has the server look at the line again.
            upgraded.submit(json!({"type": job_type, "rateKey": "north"})).await;
            upgraded.assert_waits(&format!("{job_type}:waiting"), "rate").await;
        }
        let other = upgraded.submit(json!({"type": "rated_by_key", "rateKey": "south"})).await;
        assert_eq!(upgraded.claim_next("rated_by_key").await["jobId"], other["jobId"]);
    }
}

#[tokio::test]
async fn jobs_that_wait_for_a_rate_start_when_its_span_has_passed() {
    let span_is_nearly_over = "
        update jobdock.rate_starts set at = now() - interval '3595 seconds', expires_at = now() + interval '6 seconds';
        update jobdock.line_notes set due_at = now() + interval '5 seconds' where due_at > now()";
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, span_is_nearly_over).await;
        for job_type in RATED_TYPES {
            upgraded.claim_named(&format!("{job_type}:waiting")).await;
        }
    }
}

#[tokio::test]
async fn an_old_dedupe_key_leads_to_its_job_for_as_long_as_it_should() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        let id_of = |name| upgraded.job_named(name)["jobId"].take();
        let submit = async |request: &Value| upgraded.submit(request.clone()).await["jobId"].take();

        let until_started = json!({"type": "reindex", "dedupe": {"key": "products"}});
        let until_ended = json!({"type": "reindex", "dedupe": {"key": "orders", "until": "ended"}});
        let with_gate = json!({
            "type": "reindex", "dedupe": {"key": "products"},
            "requiresApproval": true, "after": [id_of("dedupedUntilEnded")],
        });
        assert_eq!(submit(&until_started).await, id_of("deduped"));
        assert_eq!(submit(&until_ended).await, id_of("dedupedUntilEnded"));
        assert_eq!(submit(&with_gate).await, id_of("dedupedWithGate"));

        upgraded.claim_named("deduped").await;
        upgraded.complete(upgraded.lease_on("dedupedUntilEnded"), json!(null)).await;
        assert_ne!(submit(&until_started).await, id_of("deduped"));
        assert_ne!(submit(&until_ended).await, id_of("dedupedUntilEnded"));
    }
}

#[tokio::test]
async fn a_debounced_job_takes_a_new_input_and_starts_by_its_old_deadline() {
    let deadline_has_come =
        time_has_come_for("render") + "update jobdock.dedupe_keys set latest_start = now()";
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, &deadline_has_come).await;
        let dedupe = json!({"key": "doc-7", "debounceSeconds": 3600});
        upgraded.submit(json!({"type": "render", "input": {"version": 3}, "dedupe": dedupe})).await;
        assert_eq!(upgraded.claim_named("debounced").await["input"], json!({"version": 3}));
    }
}
