//! For orchestrators and Prometheus. These need no token, and so name no workspace.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Router, extract::State, http::header, routing::get};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::timeout};

use super::{Answer, Api, Json, Services};
use crate::{model::error::Error, service::Service};

const PATIENCE: Duration = Duration::from_secs(2);
/// Long waits are requests too, so the buckets reach to a minute.
const SECONDS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 60.0];

#[derive(Clone)]
pub struct Metrics {
    handle: PrometheusHandle,
    /// When the database may next be asked for its figures.
    next_measure: Arc<Mutex<Instant>>,
}

impl Metrics {
    pub fn install() -> anyhow::Result<Self> {
        let handle = PrometheusBuilder::new().set_buckets(&SECONDS)?.install_recorder()?;
        let upkeep = handle.clone();
        // Samples pile up in memory until they are folded into their buckets.
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(2)).await;
                upkeep.run_upkeep();
            }
        });
        Ok(Self { handle, next_measure: Arc::new(Instant::now().into()) })
    }

    async fn render(&self, service: &Service) -> String {
        let mut next_measure = self.next_measure.lock().await;
        let began = Instant::now();
        if began >= *next_measure {
            let measured = tokio::select! {
                measured = service.measure() => measured.is_ok(),
                () = service.database_away() => false,
            };
            metrics::gauge!("jobdock_database_up").set(u8::from(measured));
            // However often it is scraped, counting takes at most a fifth of one connection's time.
            *next_measure = began + began.elapsed() * 5;
        }
        service.measure_waiters();
        self.handle.render()
    }
}

pub fn routes(metrics: Metrics) -> Router<Services> {
    let render = async move |State(service): Api| {
        ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.render(&service).await)
    };
    Router::new()
        .route("/healthz", get(async || Json(json!({"status": "ok"}))))
        .route("/readyz", get(ready))
        .route("/metrics", get(move |state| async move { render(state).await }))
}

async fn ready(State(service): Api) -> Answer<Value> {
    tokio::select! {
        biased;
        () = service.database_away() => Err(Error::unavailable()),
        ready = timeout(PATIENCE, service.check_ready()) => {
            ready.unwrap_or_else(|_| Err(Error::unavailable())).map(|()| Json(json!({"status": "ready"})))
        }
    }
}
