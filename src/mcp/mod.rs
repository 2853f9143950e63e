//! The MCP adapter: stateless Streamable HTTP over the same service calls as REST. No rule lives here.

mod agent;
mod brief;
mod brief_arguments;
mod data_tools;
mod exact_numbers;
mod fit;
mod handler;
mod input_schema;
mod job_tools;
mod listing;
mod mending;
mod output_schema;
mod preferences;
mod run_tool;
mod schedule_tools;
mod schema_reader;
mod shape;
mod tasks;
mod tool;
mod tool_pages;
mod tools;
mod waits;

use std::sync::Arc;

use axum::{
    Json, Router,
    body::{Body, HttpBody},
    extract::Request,
    response::{IntoResponse, Response},
    routing::{any, get},
};
use futures_util::TryStreamExt;
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use serde_json::json;
use url::Url;

use self::{agent::Agent, handler::Handler, mending::TREES, preferences::Preferences};
use crate::{
    budget::{self, Account},
    data::Data,
    model::error::Error,
    queue::Service,
    rest::{authenticate, read_json},
};

/// `origins` are the browser origins allowed besides the server's own.
pub fn router(service: Arc<Service>, data: Arc<Data>, public_url: &Url, origins: &[String]) -> Router {
    let config = config(public_url, origins)
        .with_max_request_body_bytes(service.common.settings.limits.max_batch_bytes);
    let transport =
        StreamableHttpService::new(|| Ok(Handler), Arc::new(NeverSessionManager::default()), config);
    let metadata = resource_metadata(&service);
    let serve = move |request: Request| async move {
        let (mut parts, body) = request.into_parts();
        let caller = authenticate(&service, &parts.headers).await?;
        let preferences = Preferences::take_from(&mut parts)?;
        let text = read_json(&parts.headers, body, &service.common.settings.limits, |text| {
            TREES * budget::tree_weight(text)
        })
        .await?;
        let account = Account::current();
        // rmcp keeps a call's arguments even while it waits.
        account.iter().for_each(Account::keep_charges);
        let unlisted = tools::unlisted(&preferences);
        parts.extensions.insert(Agent { service, data, caller, preferences, unlisted });
        parts.extensions.insert(account);
        let request = Request::from_parts(parts, Body::from(exact_numbers::wrap_arguments(text.into())));
        let (parts, body) = transport.handle(request).await.into_response().into_parts();
        Ok::<Response, Error>(Response::from_parts(parts, held_answer(body).await))
    };
    Router::new().route("/mcp", any(serve.clone())).route("/mcp/", any(serve)).merge(metadata)
}

/// Counts the answer until it has been sent. Each piece of a stream is a whole message.
async fn held_answer(body: Body) -> Body {
    let hold = |message| budget::hold(exact_numbers::unwrap_message(message));
    match body.size_hint().exact() {
        Some(_) => hold(axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default()).into(),
        None => Body::from_stream(body.into_data_stream().map_ok(hold)),
    }
}

/// Host and Origin are checked against DNS rebinding.
fn config(public_url: &Url, origins: &[String]) -> StreamableHttpServerConfig {
    let loopback = ["localhost", "127.0.0.1", "[::1]"];
    let hosts = loopback.into_iter().chain(public_url.host_str());
    // rmcp takes an origin with no port to mean any port.
    let with_port =
        |url: Url| Some(format!("{}://{}:{}", url.scheme(), url.host_str()?, url.port_or_known_default()?));
    let allowed = origins
        .iter()
        .filter_map(|origin| origin.parse().ok())
        .chain([public_url.clone()])
        .filter_map(with_port);
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_allowed_hosts(hosts);
    if origins.iter().any(|origin| origin == "*") { config } else { config.with_allowed_origins(allowed) }
}

/// RFC 9728: tells a client where to sign in.
fn resource_metadata(service: &Service) -> Router {
    let Some(oidc) = &service.access.oidc else { return Router::new() };
    ["", "/mcp", "/mcp/"].into_iter().fold(Router::new(), |router, resource| {
        let metadata = Json(json!({
            "resource": format!("{}{resource}", service.common.settings.public_url),
            "resource_name": "Jobdock",
            "authorization_servers": [oidc.issuer()],
            "scopes_supported": oidc.scopes(),
            "bearer_methods_supported": ["header"],
        }));
        router.route(
            &format!("/.well-known/oauth-protected-resource{resource}"),
            get(move || async move { metadata }),
        )
    })
}
