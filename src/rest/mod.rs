//! The REST API: parse, call the service, render. One file a resource.

mod access;
mod body;
mod context;
mod events;
mod extract;
mod files;
mod health;
mod job_types;
mod jobs;
mod json;
mod lingering;
mod links;
mod openapi;
mod operating;
mod prelude;
mod releases;
mod schedules;
mod scopes;
mod specs;
mod usage;
mod webhooks;
mod workers;
mod workflows;
mod workspaces;

use std::{ops::Deref, sync::Arc};

use axum::{
    Router,
    extract::{FromRef, State},
    http::StatusCode,
    routing::get,
};
use utoipa_axum::router::OpenApiRouter;
use utoipa_swagger_ui::{Config, SwaggerUi};

pub use self::{
    body::read_json,
    context::{Context, authenticate, with_context},
    health::Metrics,
    openapi::openapi_json,
};
use self::{json::Json, scopes::RouteScopes};
use crate::{
    data::Data,
    model::error::{Code, Error},
    queue::Service,
};

/// What the routes call. axum copies it several times for each request, so it is one pointer.
#[derive(Clone)]
struct Services(Arc<Shared>);

struct Shared {
    queue: Arc<Service>,
    data: Arc<Data>,
    scopes: RouteScopes,
}

impl Deref for Services {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl FromRef<Services> for Arc<Service> {
    fn from_ref(services: &Services) -> Self {
        services.queue.clone()
    }
}

impl FromRef<Services> for Arc<Data> {
    fn from_ref(services: &Services) -> Self {
        services.data.clone()
    }
}

type Routes = OpenApiRouter<Services>;
type Api = State<Arc<Service>>;
type DataApi = State<Arc<Data>>;
type Answer<T> = Result<Json<T>, Error>;
type Created<T> = Result<(StatusCode, Json<T>), Error>;

fn created<T>(document: T) -> Created<T> {
    Ok((StatusCode::CREATED, Json(document)))
}

fn api() -> Routes {
    [
        jobs::routes(),
        releases::routes(),
        workflows::routes(),
        schedules::routes(),
        links::routes(),
        events::routes(),
        workers::routes(),
        job_types::routes(),
        files::routes(),
        specs::routes(),
        webhooks::routes(),
        workspaces::routes(),
        access::routes(),
        usage::routes(),
        operating::routes(),
    ]
    .into_iter()
    .fold(Routes::new(), Routes::merge)
}

pub fn router(service: Arc<Service>, data: Arc<Data>, metrics: Metrics) -> Router {
    // Made on the first request, as most servers are never asked for it.
    static OPENAPI: std::sync::LazyLock<String> = std::sync::LazyLock::new(openapi_json);
    let docs = SwaggerUi::new("/docs")
        .config(Config::new(["../openapi.json"]).validator_url("none").use_base_layout());
    let (routes, description) = api().split_for_parts();
    routes
        .route("/openapi.json", get(async || ([("content-type", "application/json")], OPENAPI.as_str())))
        .merge(health::routes(metrics))
        .merge(docs)
        .method_not_allowed_fallback(async || {
            Error::new(Code::MethodNotAllowed, "This route does not take that method.")
        })
        .fallback(async || Error::new(Code::NotFound, "There is no such route. /docs lists them."))
        .with_state(Services(Arc::new(Shared {
            queue: service,
            data,
            scopes: RouteScopes::of(&description),
        })))
}
