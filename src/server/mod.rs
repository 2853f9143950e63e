//! Wiring the parts together, and taking them down in order.

mod http;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context as _;
use axum::{
    Router,
    http::{HeaderName, HeaderValue, header},
    middleware::from_fn_with_state,
    response::IntoResponse,
};
use tokio::net::TcpSocket;

use tower_http::{
    catch_panic::CatchPanicLayer,
    cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer},
};
use url::Url;

use crate::{
    auth::{DashboardClient, Keys, Oidc, OidcSettings, Secret},
    budget, dashboard,
    data::{self, Data},
    database::{self, Database, RunningServers},
    mcp,
    model::{address::AddressGuard, error::Error, limits::Limits},
    queue::{self, Bucket, Common, Service, Settings, Traces},
    rest::{self, Context, Metrics},
};

/// How long requests and jobs get to end once the server is told to stop.
const GRACE: Duration = Duration::from_secs(8);

pub struct Config {
    pub listen: String,
    pub public_url: Option<Url>,
    pub idle_connection_time: Duration,
    pub cors_origins: Vec<String>,
    pub address_guard: AddressGuard,
    pub webhook_retry_seconds: Vec<f64>,
    pub oidc_issuer: Option<String>,
    pub oidc_audience: Vec<String>,
    pub oidc_scopes: Vec<String>,
    pub oidc_client_id: Option<String>,
    pub oidc_client_secret: Option<String>,
    pub data_workers: usize,
    pub limits: Limits,
    pub traces: Traces,
    pub bucket: Option<Bucket>,
}

pub struct Server {
    pub service: Arc<Service>,
    /// Reaches this very process, whatever the public URL is.
    pub local_url: String,
    database: Arc<Database>,
}

/// Upgrades the database with all the SQL there is.
pub async fn open_database(
    settings: database::Settings,
    running_servers: RunningServers,
) -> anyhow::Result<Arc<Database>> {
    Database::open(settings, &[queue::SQL, data::SQL], running_servers).await
}

pub fn make_service(
    database: &Arc<Database>,
    settings: Settings,
    secret: &Secret,
    oidc: Option<Oidc>,
    bucket: Option<Bucket>,
) -> Arc<Service> {
    let common = Common::new(database.clone(), settings, Keys::derive(secret));
    Service::new(common, data::built_ins(database.clone()), oidc, bucket)
}

impl Server {
    pub async fn start(
        database: database::Settings,
        secret: &Secret,
        config: Config,
    ) -> anyhow::Result<Self> {
        let cannot_listen = || format!("cannot listen on {} (JOBDOCK_LISTEN)", config.listen);
        let socket = http::bind(&config.listen).await.with_context(cannot_listen)?;
        let local_url = local_url(&socket)?;
        let public_url = config.public_url.unwrap_or(local_url.parse()?);
        let base = public_url.as_str().trim_end_matches('/').to_owned();
        let dashboard = config.oidc_client_id.map(|id| DashboardClient {
            id,
            secret: config.oidc_client_secret,
            redirect_uri: format!("{base}/"),
            resource: config.oidc_audience.is_empty().then(|| base.clone()),
            audience: config.oidc_audience.first().cloned(),
        });
        let audiences = if config.oidc_audience.is_empty() {
            vec![base.clone(), format!("{base}/"), format!("{base}/mcp"), format!("{base}/mcp/")]
        } else {
            config.oidc_audience
        };
        let scopes = if config.oidc_scopes.is_empty() { vec!["openid".into()] } else { config.oidc_scopes };
        let oidc = config
            .oidc_issuer
            .map(|issuer| Oidc::new(OidcSettings { issuer, audiences, scopes, dashboard }))
            .transpose()?;

        let database = open_database(database, RunningServers::Replace).await?;
        database.listen();
        let settings = Settings {
            public_url: base,
            limits: config.limits,
            address_guard: config.address_guard,
            traces: config.traces,
        };
        let service = make_service(&database, settings, secret, oidc, config.bucket);
        service.common.save_limits().await?;
        service.access.give_members_an_issuer().await?;
        let data = Data::new(service.clone(), database.clone());
        data.register_job_types().await?;

        let router = router(&service, &data, &public_url, &config.cors_origins)?;
        budget::return_freed_memory();
        // Only now: a worker whose connection stayed silent through a long upgrade would think itself cut off.
        let listener = socket.listen(http::BACKLOG).with_context(cannot_listen)?;
        service.start_background_tasks(config.webhook_retry_seconds);
        data.start_background_tasks(config.data_workers);
        let tasks = &service.common.tasks;
        tasks.spawn(http::serve(
            listener,
            router,
            config.idle_connection_time,
            service.common.stopping.clone(),
            tasks.clone(),
        ));
        Ok(Self { service, local_url, database })
    }

    /// Waits answer with the present state, streams end, and built-in jobs are handed back.
    pub async fn stop(self) {
        self.service.common.stopping.cancel();
        self.service.common.tasks.close();
        if tokio::time::timeout(GRACE, self.service.common.tasks.wait()).await.is_err() {
            tracing::warn!("stopping with requests still open");
        }
        tokio::join!(self.database.close(), self.service.common.settings.traces.close());
    }
}

fn local_url(socket: &TcpSocket) -> std::io::Result<String> {
    let address = socket.local_addr()?;
    let reachable = if address.ip().is_unspecified() {
        SocketAddr::from(([127, 0, 0, 1], address.port()))
    } else {
        address
    };
    Ok(format!("http://{reachable}"))
}

fn router(
    service: &Arc<Service>,
    data: &Arc<Data>,
    public_url: &Url,
    origins: &[String],
) -> anyhow::Result<Router> {
    let router = rest::router(service.clone(), data.clone(), Metrics::install()?)
        .merge(mcp::router(service.clone(), data.clone(), public_url, origins))
        .merge(dashboard::router(service.clone()))
        // In one call, as each call adds a box that every request must copy.
        .layer((
            from_fn_with_state(Context::new(service.clone()), rest::with_context),
            CatchPanicLayer::custom(|_| Error::internal("a handler panicked").into_response()),
        ));
    if origins.is_empty() {
        return Ok(router);
    }
    let allowed = match origins.iter().any(|origin| origin == "*") {
        true => AllowOrigin::any(),
        false => AllowOrigin::list(origins.iter().map(HeaderValue::try_from).collect::<Result<Vec<_>, _>>()?),
    };
    let exposed = [
        header::LOCATION,
        header::RETRY_AFTER,
        header::WWW_AUTHENTICATE,
        header::CONTENT_DISPOSITION,
        HeaderName::from_static("x-request-id"),
    ];
    let cors = CorsLayer::new()
        .allow_origin(allowed)
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request());
    Ok(router.layer(cors.expose_headers(exposed).max_age(Duration::from_secs(3_600))))
}
