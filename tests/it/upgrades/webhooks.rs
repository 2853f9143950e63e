use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{HELD, Upgraded, recorded::differences};
use crate::support::*;

fn assert_signed_with_each(received: &Received, secrets: &Value) {
    for secret in list(secrets) {
        let verifier = standardwebhooks::Webhook::new(text(secret)).unwrap();
        verifier.verify(received.body.as_bytes(), &received.headers).unwrap();
    }
}

fn assert_sent_as_set_up(received: &Received, webhook: &Value) {
    assert_signed_with_each(received, &webhook["secrets"]);
    for (name, value) in webhook["headers"].as_object().unwrap() {
        assert_eq!(received.headers[name], text(value));
    }
}

#[derive(Deserialize)]
struct Delivery {
    id: String,
    /// Its name in `contents.json`, unless it is the endpoint of `acme`.
    webhook: Option<String>,
    body: Box<RawValue>,
}

#[tokio::test]
async fn open_deliveries_arrive_as_the_release_would_have_sent_them_signed_with_the_old_secrets() {
    let make_due = "update jobdock.deliveries set next_attempt_at = now() where next_attempt_at is not null";
    for release in Release::all() {
        // With no data worker, no new event comes in between.
        let mut upgraded = Upgraded::start(&release, make_due, "0").await;
        let recorded = release.json::<Vec<Delivery>>("deliveries.json");
        let mut awaited: HashMap<_, _> = recorded.into_iter().map(|sent| (sent.id.clone(), sent)).collect();

        while !awaited.is_empty() {
            let received = upgraded.receiver.next().await;
            let id = received.headers["webhook-id"].to_str().unwrap();
            let expected = awaited.remove(id).unwrap_or_else(|| panic!("unexpected: {}", received.body));
            let body = upgraded.with_recorded_addresses(&received.body);
            assert_eq!(differences("event", expected.body.get(), &body), [""; 0]);
            assert!(!body.contains(HELD), "{body}");
            match expected.webhook {
                Some(name) => assert_sent_as_set_up(&received, &upgraded.contents["webhooks"][name]),
                None => assert_signed_with_each(&received, &upgraded.contents["webhookSecrets"]),
            }
        }
        for name in ["deliveryPending", "deliveryRetrying"] {
            upgraded.until(&upgraded.job_named(name), |job| job["webhookStatus"] == "delivered").await;
        }
    }
}

#[tokio::test]
async fn old_endpoints_get_the_new_events_of_their_types_and_workspaces() {
    for release in Release::since(2) {
        let mut upgraded = Upgraded::at_rest(&release).await;
        for (workspace, job_type, webhook) in
            [("initech", "notice", "withHeaders"), ("umbrella", "bulletin", "forAllWorkspaces")]
        {
            let api = upgraded.with_token(workspace);
            let cancelled = async |job_type| {
                let job = api.submit(json!({"type": job_type})).await;
                api.act(&job, "cancel", json!({})).await.ok()["job"].take()
            };
            assert_eq!(cancelled("chore").await["webhookStatus"], "none");
            let wanted = cancelled(job_type).await;

            let received = upgraded.receiver.next().await;
            assert_has(&received.event, json!({"type": "job.cancelled", "data": {"jobId": wanted["jobId"]}}));
            assert_sent_as_set_up(&received, &upgraded.contents["webhooks"][webhook]);
        }
    }
}
