use std::sync::{Arc, Mutex};

use axum::{Router, body::Bytes, routing::post};
use nix::sys::signal::Signal;
use opentelemetry_proto::tonic::{collector::trace::v1::ExportTraceServiceRequest, trace::v1::Span};
use prost::Message;

use crate::support::*;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
const OTHER: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

async fn post_in_trace(api: &Api, traceparent: &str, path: &str, body: Value) -> Value {
    Reply::to(api.request("POST", path).header("traceparent", traceparent).json(&body)).await.ok()
}

#[tokio::test]
async fn a_traceparent_reaches_claims_children_items_retries_and_webhooks() {
    let world = World::new().await;
    world.define("flow", json!({"childTypes": ["echo"]})).await;
    let mut receiver = Receiver::subscribed(&world, json!(["job.failed", "release.requested"]), []).await;
    let job = post_in_trace(&world, PARENT, "/v1/jobs", json!({"type": "flow"})).await;
    let flow = world.claim_with(json!({"types": ["flow"]})).await.remove(0);
    assert_eq!(flow["traceparent"], PARENT);

    let children = json!([
        {"step": "one", "type": "echo", "requiresRelease": true},
        {"step": "many", "type": "echo", "items": [{}, {}]},
    ]);
    world.report(&flow, "heartbeat", json!({"children": children})).await;
    for _ in 0..3 {
        let child = world.claim().await;
        assert_eq!(child["traceparent"], PARENT);
        world.report(&child, "complete", json!({})).await;
    }
    world.report(&flow, "fail", json!({"retry": false})).await;
    for _ in 0..2 {
        assert_eq!(receiver.next().await.headers["traceparent"], PARENT);
    }
    world.act(&job, "retry", json!({})).await.ok();
    assert_eq!(world.claim_with(json!({"types": ["flow"], "wait": 30})).await[0]["traceparent"], PARENT);
}

#[tokio::test]
async fn mcp_and_sql_carry_a_traceparent_and_no_idempotency_key_minds_it() {
    let world = World::new().await;
    let call = json!({"name": "submit_job", "arguments": {"type": "echo"}, "_meta": {"traceparent": PARENT}});
    world.mcp("tools/call", call).await.ok();
    assert_eq!(world.claim().await["traceparent"], PARENT);

    let request = json!({"type": "echo", "idempotencyKey": "rest"});
    let first = post_in_trace(&world, PARENT, "/v1/jobs", request.clone()).await;
    assert_eq!(post_in_trace(&world, OTHER, "/v1/jobs", request).await["jobId"], first["jobId"]);
    assert_eq!(world.claim().await["traceparent"], PARENT);

    let submit = async |traceparent: &str| {
        let options = json!({"idempotencyKey": "sql", "traceparent": traceparent});
        world.sql(&format!("select jobdock.submit('main', 'echo', '{{}}', '{options}')")).await
    };
    assert_eq!(submit(OTHER).await, submit(PARENT).await);
    assert_eq!(world.claim().await["traceparent"], OTHER);
}

#[tokio::test]
async fn a_malformed_traceparent_counts_as_none() {
    let world = World::new().await;
    for header in ["nonsense", &PARENT.to_uppercase(), &PARENT.replace(TRACE, &"0".repeat(32))] {
        post_in_trace(&world, header, "/v1/jobs", json!({"type": "echo"})).await;
        assert_eq!(world.claim().await.get("traceparent"), None);
    }
}

/// An OTLP receiver on loopback, and the spans that it has got.
async fn collector() -> (&'static str, Arc<Mutex<Vec<Span>>>) {
    let spans = Arc::<Mutex<Vec<Span>>>::default();
    let kept = spans.clone();
    let receive = move |body: Bytes| async move {
        let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans;
        let scopes = resources.into_iter().flat_map(|resource| resource.scope_spans);
        kept.lock().unwrap().extend(scopes.flat_map(|scope| scope.spans));
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/traces", post(receive))).into_future());
    (url.leak(), spans)
}

fn traceparent_of(span: &Span) -> String {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    format!("00-{}-{}-01", hex(&span.trace_id), hex(&span.span_id))
}

#[tokio::test(flavor = "multi_thread")]
async fn with_an_endpoint_the_server_exports_a_tree_of_spans_before_it_stops() {
    let (endpoint, spans) = collector().await;
    let mut world = World::with(&[("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)]).await;
    world.define("flow", json!({"childTypes": ["echo"]})).await;
    let mut receiver = Receiver::subscribed(&world, json!(["job.completed"]), []).await;
    post_in_trace(&world, PARENT, "/v1/jobs", json!({"type": "flow"})).await;
    let flow = world.claim_with(json!({"types": ["flow"]})).await.remove(0);
    world.report(&flow, "heartbeat", json!({"children": [{"step": "one", "type": "echo"}]})).await;
    let child = world.complete_next(json!({})).await;
    let webhook = receiver.next().await;
    world.until(&child, |job| job["webhookStatus"] == "delivered").await;
    world.submit_batch(1, json!({})).await;
    world.server.process.stop(Signal::SIGTERM);

    let spans = spans.lock().unwrap();
    let span =
        |name: &str| spans.iter().find(|span| span.name == name).unwrap_or_else(|| panic!("no {name}"));
    for (name, parent) in [
        ("claim flow", "submit flow"),
        ("submit echo", "submit flow"),
        ("claim echo", "submit echo"),
        ("deliver job.completed", "submit echo"),
    ] {
        assert_eq!(span(name).parent_span_id, span(parent).span_id, "{name}");
        assert!(traceparent_of(span(name)).contains(TRACE), "{name}");
    }
    assert_eq!(span("submit flow").parent_span_id, 0x00f0_67aa_0ba9_02b7_u64.to_be_bytes());
    assert_eq!(flow["traceparent"], traceparent_of(span("submit flow")));
    assert_eq!(webhook.headers["traceparent"], traceparent_of(span("deliver job.completed")));
    assert!(span("submit batch").parent_span_id.is_empty(), "a submit outside a trace begins one");
}
