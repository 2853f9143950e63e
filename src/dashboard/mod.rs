//! The dashboard: static files, and a client of `/v1` like any other.

use axum::{
    Router,
    extract::Path,
    http::header,
    response::{IntoResponse, Response},
    routing::get,
};
use include_dir::{Dir, include_dir};

use crate::model::error::{Error, Result};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/dashboard/static");

/// No inline script or style, nothing from elsewhere, and no string may become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub fn router() -> Router {
    Router::new()
        .route("/", get(async || file("index.html")))
        .route("/assets/{*path}", get(async |Path(path): Path<String>| file(&path)))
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
