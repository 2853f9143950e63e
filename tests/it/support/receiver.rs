use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    response::{AppendHeaders, IntoResponse},
};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::Api;

pub enum Answer {
    Status(u16),
    WithHeader(u16, &'static str, String),
    Endless,
    Never,
}

pub struct Received {
    pub headers: HeaderMap,
    pub body: String,
    pub event: Value,
}

/// A webhook endpoint on loopback. Once its answers have run out, it answers 204.
pub struct Receiver {
    pub url: String,
    pub webhook: Value,
    received: mpsc::UnboundedReceiver<Received>,
}

impl Receiver {
    pub async fn subscribed(api: &Api, events: Value, answers: impl IntoIterator<Item = Answer>) -> Self {
        let mut receiver = Self::listening(answers).await;
        receiver.webhook =
            api.post("/v1/webhooks", json!({"url": receiver.url, "events": events})).await.ok();
        receiver
    }

    /// One that no webhook names yet.
    pub async fn listening(answers: impl IntoIterator<Item = Answer>) -> Self {
        let answers = Arc::new(Mutex::new(VecDeque::from_iter(answers)));
        let (sender, received) = mpsc::unbounded_channel();
        let receive = move |headers: HeaderMap, body: String| async move {
            let _ = sender.send(Received {
                headers,
                event: serde_json::from_str(&body).unwrap_or_default(),
                body,
            });
            let answer = answers.lock().unwrap().pop_front().unwrap_or(Answer::Status(204));
            let status = |code| StatusCode::from_u16(code).unwrap();
            match answer {
                Answer::Status(code) => status(code).into_response(),
                Answer::WithHeader(code, name, value) => {
                    (status(code), AppendHeaders([(name, value)])).into_response()
                }
                Answer::Endless => {
                    let noise =
                        futures_util::stream::repeat_with(|| Ok::<_, std::io::Error>("noise".repeat(100)));
                    (status(500), axum::body::Body::from_stream(noise)).into_response()
                }
                Answer::Never => std::future::pending().await,
            }
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(receive)).into_future());
        Self { url, webhook: Value::Null, received }
    }

    pub async fn next(&mut self) -> Received {
        tokio::time::timeout(Duration::from_secs(30), self.received.recv()).await.expect("a webhook").unwrap()
    }

    pub fn is_quiet(&self) -> bool {
        self.received.is_empty()
    }

    pub fn path(&self, rest: &str) -> String {
        format!("/v1/webhooks/{}{rest}", super::text(&self.webhook["webhookId"]))
    }
}
