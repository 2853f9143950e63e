//! The three calls by which the dashboard signs in at the OIDC issuer. They are its own, and no part of the API.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    routing::{get, post},
};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::{
    auth::{Grant, Oidc, SignInStart, SignedIn},
    model::error::{Error, Result},
    queue::Service,
};

const LONGEST_BODY: usize = 32 << 10;

/// Anyone may make these calls, and each makes the server call the issuer.
static CALLS: Semaphore = Semaphore::const_new(16);

pub fn router(service: Arc<Service>) -> Router {
    Router::new()
        .route("/sign-in", get(describe).post(start))
        .route("/sign-in/token", post(redeem))
        .layer(DefaultBodyLimit::max(LONGEST_BODY))
        .with_state(service)
}

fn issuer(service: &Service) -> Result<&Oidc> {
    service.access.oidc.as_ref().ok_or_else(|| Error::not_found("JOBDOCK_OIDC_ISSUER"))
}

async fn describe(State(service): State<Arc<Service>>) -> Json<Value> {
    Json(
        json!({"issuer": service.access.oidc.as_ref().filter(|oidc| oidc.has_dashboard_client()).map(Oidc::issuer)}),
    )
}

async fn start(State(service): State<Arc<Service>>) -> Result<Json<SignInStart>> {
    let _call = CALLS.try_acquire().map_err(|_| Error::overloaded())?;
    issuer(&service)?.start_sign_in().await.map(Json)
}

async fn redeem(State(service): State<Arc<Service>>, Json(grant): Json<Grant>) -> Result<Json<SignedIn>> {
    let _call = CALLS.try_acquire().map_err(|_| Error::overloaded())?;
    issuer(&service)?.redeem(grant).await.map(Json)
}
