use super::Upgraded;
use crate::support::*;

#[tokio::test]
async fn an_old_limited_token_uses_its_types_and_no_others() {
    for release in Release::since(2) {
        let upgraded = Upgraded::at_rest(&release).await.called_by("agent");
        upgraded.complete(&upgraded.claim_named("errand").await, json!(null)).await;
        upgraded.submit(json!({"type": "errand"})).await;

        upgraded.post("/v1/jobs", json!({"type": "chore"})).await.refused(422, "unknown_type");
        upgraded.under(&upgraded.job_named("asleep"), "").await.refused(404, "not_found");
    }
}

#[tokio::test]
async fn an_old_token_is_revoked_with_the_one_that_issued_it() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        let issued = upgraded.with_token("issuedByDeputy");
        issued.get("/v1/me").await.ok();
        upgraded.revoke("deputy").await;
        eventually("the issued token stops", async || issued.get("/v1/me").await.status == 401).await;
    }
}

#[tokio::test]
async fn the_audit_log_goes_on_from_its_old_entries() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        upgraded.call("PUT", "/v1/members/ken", Some(json!({"scopes": ["read"]}))).await.ok();
        let entries = upgraded.get("/v1/audit?target=ken&actor=initech").await.ok();
        assert_eq!(
            pluck(&entries["items"], "action"),
            json!(["member.created", "member.deleted", "member.updated", "member.created"])
        );
    }
}
