//! The release had noted that these jobs must be woken, cancelled or let through, and was stopped before it did so.

use super::Upgraded;
use crate::support::*;

async fn umbrella(release: &Release) -> Upgraded {
    Upgraded::at_rest(release).await.called_by("umbrella")
}

#[tokio::test]
async fn a_job_whose_dependency_was_released_starts() {
    for release in Release::since(2) {
        let claimed = umbrella(&release).await.claim_named("toBeWoken").await;
        assert_eq!(pluck(&claimed["dependencies"], "result"), json!(["released"]));
    }
}

#[tokio::test]
async fn a_job_whose_dependency_was_cancelled_is_cancelled() {
    for release in Release::since(2) {
        let upgraded = umbrella(&release).await;
        let cause =
            json!({"code": "dependency_failed", "jobId": upgraded.job_named("cancelledUnseen")["jobId"]});
        let job = upgraded.ended(&upgraded.job_named("toBeCancelled")).await;
        assert_has(&job, json!({"status": "cancelled", "errorDetails": cause}));
    }
}

#[tokio::test]
async fn a_child_whose_parent_was_cancelled_is_cancelled() {
    for release in Release::since(2) {
        let upgraded = umbrella(&release).await;
        assert_eq!(upgraded.ended(&upgraded.job_named("toBeStopped")).await["status"], "cancelled");
    }
}

#[tokio::test]
async fn a_key_whose_holder_was_cancelled_passes_to_the_next_in_line() {
    for release in Release::since(2) {
        umbrella(&release).await.claim_named("nextForKey").await;
    }
}

#[tokio::test]
async fn room_under_a_rate_limit_that_a_cancelled_job_left_passes_to_the_next_in_line() {
    for release in Release::since(2) {
        umbrella(&release).await.claim_named("nextForRate").await;
    }
}
