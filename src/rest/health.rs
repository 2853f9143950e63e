//! For orchestrators and Prometheus. These need no token, and so name no workspace.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Router, extract::State, http::header, routing::get};
use bytes::Bytes;
use metrics::{describe_counter, describe_gauge, describe_histogram};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::timeout};

use super::{Answer, Api, Json, Services};
use crate::{
    budget::{self, Account},
    model::error::{Code, Error, Result},
    queue::Service,
};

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
        describe_metrics();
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

    /// With many job types the text is large, so scrapes that are left unread get no more than a share of the memory.
    async fn scrape(&self, service: &Service) -> Result<Bytes> {
        let text = self.render(service).await;
        Account::open(&service.common.budget).run_step(|| budget::room().map(|_| budget::hold(text.into())))
    }

    async fn render(&self, service: &Service) -> String {
        let mut next_measure = self.next_measure.lock().await;
        let began = Instant::now();
        if began >= *next_measure {
            let measured = tokio::select! {
                measured = service.usage.measure() => measured.is_ok(),
                () = service.common.database_away() => false,
            };
            metrics::gauge!("jobdock_database_up").set(u8::from(measured));
            // However often it is scraped, counting takes at most a fifth of one connection's time.
            *next_measure = began + began.elapsed() * 5;
        }
        service.usage.measure_waiters();
        metrics::gauge!("jobdock_memory_counted_bytes").set(service.common.budget.memory_in_use() as f64);
        self.handle.render()
    }
}

fn describe_metrics() {
    describe_gauge!("jobdock_queue_depth", "Open jobs, by type and state.");
    describe_gauge!("jobdock_queue_oldest_age_seconds", "The longest present wait for a worker, by type.");
    describe_counter!("jobdock_jobs_ended_total", "Jobs that have ended, by type and status.");
    describe_counter!("jobdock_job_wait_seconds_total", "The time that ended jobs spent waiting, by type.");
    describe_counter!("jobdock_job_run_seconds_total", "The time that ended jobs spent running, by type.");
    describe_counter!("jobdock_job_wait_milliseconds_total", "The time spent waiting, in milliseconds.");
    describe_counter!("jobdock_job_run_milliseconds_total", "The time spent running, in milliseconds.");
    describe_gauge!("jobdock_pending_releases", "Releases and approvals that wait for a decision.");
    describe_gauge!("jobdock_open_deliveries", "Webhook deliveries that are not finished.");
    describe_gauge!("jobdock_oldest_snapshot_age_seconds", "How long vacuum has been held back.");
    describe_gauge!("jobdock_oldest_snapshot_age_transactions", "How far vacuum has been held back.");
    describe_gauge!("jobdock_notify_queue_usage", "How full PostgreSQL's NOTIFY queue is, from 0 to 1.");
    describe_gauge!(
        "jobdock_file_store_owned",
        "0 if this is a copy, which deletes nothing from the object store."
    );
    describe_histogram!("jobdock_http_request_duration_seconds", "The time that requests took here.");
    describe_counter!("jobdock_delivery_attempts_total", "This server's webhook attempts, by outcome.");
    describe_histogram!("jobdock_delivery_duration_seconds", "The time that those attempts took.");
    describe_gauge!("jobdock_waiters", "Open waits and streams here, once for each job or spec they watch.");
    describe_gauge!("jobdock_memory_counted_bytes", "How much of JOBDOCK_MEMORY_BYTES is in use here.");
    describe_gauge!("jobdock_database_up", "1 if the database answers this server, and otherwise 0.");
}

pub fn routes(metrics: Metrics) -> Router<Services> {
    let render = async move |State(service): Api| {
        metrics
            .scrape(&service)
            .await
            .map(|text| ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text))
    };
    Router::new()
        .route("/healthz", get(async || Json(json!({"status": "ok"}))))
        .route("/readyz", get(ready))
        .route("/metrics", get(move |state| async move { render(state).await }))
}

async fn ready(State(service): Api) -> Answer<Value> {
    tokio::select! {
        biased;
        () = service.common.database_away() => Err(Error::unavailable()),
        ready = timeout(PATIENCE, service.readiness.clone().check()) => {
            let slow = "A small write has taken over two seconds. The database may be waiting for a synchronous standby.";
            ready.map_err(|_| Error::new(Code::Unavailable, slow))??;
            Ok(Json(json!({"status": "ready"})))
        }
    }
}
