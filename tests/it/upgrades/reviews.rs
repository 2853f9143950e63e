use super::{HELD, Upgraded};
use crate::support::*;

#[tokio::test]
async fn an_old_approval_starts_its_job_with_the_edit_and_an_undecided_job_waits_for_its_own() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        assert_eq!(upgraded.claim_named("approvedWithEdit").await["input"], json!({"to": "team"}));
        let approve = async |name| upgraded.act(&upgraded.job_named(name), "release", json!({})).await;
        approve("refused").await.refused(409, "already_decided");

        upgraded.assert_waits("unapproved", "approval").await;
        approve("unapproved").await.ok();
        upgraded.complete(&upgraded.claim_named("unapproved").await, json!("sent")).await;
        assert_has(&upgraded.read_job("unapproved").await, json!({"held": false, "result": "sent"}));
    }
}

#[tokio::test]
async fn a_revision_gets_its_feedback_and_takes_the_old_jobs_place_for_a_dependent() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        let revision = upgraded.claim_named("revision").await;
        let feedback = json!([{"note": "Shorter.", "by": "initech", "result": {"text": "Long."}}]);
        assert_eq!(revision["feedback"], feedback);
        upgraded.complete(&revision, json!("Short.")).await;

        upgraded.assert_waits("afterSentBack", "dependencies").await;
        upgraded.act(&revision, "release", json!({})).await.ok();
        let dependent = upgraded.claim_named("afterSentBack").await;
        assert_has(&dependent["dependencies"][0], json!({"jobId": revision["jobId"], "result": "Short."}));
    }
}

#[tokio::test]
async fn what_an_old_edit_replaced_reaches_neither_a_reader_nor_a_dependent() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        let edited = upgraded.read_job("editedResult").await;
        assert_eq!(edited["decision"]["original"], json!({"text": HELD}));

        upgraded.submit(json!({"type": "print", "after": [edited["jobId"]]})).await;
        for seen in [upgraded.with_token("onlooker").job(&edited).await, upgraded.claim_next("print").await] {
            let seen = seen.to_string();
            assert!(seen.contains("Corrected.") && !seen.contains(HELD), "{seen}");
        }
    }
}
