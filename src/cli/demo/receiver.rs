//! A webhook endpoint on loopback, which takes only what is rightly signed.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
};

use anyhow::Context;
use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use serde_json::Value;
use tokio::{net::TcpListener, sync::mpsc};
use tokio_util::task::AbortOnDropHandle;

use crate::{client::JobId, queue::WebhookSecret};

pub const ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

pub struct Receiver {
    events: mpsc::UnboundedReceiver<Value>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

impl Receiver {
    pub fn serve(listener: TcpListener, secret: &str) -> anyhow::Result<Self> {
        let secret = Arc::new(WebhookSecret::from_revealed(secret).context("the webhook has no secret")?);
        let (sender, events) = mpsc::unbounded_channel();
        let receive = move |headers: HeaderMap, body: String| async move {
            let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
            let expected = secret.sign(header("webhook-id"), header("webhook-timestamp"), &body);
            if aws_lc_rs::constant_time::verify_slices_are_equal(
                expected.as_bytes(),
                header("webhook-signature").as_bytes(),
            )
            .is_err()
            {
                return StatusCode::UNAUTHORIZED;
            }
            let _ = sender.send(serde_json::from_str(&body).unwrap_or_default());
            StatusCode::NO_CONTENT
        };
        let server = axum::serve(listener, Router::new().route("/", post(receive)));
        Ok(Self { events, _serving: AbortOnDropHandle::new(tokio::spawn(server.into_future())) })
    }

    /// The type of the next event about this job.
    pub async fn event_about(&mut self, job: JobId) -> anyhow::Result<String> {
        loop {
            let event = self.events.recv().await.context("the receiver has stopped")?;
            if event["data"]["jobId"] == job.to_string() {
                return Ok(event["type"].as_str().unwrap_or_default().to_owned());
            }
        }
    }
}
