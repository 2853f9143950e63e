//! The dashboard: static files, and a client of `/v1` like any other.

mod sign_in;

use std::sync::Arc;

use axum::{
    Router,
    extract::{MatchedPath, Path, Request},
    http::{HeaderValue, Method, header},
    middleware::Next,
    response::{IntoResponse, Response},
    routing::get,
};
use include_dir::{Dir, include_dir};

use crate::{
    model::error::{Error, Result},
    queue::Service,
};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/dashboard/static");

/// No inline script or style, nothing from elsewhere, and no string may become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

pub fn router(service: Arc<Service>) -> Router {
    Router::new()
        .route("/", get(async || file("index.html")))
        .route("/assets/{*path}", get(async |Path(path): Path<String>| file(&path)))
        .merge(sign_in::router(service))
}

/// A review link or a progress link shows a browser a page, which then reads the same address as JSON.
pub async fn pages_of_links(request: Request, next: Next) -> Response {
    let page = match request.extensions().get::<MatchedPath>().map(MatchedPath::as_str) {
        Some("/v1/reviews/{link}") => "review.html",
        Some("/v1/progress/{link}") => "progress.html",
        _ => return next.run(request).await,
    };
    let accepted = request.headers().get(header::ACCEPT).map_or(&[][..], HeaderValue::as_bytes);
    let wants_page = request.method() == Method::GET && accepted.starts_with(b"text/html");
    let mut response = if wants_page { file(page).into_response() } else { next.run(request).await };
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

fn file(path: &str) -> Result<Response> {
    let file = FILES.get_file(path).ok_or_else(|| Error::not_found("file"))?;
    let headers = [
        (header::CONTENT_TYPE, mime_guess::from_path(path).first_raw().unwrap_or("application/octet-stream")),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, file.contents()).into_response())
}
