use super::Upgraded;
use crate::support::*;

async fn send_keyed(api: &Api, path: &Value, headers: &Value, body: &Value) -> Reply {
    let mut request = api.request("POST", text(path)).body(text(body).to_owned());
    for (name, value) in headers.as_object().unwrap() {
        request = request.header(name, text(value));
    }
    Reply::to(request).await
}

#[tokio::test]
async fn an_old_idempotency_key_gives_its_job_for_the_same_request() {
    for release in Release::all() {
        let upgraded = Upgraded::at_rest(&release).await;
        for keyed in list(&upgraded.contents["keyedRequests"]) {
            for body in list(&keyed["same"]) {
                let reply = send_keyed(&upgraded, &keyed["path"], &keyed["headers"], body).await;
                assert_eq!(reply.status, 200, "{body}: {}", reply.text);
                assert_has(&reply.json(), upgraded.job_named(text(&keyed["name"])));
            }
        }
    }
}

#[tokio::test]
async fn an_old_idempotency_key_refuses_another_request() {
    for release in Release::all() {
        let upgraded = Upgraded::at_rest(&release).await;
        for keyed in list(&upgraded.contents["keyedRequests"]) {
            let other = &keyed["other"];
            let reply = send_keyed(&upgraded, &other["path"], &keyed["headers"], &other["body"]).await;
            reply.refused(422, "idempotency_mismatch");
        }
    }
}

#[tokio::test]
async fn an_old_idempotency_key_from_sql_gives_its_job_and_refuses_another_request() {
    for release in Release::since(2) {
        let upgraded = Upgraded::at_rest(&release).await;
        for keyed in list(&upgraded.contents["keyedStatements"]) {
            let job_id = upgraded.sql(text(&keyed["same"])).await.unwrap();
            assert_eq!(job_id, upgraded.job_named(text(&keyed["name"]))["jobId"]);
            let refusal = upgraded.sql(text(&keyed["other"])).await.unwrap_err().to_string();
            assert!(refusal.contains("idempotency"), "{refusal}");
        }
    }
}
